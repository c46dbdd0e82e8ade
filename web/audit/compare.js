// Two prompt versions, LLMs or models, side by side.

import { get, remember } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { form } from "../parts/states.js";
import { badge, choice, field, percent, quiet, row, stack, table, text } from "../parts/widgets.js";
import { ORIGINS, count } from "../parts/words.js";
import { counted, selecting } from "./filters.js";

const LEAST_INFLUENCE = 0.005;

const points = (share) => `${share > 0 ? "+" : ""}${Math.round(share * 100)}`;

/** @param {Api<"Shift">} it */
const change = (it) => [
  h(it.low > 0 || it.high < 0 ? "strong" : "span", {}, points(it.change)),
  ` (${points(it.low)} to ${points(it.high)})`,
];

/**
 * The lines that only one side sends. `records(side, filter, label)` links to that side's records.
 * @param {Api<"Comparison">} found
 */
function changedLines({ added, removed }, records) {
  const lines = [
    ...added.map((it) => ({ ...it, edit: "added", side: "b", influence: it.b })),
    ...removed.map((it) => ({ ...it, edit: "removed", side: "a", influence: it.a })),
  ];
  return table(
    lines,
    {
      Line: (it) => text(badge(it.edit), " ", it.text),
      "What it did": (it) =>
        text(
          it.influence < LEAST_INFLUENCE
            ? "It caused next to nothing."
            : records(
                it.side,
                selecting(it),
                `It caused ${percent(it.influence)} of what was said.`,
              ),
        ),
      "Change, in points": change,
    },
    "No line was added or removed.",
  );
}

/** @param {Api<"Comparison">} found */
function otherChanges({ added, removed, gained, lost, unsupported, actions }, records) {
  const changed = new Set([...added, ...removed].map((it) => it.key));
  const rows = [
    ...[...gained, ...lost]
      .filter((it) => !changed.has(it.key))
      .map((it) => ({ ...it, words: `Influence of “${it.text}”`, filter: selecting(it) })),
    ...(unsupported
      ? [{ ...unsupported, words: "Answers with an unsupported sentence", filter: undefined }]
      : []),
    ...actions.map((it) => ({
      ...it,
      words: `Tool calls that came from ${ORIGINS[it.origin]}`,
      filter: { call_origin: it.origin },
    })),
  ];
  const share = (side) => (it) =>
    it.filter ? records(side, it.filter, percent(it[side])) : percent(it[side]);
  return table(
    rows,
    {
      What: (it) => text(it.words),
      Before: share("a"),
      After: share("b"),
      "Change, in points": change,
    },
    "Nothing else moved.",
  );
}

/** @param {Api<"Comparison">} found */
function sideBySide(found, query, by) {
  const records = (side, filter, label) =>
    counted({ ...query, [by]: found[side].value }, filter, label);
  const size = (side) =>
    `${side.value}: ${count(side.records, "record")} in ${count(side.conversations, "conversation")}. `;
  return [
    h("h3", {}, "Lines that changed"),
    changedLines(found, records),
    h("h3", {}, "What else moved"),
    otherChanges(found, records),
    quiet(size(found.a), size(found.b), "A change is bold where its 95% interval leaves out zero."),
  ];
}

/** `asked` is the comparison that the address holds, if any. */
export function compare(query, asked) {
  const outcome = stack();
  const work = async ({ by, key, a, b }) => {
    const varied = by === "metadata" ? `metadata[${key.trim()}]` : by;
    remember("/insights", { ...query, by, key, a, b });
    return sideBySide(
      await get("/aggregates/compare", { ...query, by: varied, a, b }),
      query,
      varied,
    );
  };
  const by = choice(
    "Compare by",
    "by",
    { metadata: "Metadata", llm: "LLM", model: "Explaining model" },
    asked.by,
  );
  const key = field("Metadata key", { name: "key", value: asked.key ?? "prompt_version" });
  const showKey = () => (key.hidden = by.control.value !== "metadata");
  by.addEventListener("change", showKey);
  showKey();
  const sides = [
    field("Before", { name: "a", value: asked.a, required: true }),
    field("After", { name: "b", value: asked.b, required: true }),
  ];
  const element = form(
    [h("h2", {}, "Side by side"), row(by, key, sides)],
    "Compare",
    outcome,
    work,
  );
  element.append(outcome);
  // It can be submitted only once it is on the page.
  if (asked.a) queueMicrotask(() => element.requestSubmit());
  return element;
}
