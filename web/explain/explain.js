// The view in which a person pastes a conversation.

import { post } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { modelChoice } from "../parts/model-choice.js";
import { action, attempt, failure, form, isSecondClick, notice } from "../parts/states.js";
import { button, check, field, heading, link, quiet, row, stack } from "../parts/widgets.js";
import { copyAsCurl } from "./curl.js";
import { EXAMPLES } from "./examples.js";
import { explanation } from "./explanation.js";
import { answer, recognise } from "./paste.js";
import { trace } from "./turns.js";

const TYPING_MILLISECONDS = 400;
const PLACEHOLDER =
  "A provider's request and reply, a chat, a line of a log, or a prompt as plain text";

const idempotencyKeys = new Map();

/** The headers with which a request is stored only once, however often it is sent. */
function once(body) {
  if (!body.store) return {};
  const json = JSON.stringify(body);
  if (!idempotencyKeys.has(json))
    idempotencyKeys.set(json, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return { "idempotency-key": idempotencyKeys.get(json) };
}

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

  async function request() {
    clearTimeout(timer);
    fill(recognised);
    const { model, store } = Object.fromEntries(new FormData(editor));
    const found = await look();
    const response = found.hasAnswer ? "" : answered.control.value;
    const turns = found.turns + (response.trim() ? 1 : 0);
    if (!found.hasAnswer && turns === 0)
      throw new Error("This has no answer yet. Give what the LLM said under “Answer”.");
    /** @type {Api<"ExplainRequest">} */
    const body = {
      ...found.request,
      compact: undefined,
      support: true,
      store: Boolean(store),
      ...(model && { model: String(model) }),
    };
    if (response.trim()) body.response = await answer(response, found.request);
    return { body, isTrace: turns > 1 && !body.target };
  }

  async function run() {
    fill(copied);
    const { body, isTrace } = await request();
    const turns = isTrace
      ? (await post("/explain/trace", { ...body, repeat_prompt: false }, once(body))).turns
      : [await post("/explain", body, once(body))];
    const stored = (it) =>
      it.id
        ? quiet(
            link(`/records/${it.id}`, "Open the stored record"),
            " to check it against the LLM, or to correct it.",
          )
        : quiet("To check this against the LLM, keep it in the audit record.");
    return trace(turns, (it) => [explanation(it), stored(it)]);
  }

  async function copy() {
    const { body, isTrace } = await request();
    return copyAsCurl(isTrace ? "/explain/trace" : "/explain", body);
  }

  const example = ([name, { prompt, response = "" }]) =>
    button(name, (event) => {
      if (isSecondClick(event)) return;
      pasted.control.value = prompt;
      answered.control.value = response;
      attempt(event.currentTarget, result, run);
    });
  const editor = form(
    [pasted, recognised, answered, h("div", {}, modelChoice("Model", "model"))],
    "Explain",
    result,
    run,
    action("Copy as curl", copied, copy),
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
