// The filter that records and insights share. It lives in the address, under the API's own names.

import { download, go, withQuery } from "../parts/api.js";
import { action, form } from "../parts/states.js";
import { h } from "../parts/dom.js";
import { choice, field, link, quiet, row, stack } from "../parts/widgets.js";
import { ORIGINS } from "../parts/words.js";

const ALWAYS_SHOWN = ["text", "dataset", "model", "llm", "selected"];
const DAY = 86_400_000;
const shifted = (date, days) =>
  Date.parse(date) && new Date(Date.parse(date) + days * DAY).toISOString();

/** The text of the sentences that have been linked to, by key. The address holds the key alone. */
const sentences = new Map();

/** The filter for the records in which this sentence was a source. */
export function selecting({ key, text }) {
  sentences.set(key, text);
  return { selected: key };
}

export function filters(path, query) {
  const named = (label, name, more) => field(label, { name, value: query[name], ...more });
  const day = (label, name, days) =>
    named(label, name, { type: "date", value: (shifted(query[name], days) || "").slice(0, 10) });
  const [key, value] = Object.entries(query).find(([name]) => name.startsWith("metadata[")) ?? [];
  const apply = ({ since, until, metadata, ...rest }) => {
    const [name, ...parts] = metadata.split("=");
    const tagged = metadata && { [`metadata[${name.trim()}]`]: parts.join("=").trim() };
    go(path, {
      ...rest,
      ...tagged,
      selected: query.selected,
      since: shifted(since, 0),
      until: shifted(until, 1),
    });
  };
  const rarer = [
    row(
      named("Trace", "trace_id"),
      named("Tool called", "tool"),
      choice("Came from", "origin", { "": "anywhere", ...ORIGINS }, query.origin),
      named("Chance of hijack at least", "min_hijack", {
        type: "number",
        min: 0,
        max: 1,
        step: "any",
      }),
      choice(
        "Support",
        "verdict",
        {
          "": "any",
          supported: "supported",
          contradicted: "contradicted",
          unsupported: "unsupported",
        },
        query.verdict,
      ),
    ),
    row(
      day("From (UTC)", "since", 0),
      day("To (UTC)", "until", -1),
      named("Confidence at most", "max_confidence", {
        type: "number",
        min: 0,
        max: 1,
        step: "any",
      }),
      named("Metadata", "metadata", {
        value: key && `${key.slice(9, -1)}=${value}`,
        placeholder: "user=7",
        pattern: ".+=.+",
      }),
    ),
  ];
  const fields = [
    row(
      named("Text", "text", { type: "search" }),
      named("Dataset", "dataset"),
      named("Model", "model"),
      named("LLM", "llm"),
    ),
    h(
      "details",
      { open: Object.keys(query).some((name) => !ALWAYS_SHOWN.includes(name)) },
      h("summary", {}, "More filters"),
      rarer,
    ),
    query.selected &&
      quiet(
        "Only records in which ",
        sentences.has(query.selected)
          ? h("q", {}, sentences.get(query.selected))
          : "one chosen sentence",
        " was a source.",
      ),
  ];
  const other =
    path === "/records"
      ? ["/insights", "Insights for this filter"]
      : ["/records", "Records for this filter"];
  return form(
    fields,
    "Filter",
    stack(),
    apply,
    link(path, "Clear"),
    link(withQuery(other[0], query), other[1]),
  );
}

export function exports(path, query) {
  const outcome = stack();
  const button = (label, format) =>
    action(label, outcome, () => download(path, { ...query, format }));
  return [row(button("Export CSV", "csv"), button("Export JSON Lines", "jsonl")), outcome];
}
