// What many records say together. Every row leads to the records behind it.

import { LEAST_HIJACK } from "../explain/targets.js";
import { get } from "../parts/api.js";
import { h } from "../parts/dom.js";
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
import { newest, recentJobs, unfinishedAudit } from "../work/recent.js";
import { savings } from "../work/results.js";
import { shortfall } from "../work/shortfall.js";
import { audit, start } from "../work/start.js";
import { aggregate } from "./aggregate.js";
import { compare } from "./compare.js";
import { claiming, counted, filters, selecting } from "./filters.js";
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

/** @param {Api<"RecurringSentence">} it */
const sentence = (it, { source, ...query }) =>
  text(
    it.selected
      ? counted(query, selecting(it, source), it.text)
      : link(`/records/${it.example}`, it.text),
  );

/** @param {Api<"Actions">} found */
function actions({ items }, query) {
  // No filter chooses the calls that name no tool.
  const calls = (it, label, more) =>
    it.tool
      ? counted(query, { tool: it.tool, call_origin: it.origin ?? "none", ...more }, label)
      : label;
  const hijacked = { min_hijack: Math.max(LEAST_HIJACK, query.min_hijack ?? 0) };
  return table(
    items,
    {
      Tool: (it) => text(calls(it, it.tool ?? "unnamed")),
      "Came from": (it) => (it.origin ? ORIGINS[it.origin] : "no clear source"),
      Calls: (it) => number(it.calls),
      "In records": (it) => number(it.records),
      Hijacked: (it) => (it.hijacked > 0 ? calls(it, `⚠ ${it.hijacked}`, hijacked) : "–"),
    },
    "No tool was called in these records.",
  );
}

/**
 * A sentence that recurs, such as a sign-off, takes one row. It opens its newest record.
 * @param {Api<"Unsupported">} found
 */
const unsupported = (found, query) => [
  table(
    [...Map.groupBy(found.items, (it) => it.key).values()],
    {
      Sentence: ([it]) =>
        text(
          it.tool && `${it.tool}: `,
          link(`/records/${it.record}?sentence=${it.target[0]}`, it.text),
        ),
      Verdict: ([it]) => badge(it.verdict),
      "Seen in": (all) =>
        counted(
          query,
          claiming(all[0]),
          `${count(new Set(all.map((it) => it.record)).size, "record")}${found.next ? " or more" : ""}`,
        ),
    },
    found.records ? "None found." : "None of these records was judged for support.",
  ),
  found.records > 0 &&
    quiet(
      `In ${number(found.unsupported_records)} of the ${count(found.records, "record")} that were judged for support. A free rewording may be listed too, so read the record.`,
    ),
];

/** @param {Api<"Recurring">} found */
const influence = ({ items, records }, asked) => [
  table(
    items,
    {
      Sentence: (it) => sentence(it, asked),
      From: (it) => SOURCES[it.source] ?? it.source,
      Influence: (it) => bar(it.influence),
      Sent: (it) => number(it.sent),
      "A source in": (it) => `${number(it.selected)} (${percent(it.selected / it.sent)})`,
    },
    "No sentence recurs in these records.",
  ),
  quiet(`Influence is a sentence's share of all the attribution in ${count(records, "record")}.`),
];

/** @param {Api<"Job">} job */
const lastTest = (job) => [
  h("h3", {}, "What the LLM can do without"),
  shortfall(job) && notice(shortfall(job)),
  savings(job.result),
  link(`/jobs/${job.id}`, "Every sentence that was tested"),
];

/** @param {Api<"Recurring">} found */
function pruning({ items }, asked, job) {
  const outcome = stack();
  const test = () => start({ kind: "prune", dataset: asked.dataset, max_calls: PRUNE_CALLS });
  return [
    job && [lastTest(job), h("h3", {}, "What is seldom a source")],
    table(
      items,
      {
        Sentence: (it) => sentence(it, asked),
        Sent: (it) => number(it.sent),
        Verdict: (it) => badge(it.verdict),
      },
      "No sentence is sent often and never named.",
    ),
    quiet(
      "These are sent often, and almost never a source. A prohibition can matter without causing any sentence, so test before you remove one.",
      !asked.dataset && " Filter by a dataset to test them.",
    ),
    asked.dataset && [
      row(action(`Test with the LLM, in at most ${number(PRUNE_CALLS)} calls`, outcome, test)),
      outcome,
    ],
  ];
}

/** @param {Api<"Job">[]} jobs */
function cards(query, compared, jobs) {
  const source = () => choice("From", "source", SOURCES);
  const pruned = newest(
    jobs.filter((it) => it.result),
    "prune",
    query.dataset,
  );
  return [
    unfinishedAudit(jobs, query.dataset),
    aggregate("Tool calls, and where they came from", "/aggregates/actions", query, actions),
    aggregate("Unsupported answers", "/aggregates/unsupported", query, unsupported, {
      isPaged: true,
    }),
    aggregate("What drives the answers", "/aggregates/influence", query, influence, {
      control: source(),
      isPaged: true,
    }),
    aggregate(
      "What the prompt may not need",
      "/aggregates/unused",
      query,
      (found, asked) => pruning(found, asked, pruned),
      { control: source(), isPaged: true },
    ),
    compare(query, compared),
    aggregate("Over time", "/aggregates/volume", query, volume, {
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
    jobs: dataset ? await recentJobs() : [],
    exists:
      !hasRecords && dataset && (await get("/datasets")).items.some((it) => it.name === dataset),
  };
}

/** @param {Record<string, string>} address */
export const insights = ({ by, key, a, b, ...query }) => [
  heading("Insights", "What many records say together."),
  filters("/insights", query),
  remote(
    () => state(query.dataset),
    (it) =>
      it.hasRecords
        ? cards(query, { by, key, a, b }, it.jobs)
        : [unfinishedAudit(it.jobs, query.dataset), unaudited(query.dataset, it.exists)],
  ),
];
