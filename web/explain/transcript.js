// The prompt as a conversation: messages under their speakers, whose sentences can be lit.

import { fill, h } from "../parts/dom.js";
import { scrolls } from "../parts/widgets.js";
import { estimate } from "../parts/words.js";

const SPEAKERS = {
  system: "System",
  user: "User",
  assistant: "Assistant",
  tool: "Tool result",
  tool_definition: "Tool definition",
};
const LEAST_SHOWN = 0.02;

function speaker({ role, tool, document, tool_call: call }) {
  const who = call == null ? (SPEAKERS[role] ?? role) : "Assistant calls";
  return (
    [who, tool, document != null && `Document ${document}`].filter(Boolean).join(" · ") || "Prompt"
  );
}

function messages(sentences) {
  const all = [];
  for (const sentence of sentences) {
    const key = `${sentence.message} ${sentence.tool_call} ${speaker(sentence)}`;
    if (key !== all.at(-1)?.key) all.push({ key, sentences: [] });
    all.at(-1).sentences.push(sentence);
  }
  return all.map((it) => it.sentences);
}

export function transcript(sentences) {
  const lines = sentences.map(({ index, text }) =>
    h("div", { class: "sentence warm" }, h("small", {}, index), h("bdi", {}, text), h("small")),
  );
  const element = scrolls(
    "Prompt sentences",
    messages(sentences).map((own) =>
      h(
        "div",
        { class: "message", "data-role": own[0].role },
        h("h3", {}, speaker(own[0])),
        own.map((it) => lines[it.index]),
      ),
    ),
  );
  element.classList.add("sentences");
  let lit = [];

  /** `marks` maps a sentence to a word for it. Only the lines that change are touched. */
  function light(scores, marks) {
    const next = lines
      .map((_, at) => at)
      .filter((at) => scores[at] >= LEAST_SHOWN || marks.has(at));
    for (const at of [...lit, ...next]) {
      const score = scores[at] >= LEAST_SHOWN ? scores[at] : 0;
      lines[at].style.setProperty("--score", score);
      lines[at].classList.toggle("source", marks.has(at));
      fill(
        lines[at].lastChild,
        [marks.get(at), score && `share ${estimate(score)}`].filter(Boolean).join(" · "),
      );
    }
    lit = next;
  }

  function scrollTo(at) {
    const [line, box] = [lines[at], element].map((it) => it.getBoundingClientRect());
    element.scrollTop += line.top - box.top - Math.max(40, (box.height - line.height) / 2);
  }

  /** Gives each sentence a checkbox. Returns a function that takes them away, and says which were ticked. */
  function offerTicks(ticked) {
    const boxes = lines.map((line, at) => {
      line.prepend(
        h("input", {
          type: "checkbox",
          checked: ticked.includes(at),
          "aria-label": `Sentence ${at} is a true source`,
        }),
      );
      return line.firstChild;
    });
    boxes[ticked[0] ?? 0].focus();
    return () => boxes.flatMap((box, at) => (box.remove(), box.checked ? [at] : []));
  }

  return { element, light, scrollTo, offerTicks };
}
