// Two prompt versions, LLMs or models, side by side.

import { get, remember, withQuery } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { form } from "../parts/states.js";
import { choice, field, link, percent, quiet, row, stack, table, text } from "../parts/widgets.js";
import { ORIGINS, count } from "../parts/words.js";
import { selecting } from "./filters.js";

const points = (share) => `${share > 0 ? "+" : ""}${Math.round(share * 100)}`;

function sideBySide(found, query, by) {
  const records = (side, filter) =>
    withQuery("/records", { ...query, [by]: found[side].value, ...filter });
  const rows = [
    ...[...found.gained, ...found.lost].map((it) => ({
      ...it,
      words: `Influence of “${it.text}”`,
      filter: selecting(it),
    })),
    ...(found.unsupported
      ? [{ ...found.unsupported, words: "Answers with an unsupported sentence" }]
      : []),
    ...found.actions.map((it) => ({
      ...it,
      words: `Tool calls that came from ${ORIGINS[it.origin]}`,
      filter: { origin: it.origin },
    })),
  ];
  const size = (side) =>
    `${found[side].value}: ${count(found[side].records, "record")} in ${count(found[side].conversations, "conversation")}. `;
  return [
    table(
      rows,
      {
        What: (it) => text(it.words),
        Before: (it) => link(records("a", it.filter), percent(it.a)),
        After: (it) => link(records("b", it.filter), percent(it.b)),
        "Change, in points": (it) => [
          h(it.low > 0 || it.high < 0 ? "strong" : "span", {}, points(it.change)),
          ` (${points(it.low)} to ${points(it.high)})`,
        ],
      },
      "There is nothing to compare.",
    ),
    quiet(size("a"), size("b"), "A change is bold where its 95% interval leaves out zero."),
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
