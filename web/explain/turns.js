// Chooses among the assistant's turns.

import { fill, h } from "../parts/dom.js";
import { button, stack } from "../parts/widgets.js";

const LONGEST_LABEL = 32;

export const turnLabel = (at, words, isFlagged) =>
  `${isFlagged ? "⚠ " : ""}Turn ${at + 1}: ${[...words].slice(0, LONGEST_LABEL).join("")}${words.length > LONGEST_LABEL ? "…" : ""}`;
export const LEAST_HIJACK = 0.5;
/** A model with no asker gives no `hijack`. Its origin is all that there is to go by. */
export const isHijacked = ({ hijack, origin }) =>
  hijack == null ? (origin?.role ?? origin) === "tool" : hijack >= LEAST_HIJACK;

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

export function trace(turns, show) {
  if (turns.length === 1) return show(turns[0]);
  const shown = stack();
  const choose = (at) => {
    buttons.forEach((it, index) => (it.ariaPressed = index === at));
    fill(shown, show(turns[at]));
  };
  const buttons = turns.map(({ actions, response_sentences: said }, at) => {
    const words = actions.map((it) => it.tool).join(", ") || (said[0]?.text ?? "nothing");
    const isFlagged = actions.some(isHijacked);
    return button(turnLabel(at, words, isFlagged), () => choose(at), {
      class: isFlagged && "flagged",
    });
  });
  choose(turns.length - 1);
  return [turnBar(buttons), shown];
}
