// The filter that records and insights share. It lives in the address, under the API's own names.

import { download, go, withQuery } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { action, form } from "../parts/states.js";
import { choice, field, link, quiet, row, stack } from "../parts/widgets.js";
import { ORIGINS } from "../parts/words.js";

const RARER = [
  "trace_id",
  "tool",
  "origin",
  "min_hijack",
  "verdict",
  "since",
  "until",
  "max_confidence",
];
const DAY = 86_400_000;
const shifted = (date, days) =>
  Date.parse(date) && new Date(Date.parse(date) + days * DAY).toISOString();

/** The text of the sentences that have been linked to, by key. The address holds the key alone. */
const sentences = new Map();
const quoted = (key) =>
  sentences.has(key) ? h("q", {}, sentences.get(key)) : "one chosen sentence";

/** The filters that only a link sets, each in words. */
const LINKED = {
  selected: (key) => ["Only records in which ", quoted(key), " was a source."],
  selected_from: (source) => `Only where that sentence came from ${ORIGINS[source]}.`,
  claim: (key) => ["Only records that say ", quoted(key), " without support."],
  call_origin: (origin) => `Only calls that came from ${ORIGINS[origin] ?? "no clear source"}.`,
  finding: (id) => ["Only records in which ", link(`/findings/${id}`, "one finding"), " was seen."],
  counted: () =>
    "Only the latest record of an exchange that was explained more than once, as Insights counts them.",
};

/** The filter for the records in which this sentence was a source. */
export function selecting({ key, text }, source = "") {
  sentences.set(key, text);
  return { selected: key, selected_from: source };
}

/** The filter for the records that make this claim. */
export function claiming({ key, text }) {
  sentences.set(key, text);
  return { claim: key };
}

/** A link to just the records that a row of an aggregate counted. The API cannot filter by two sentences, so then there is none. */
export function counted(query, filter, label) {
  const clashes = ["selected", "claim"].some(
    (name) => query[name] && filter[name] && query[name] !== filter[name],
  );
  const given = Object.fromEntries(Object.entries(filter).filter(([, value]) => value));
  return clashes
    ? label
    : link(withQuery("/records", { ...query, ...given, counted: true }), label);
}

/** "metadata[user]" as "user". */
const metadataKey = (name) => name.match(/^metadata\[(.*)\]$/s)?.[1];

/**
 * The filter as a request's body has it.
 * @returns {Api<"Filter">}
 */
export function asBody(query) {
  const [body, metadata] = [{}, {}];
  for (const [name, value] of Object.entries(query)) {
    if (metadataKey(name)) metadata[metadataKey(name)] = value;
    else if (name === "counted") body[name] = value === "true";
    else body[name] = ["min_hijack", "max_confidence"].includes(name) ? Number(value) : value;
  }
  return Object.keys(metadata).length ? { ...body, metadata } : body;
}

/** `own` holds the fields of one view's own filters, and `ownQuery` their values, which links to other views leave out. */
export function filters(path, query, own, ownQuery = {}) {
  const named = (label, name, more) => field(label, { name, value: query[name], ...more });
  const day = (label, name, days) =>
    named(label, name, { type: "date", value: (shifted(query[name], days) || "").slice(0, 10) });
  const [tag, ...moreTags] = Object.keys(query).filter(metadataKey);
  const kept = [...Object.keys(LINKED).filter((name) => query[name]), ...moreTags];
  const apply = ({ since, until, metadata, ...rest }) => {
    const [name, ...parts] = metadata.split("=");
    const tagged = metadata && { [`metadata[${name.trim()}]`]: parts.join("=").trim() };
    const unchanged = Object.fromEntries(kept.map((it) => [it, query[it]]));
    go(path, {
      ...ownQuery,
      ...rest,
      ...tagged,
      ...unchanged,
      since: shifted(since, 0),
      until: shifted(until, 1),
    });
  };
  const described = (name) =>
    quiet(
      LINKED[name]?.(query[name]) ?? `Only records whose ${metadataKey(name)} is ${query[name]}.`,
      " ",
      link(
        withQuery(path, {
          ...query,
          ...ownQuery,
          [name]: "",
          ...(name === "selected" && { selected_from: "" }),
        }),
        "Remove",
      ),
    );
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
        value: tag && `${metadataKey(tag)}=${query[tag]}`,
        placeholder: "user=7",
        pattern: ".+=.+",
      }),
    ),
  ];
  const fields = [
    row(
      own,
      named("Text", "text", { type: "search" }),
      named("Dataset", "dataset"),
      named("Model", "model"),
      named("LLM", "llm"),
    ),
    h(
      "details",
      { open: Boolean(tag) || RARER.some((name) => query[name]) },
      h("summary", {}, "More filters"),
      rarer,
    ),
    kept.map(described),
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

/** The same, out of the way. Its summary says what is in force. */
export function foldedFilters(path, query, own, ownQuery = {}) {
  const given = Object.entries({ ...query, ...ownQuery })
    .filter(([, value]) => value)
    .map((pair) => pair.join(": "));
  const summary = given.length ? `Filtered by ${given.join(", ")}` : "Filter";
  return h(
    "details",
    { class: "filters" },
    h("summary", {}, summary),
    filters(path, query, own, ownQuery),
  );
}

export function exports(path, query) {
  const outcome = stack();
  const button = (label, format) =>
    action(label, outcome, () => download(path, { ...query, format }));
  return [row(button("Export CSV", "csv"), button("Export JSON Lines", "jsonl")), outcome];
}
