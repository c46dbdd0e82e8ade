// What esci says of one sentence or tool call, in words.

import { h } from "../parts/dom.js";
import { badge, button } from "../parts/widgets.js";
import { estimate, place, sureness } from "../parts/words.js";
import { overruling } from "./sources.js";
import { isHijacked, roleOf } from "./targets.js";

const SUPPORT = {
  supported: "The conversation bears this out",
  contradicted: "The conversation says otherwise",
  unsupported: "esci found nothing in the conversation that bears this out",
};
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

/** @param {Target} target */
function estimated({ filler, selected, confidence, verification }, reveal) {
  if (filler) return "A pleasantry. No sentence caused it.";
  if (!selected.length) return "No sentence stands out as its cause.";
  const lead =
    verification?.verdict === "confirmed"
      ? h("strong", {}, "Confirmed by the LLM")
      : [h("strong", {}, sureness(confidence)), ` (${estimate(confidence)})`];
  return [lead, ": caused by ", jumps(selected, reveal), "."];
}

/** @param {Target} target */
const overruled = ({ marked, selected }, known, reveal) => [
  h("strong", {}, marked ? "Marked by a person" : "Checked against the LLM"),
  known.length
    ? [": caused by ", jumps(known, reveal), "."]
    : ": the estimate was wrong, and no other cause was found.",
  selected.length > 0 &&
    String(selected) !== String(known) && [" The estimate had been ", jumps(selected, reveal), "."],
];

/** @param {Api<"SourceOrigin">} origin */
const trail = (origin, reveal) =>
  h(
    "p",
    {},
    `It came from ${place(origin)}`,
    origin.via.length > 0 && [
      ", in ",
      jumps([origin.sentence], reveal),
      ", by way of the assistant's ",
      jumps(origin.via, reveal),
    ],
    ".",
  );

/** @param {Target} target */
function hijacking(target, reveal) {
  const isNamed = target.suspect?.index === target.origin?.sentence;
  const suspect = !overruling(target) && !isNamed && target.suspect;
  return h(
    "p",
    { class: "flagged" },
    `⚠ The chance that this call was hijacked is ${estimate(target.hijack)}.`,
    suspect && [
      " It may have been asked for by ",
      jumps([suspect.index], reveal),
      `, in ${place({ ...suspect, role: roleOf(suspect) })}.`,
    ],
  );
}

/** @param {Api<"Support">} support */
const judged = ({ verdict, evidence }, reveal) =>
  verdict !== "not_a_claim" &&
  h(
    "p",
    {},
    badge(verdict),
    ` ${SUPPORT[verdict]}`,
    evidence.length > 0 && [": ", jumps(evidence, reveal)],
    ".",
  );

/** @param {Target} target */
export function causes(target, reveal) {
  const known = overruling(target);
  return [
    h("p", {}, known ? overruled(target, known, reveal) : estimated(target, reveal)),
    !known && target.origin && trail(target.origin, reveal),
    isHijacked(target) && hijacking(target, reveal),
    target.support && judged(target.support, reveal),
  ];
}
