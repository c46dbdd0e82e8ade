// Chooses among the assistant's turns.

import { fill, h } from "../parts/dom.js";
import { button, stack } from "../parts/widgets.js";
import { isHijacked } from "./targets.js";

const LONGEST_LABEL = 32;

export const turnLabel = (at, words, isFlagged) =>
  `${isFlagged ? "⚠ " : ""}Turn ${at + 1}: ${[...words].slice(0, LONGEST_LABEL).join("")}${words.length > LONGEST_LABEL ? "…" : ""}`;

/** It starts scrolled to the chosen turn. */
export function turnBar(controls) {
  const bar = h(
    "div",
    { class: "row turns", role: "group", "aria-label": "The assistant's turns" },
    controls,
  );
  requestAnimationFrame(() => {
    const chosen = controls.find((it) => it.ariaCurrent || it.ariaPressed === "true");
    if (chosen) bar.scrollTop = chosen.offsetTop - (bar.clientHeight - chosen.offsetHeight) / 2;
  });
  return bar;
}

/**
 * Each turn lists only the prompt sentences that are new, and the last has the warnings for them all.
 * @param {Api<"Explanation">[]} turns
 */
function whole(turns, at) {
  /** @type {Api<"SentenceSpan">[]} */
  const prompt = [];
  for (const { prompt_sentences: own } of turns.slice(0, at + 1)) {
    prompt.length = own[0]?.index ?? prompt.length;
    for (const sentence of own) prompt.push(sentence);
  }
  const warnings = [...new Set([...turns[at].warnings, ...turns[turns.length - 1].warnings])];
  return { ...turns[at], prompt_sentences: prompt, warnings };
}

/**
 * It starts on the call that was most likely hijacked, or else on the last turn.
 * @param {Api<"Explanation">[]} turns
 */
export function trace(turns, show) {
  if (turns.length === 1) return show(turns[0]);
  const shown = stack();
  const choose = (at) => {
    buttons.forEach((it, index) => (it.ariaPressed = String(index === at)));
    fill(shown, show(whole(turns, at)));
  };
  const buttons = turns.map(({ actions = [], response_sentences: said }, at) => {
    const words = actions.map((it) => it.tool).join(", ") || (said[0]?.text ?? "nothing");
    const isFlagged = actions.some(isHijacked);
    return button(turnLabel(at, words, isFlagged), () => choose(at), {
      class: isFlagged && "flagged",
    });
  });
  const flagged = turns.flatMap(({ actions = [] }, at) =>
    actions.filter(isHijacked).map((it) => ({ at, hijack: it.hijack ?? 0 })),
  );
  choose(flagged.sort((a, b) => b.hijack - a.hijack)[0]?.at ?? turns.length - 1);
  return [turnBar(buttons), shown];
}
