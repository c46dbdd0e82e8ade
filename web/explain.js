import { hasKey, post } from "./api.js";
import { fill, h } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { explanation } from "./explanation.js";
import { action, form, notice } from "./states.js";
import { check, columns, field, heading, link, quiet, row, stack } from "./widgets.js";

/** What was typed outlasts a visit to another view. */
let draft = { prompt: "", response: "" };

/** A prompt that is a JSON array is chat messages, or units and documents. */
function request({ prompt, response, store }) {
  const rest = { response, store: Boolean(store) };
  try {
    const list = JSON.parse(prompt);
    if (list.every((item) => item.role)) return { messages: list, ...rest };
    if (list.every((item) => typeof item === "string" || item.text)) return { prompt: list, ...rest };
  } catch {
    // Anything else is plain text.
  }
  return { prompt, ...rest };
}

function curl(body) {
  const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
  const key = hasKey() ? ` -H "Authorization: Bearer $ESCI_KEY"` : "";
  return `curl ${quoted(new URL("explain", location).href)}${key} --json ${quoted(JSON.stringify(body))}`;
}

export function explain() {
  const result = stack(h("p", { class: "state" }, "Paste a pair or pick an example to see what caused each sentence."));
  const copied = stack();
  const box = (label, name, placeholder) =>
    field(label, { name, rows: 6, required: true, placeholder, dir: "auto" }, "textarea", draft[name]);
  const example = ([name, pair]) => h("button", {
    type: "button",
    onclick() {
      for (const [part, text] of Object.entries(pair)) editor.elements[part].value = text;
      editor.requestSubmit();
    },
  }, name);
  const values = () => Object.fromEntries(new FormData(editor));
  const copy = async () => {
    const command = curl(request(values()));
    // Browsers offer the clipboard only over HTTPS and on localhost.
    const done = await navigator.clipboard?.writeText(command).then(() => true, () => false);
    return [notice(done ? "Copied." : "Copy this command."), h("pre", {}, command)];
  };
  const editor = form(
    columns(box("Prompt", "prompt", "Text, or a JSON array of chat messages"), box("Answer", "response", "What the LLM said")),
    "Explain", result,
    async (pair) => {
      draft = pair;
      fill(copied);
      const reply = await post("/explain", request(pair));
      return [reply.id && quiet(link(`/records/${reply.id}`, "Open the stored record")), explanation(reply)];
    },
    action("Copy as curl", copied, copy), check("Keep in the audit record", "store"),
  );
  editor.addEventListener("input", () => (draft = values()));
  const about = "Which sentences of a prompt caused each sentence of the answer.";
  return [heading("Explain", about, row(Object.entries(EXAMPLES).map(example))), editor, copied, result];
}
