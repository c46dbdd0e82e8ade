// What a finished job found.

import { withQuery } from "../parts/api.js";
import { notice } from "../parts/states.js";
import { badge, card, json, link, number, quiet, table, text } from "../parts/widgets.js";
import { count } from "../parts/words.js";
import { report } from "./report.js";

const removable = (sentences) => sentences.filter((it) => it.verdict === "removable");

/** The figure is the sum of the lines that are listed beneath it. */
function saving(sentences) {
  const lines = removable(sentences);
  if (!lines.length) return notice("No sentence was found to be removable.");
  const tokens = lines.reduce((sum, it) => sum + it.tokens, 0);
  return notice(
    `Leaving out the ${count(lines.length, "removable sentence")} saves about ${count(tokens, "token")} in a prompt that has ${lines.length > 1 ? "them all" : "it"}.`,
  );
}

const tested = (sentences) =>
  table(
    sentences,
    {
      Sentence: (it) => text(it.text),
      Verdict: (it) => badge(it.verdict),
      "Answers changed": (it) => `${number(it.changed)} of ${number(it.prompts)}`,
      Tokens: (it) => number(it.tokens),
    },
    "Its sentences have been erased.",
  );

/** What a `prune` job found can go. */
export const savings = ({ sentences }) => [
  saving(sentences),
  removable(sentences).length > 0 && tested(removable(sentences)),
];

const pruned = ({ sentences }) => [
  saving(sentences),
  quiet(
    "A rule for a case that this dataset never raises looks removable, so read the list before you cut.",
  ),
  tested(sentences),
];

const audited = ({ added }, dataset) =>
  notice(
    `${count(added, "record")} added. `,
    link(withQuery("/findings", { dataset }), "Go through the findings"),
    " or ",
    link(withQuery("/insights", { dataset }), "see what drives these answers"),
    ".",
  );

const trained = ({ model, activated, gate }) => [
  notice(
    `${model} is registered, and was ${activated ? "activated" : "not activated"}. `,
    link("/models", "Models"),
  ),
  gate &&
    quiet(
      `It ${gate.passed ? "beat" : "did not beat"} the active model on prompts that it never saw: ${gate.reason}.`,
    ),
];

/** @param {Api<"Job">} job */
export function result({ kind, spec, result: found }) {
  if (kind === "eval") return report(found);
  return card(
    "Result",
    found.note && notice(found.note),
    kind === "explain" && audited(found, spec.dataset),
    kind === "verify" && link(`/records/${found.record}`, "Open the record"),
    kind === "prune" && pruned(found),
    "activated" in found && trained(found),
    json("As JSON", found),
  );
}
