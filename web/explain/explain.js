// The view in which a person pastes a conversation.

import { post } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { modelChoice } from "../parts/model-choice.js";
import { action, attempt, failure, form, notice } from "../parts/states.js";
import { button, check, field, heading, link, quiet, row, stack } from "../parts/widgets.js";
import { copyAsCurl } from "./curl.js";
import { EXAMPLES } from "./examples.js";
import { explanation } from "./explanation.js";
import { answer, recognise } from "./paste.js";
import { trace } from "./turns.js";

const TYPING_MILLISECONDS = 400;
const PLACEHOLDER =
  "A provider's request and reply, a chat, a line of a log, or a prompt as plain text";

/** It is built once, so that what was typed and explained outlasts a visit to another view. */
let view;
export const explain = () => (view ??= build());

function build() {
  const result = stack(
    h(
      "p",
      { class: "state" },
      "Paste a conversation or pick an example to see what caused each sentence.",
    ),
  );
  const [copied, recognised] = [stack(), stack()];
  const pasted = field(
    "Conversation",
    { name: "prompt", rows: 6, required: true, placeholder: PLACEHOLDER, dir: "auto" },
    "textarea",
  );
  const answered = field(
    "Answer",
    { name: "response", rows: 3, placeholder: "What the LLM said", dir: "auto" },
    "textarea",
  );
  answered.hidden = true;

  async function look() {
    const text = pasted.control.value;
    const found = await recognise(text);
    if (text !== pasted.control.value) return found;
    answered.hidden = found.hasAnswer;
    fill(
      recognised,
      quiet(`Recognised: ${found.words}`),
      found.notes.map((note) => notice(note)),
    );
    return found;
  }

  let timer;
  pasted.control.addEventListener("input", () => {
    const text = pasted.control.value;
    clearTimeout(timer);
    timer = setTimeout(
      () =>
        look().catch((error) => text === pasted.control.value && fill(recognised, failure(error))),
      TYPING_MILLISECONDS,
    );
  });

  /** The path and the body. */
  async function request() {
    clearTimeout(timer);
    fill(recognised);
    const { response, model, store } = Object.fromEntries(new FormData(editor));
    const found = await look();
    if (!found.hasAnswer && !response.trim())
      throw new Error("This has no answer yet. Give what the LLM said under “Answer”.");
    const body = {
      ...found.request,
      compact: undefined,
      support: true,
      store: Boolean(store),
      ...(model && { model }),
    };
    if (!found.hasAnswer) body.response = await answer(response, found.request);
    const isTrace = found.turns + !found.hasAnswer > 1 && !body.target;
    return [isTrace ? "/explain/trace" : "/explain", body];
  }

  async function run() {
    fill(copied);
    const reply = await post(...(await request()));
    const stored = (it) =>
      it.id
        ? quiet(
            link(`/records/${it.id}`, "Open the stored record"),
            " to check it against the LLM, or to correct it.",
          )
        : quiet("To check this against the LLM, keep it in the audit record.");
    return trace(reply.turns ?? [reply], (it) => [explanation(it), stored(it)]);
  }

  const example = ([name, { prompt, response = "" }]) =>
    button(name, async (event) => {
      if (event.detail > 1) return;
      pasted.control.value = prompt;
      answered.control.value = response;
      await attempt(event.currentTarget, result, run);
      if (pasted.control.value === prompt) result.scrollIntoView({ block: "nearest" });
    });
  const editor = form(
    [pasted, recognised, answered, h("div", {}, modelChoice("Model", "model"))],
    "Explain",
    result,
    run,
    action("Copy as curl", copied, async () => copyAsCurl(...(await request()))),
    check("Keep in the audit record", "store"),
  );
  const about =
    "Which sentences of a conversation caused each sentence and tool call of the answer.";
  return [
    heading("Explain", about, row(Object.entries(EXAMPLES).map(example))),
    editor,
    copied,
    result,
  ];
}
