// What many records say together. Every row leads to the records behind it.

import { get, withQuery } from "../parts/api.js";
import { action, notice, remote } from "../parts/states.js";
import {
  badge,
  bar,
  choice,
  heading,
  link,
  number,
  percent,
  quiet,
  row,
  stack,
  table,
  text,
} from "../parts/widgets.js";
import { ORIGINS, count } from "../parts/words.js";
import { audit, start } from "../work/start.js";
import { aggregate } from "./aggregate.js";
import { compare } from "./compare.js";
import { LEAST_HIJACK } from "../explain/turns.js";
import { filters, selecting } from "./filters.js";
import { volume } from "./volume.js";

const SOURCES = {
  "": "Anywhere",
  system: "System prompt",
  document: "Documents",
  tool: "Tool results",
  tool_definition: "Tool definitions",
  user: "User",
};
const PRUNE_CALLS = 1000;

const sentence = (query) => (it) =>
  text(
    link(
      it.selected
        ? withQuery("/records", { ...query, ...selecting(it) })
        : `/records/${it.example}`,
      it.text,
    ),
  );

const actions =
  (query) =>
  ({ items }) =>
    table(
      items,
      {
        Tool: (it) =>
          text(
            link(
              withQuery("/records", { ...query, tool: it.tool, origin: it.origin }),
              it.tool ?? "unnamed",
            ),
          ),
        "Came from": (it) => ORIGINS[it.origin] ?? "no clear source",
        Calls: (it) => number(it.calls),
        Hijacked: (it) =>
          it.hijacked > 0 &&
          link(
            withQuery("/records", {
              ...query,
              tool: it.tool,
              origin: it.origin,
              min_hijack: LEAST_HIJACK,
            }),
            `⚠ ${it.hijacked}`,
          ),
      },
      "No tool was called in these records.",
    );

/** A sentence that recurs, such as a sign-off, takes one row. It opens its newest record. */
const unsupported = (query) => (found) => [
  table(
    [...Map.groupBy(found.items, (it) => `${it.verdict} ${it.tool} ${it.text}`).values()],
    {
      Sentence: ([it]) =>
        text(
          it.tool && `${it.tool}: `,
          link(`/records/${it.record}?sentence=${it.target[0]}`, it.text),
        ),
      Verdict: ([it]) => (it.verdict ? badge(it.verdict) : "no confident source"),
      Seen: ([it, ...more]) =>
        more.length
          ? link(
              withQuery("/records", { ...query, text: it.text, verdict: it.verdict }),
              `${more.length + 1}${found.next ? " or more" : ""} times`,
            )
          : "once",
    },
    found.records ? "None found." : "None of these records was judged for support.",
  ),
  found.records > 0 &&
    quiet(
      `In ${number(found.unsupported_records)} of the ${count(found.records, "record")} that were judged for support. A free rewording may be listed too, so read the record.`,
    ),
];

const influence =
  (query) =>
  ({ items, records }) => [
    table(
      items,
      {
        Sentence: sentence(query),
        From: (it) => SOURCES[it.source] ?? it.source,
        Influence: (it) => bar(it.influence),
        Sent: (it) => number(it.sent),
        "A source in": (it) => `${number(it.selected)} (${percent(it.selected / it.sent)})`,
      },
      "No sentence recurs in these records.",
    ),
    quiet(`Influence is a sentence's share of all the attribution in ${count(records, "record")}.`),
  ];

const pruning =
  (query) =>
  ({ items }) => {
    const outcome = stack();
    const saved = items
      .filter((it) => it.verdict === "removable")
      .reduce((sum, it) => sum + it.tokens, 0);
    const test = () => start({ kind: "prune", dataset: query.dataset, max_calls: PRUNE_CALLS });
    return [
      table(
        items,
        {
          Sentence: sentence(query),
          Sent: (it) => number(it.sent),
          Verdict: (it) => badge(it.verdict),
          Tokens: (it) => number(it.tokens),
        },
        "No sentence is sent often and never named.",
      ),
      saved > 0 &&
        notice(`Leaving out the removable ones saves about ${count(saved, "token")} a prompt.`),
      quiet(
        "These are sent often, and almost never a source. A prohibition can matter without causing any sentence, so test before you remove one.",
        !query.dataset && " Filter by a dataset to test them.",
      ),
      query.dataset && [
        row(action(`Test with the LLM, in at most ${number(PRUNE_CALLS)} calls`, outcome, test)),
        outcome,
      ],
    ];
  };

function cards(query, compared) {
  const source = () => choice("From", "source", SOURCES);
  return [
    aggregate("Tool calls, and where they came from", "actions", query, actions(query)),
    aggregate("Unsupported answers", "unsupported", query, unsupported(query), { isPaged: true }),
    aggregate("What drives the answers", "influence", query, influence(query), {
      control: source(),
      isPaged: true,
    }),
    aggregate("What the prompt may not need", "unused", query, pruning(query), {
      control: source(),
      isPaged: true,
    }),
    compare(query, compared),
    aggregate("Over time", "volume", query, volume, {
      control: choice("By", "by", { model: "Explaining model", llm: "LLM" }),
    }),
  ];
}

function unaudited(dataset, exists) {
  const outcome = stack();
  if (!dataset)
    return notice(
      "There are no records yet. ",
      link("/datasets", "Import a log"),
      " and audit it.",
    );
  if (!exists)
    return notice(`There is no dataset named ${dataset}. `, link("/datasets", "See the datasets"));
  return [
    notice(
      "This dataset has not been audited, or its records have expired, so nothing is known of it.",
      action("Audit it", outcome, () => audit(dataset)),
    ),
    outcome,
  ];
}

async function state(dataset) {
  const hasRecords = (await get("/explanations", { dataset, limit: 1 })).items.length > 0;
  return {
    hasRecords,
    exists:
      !hasRecords && dataset && (await get("/datasets")).items.some((it) => it.name === dataset),
  };
}

export const insights = ({ by, key, a, b, ...query }) => [
  heading("Insights", "What many records say together."),
  filters("/insights", query),
  remote(
    () => state(query.dataset),
    (it) => (it.hasRecords ? cards(query, { by, key, a, b }) : unaudited(query.dataset, it.exists)),
  ),
];
