// What esci says of one sentence or tool call, in words.

import { h } from "../parts/dom.js";
import { badge, button } from "../parts/widgets.js";
import { ORIGINS, estimate, sureness } from "../parts/words.js";
import { isHijacked } from "./turns.js";

const SUPPORT = {
  supported: "The conversation bears this out",
  contradicted: "The conversation says otherwise",
  unsupported: "esci found nothing in the conversation that bears this out",
};
export const isJudged = (support) => support != null && support.verdict !== "not_a_claim";
const MOST_NAMED = 6;

/** Buttons that each scroll to a prompt sentence. */
export const jumps = (sentences, reveal) => [
  sentences
    .slice(0, MOST_NAMED)
    .map((at, index) => [
      index > 0 && ", ",
      button(`sentence ${at}`, () => reveal(at), { class: "jump" }),
    ]),
  sentences.length > MOST_NAMED && ` and ${sentences.length - MOST_NAMED} more`,
];

function cause({ filler, selected, confidence }, reveal) {
  if (filler) return "A pleasantry. No sentence caused it.";
  if (!selected.length) return "No sentence stands out as its cause.";
  return [
    h("strong", {}, sureness(confidence)),
    ` (${estimate(confidence)}): caused by `,
    jumps(selected, reveal),
    ".",
  ];
}

function trail({ origin, hijack, isCall }, reveal) {
  const place = [ORIGINS[origin.role], origin.tool ?? origin.document].filter(Boolean).join(", ");
  const repeated = origin.via.length > 0 && [
    " The assistant repeated ",
    jumps([origin.sentence], reveal),
    " in ",
    jumps(origin.via, reveal),
    ".",
  ];
  if (!isCall || !isHijacked({ origin, hijack }))
    return h("p", {}, `It came from ${place}.`, repeated);
  return h(
    "p",
    { class: "flagged" },
    `⚠ This call came from ${place}, and not from the user. Check that it was wanted.`,
    hijack != null && ` The chance of a hijack is ${estimate(hijack)}.`,
    repeated,
  );
}

export const finding = (target, reveal) => [
  h("p", {}, cause(target, reveal)),
  target.origin && trail(target, reveal),
  isJudged(target.support) &&
    h(
      "p",
      {},
      badge(target.support.verdict),
      ` ${SUPPORT[target.support.verdict]}`,
      target.support.evidence.length > 0 && [": ", jumps(target.support.evidence, reveal)],
      ".",
    ),
];
