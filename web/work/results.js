// What a finished job found.

import { withQuery } from "../parts/api.js";
import { notice } from "../parts/states.js";
import { badge, card, json, link, number, quiet, table, text } from "../parts/widgets.js";
import { count } from "../parts/words.js";
import { report } from "./report.js";

const pruned = ({ sentences, tokens_saved: saved }) => [
  notice(`Leaving out the removable sentences saves about ${count(saved, "token")} a prompt.`),
  quiet(
    "A rule for a case that this dataset never raises looks removable, so read the list before you cut.",
  ),
  table(
    sentences,
    {
      Sentence: (it) => text(it.text),
      Verdict: (it) => badge(it.verdict),
      "Answers changed": (it) => `${number(it.changed)} of ${number(it.prompts)}`,
      Tokens: (it) => number(it.tokens),
    },
    "Its sentences have been erased.",
  ),
];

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

export function result({ kind, spec, result: found }) {
  if (kind === "eval") return report(found);
  return card(
    "Result",
    found.note && notice(found.note),
    kind === "explain" &&
      notice(
        `${count(found.added, "record")} added. `,
        link(withQuery("/insights", { dataset: spec.dataset }), "See what drives these answers"),
      ),
    kind === "verify" && link(`/records/${found.record}`, "Open the record"),
    kind === "prune" && pruned(found),
    "activated" in found && trained(found),
    json("As JSON", found),
  );
}
