import { isHijacked } from "../explain/targets.js";
import { get, withQuery } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { remote } from "../parts/states.js";
import { bar, heading, link, reference, table, text, time } from "../parts/widgets.js";
import { sureness } from "../parts/words.js";
import { exports, filters } from "./filters.js";

/** @param {Api<"ActionSummary">} it */
const call = (it) =>
  h("bdi", { class: isHijacked(it) && "flagged" }, isHijacked(it) && "⚠ ", it.tool ?? "unnamed");

export function records({ cursor = "", ...query }) {
  const none = Object.keys(query).length
    ? "No record matches."
    : ["No records yet. ", link("/datasets", "Import a log"), " and audit it."];
  const list = remote(
    () => get("/explanations", { ...query, cursor }),
    (page) => [
      table(
        page.items,
        {
          Answer: (it) => text(link(`/records/${it.id}`, it.excerpt || "(nothing)")),
          Calls: (it) =>
            it.actions.length ? h("div", { class: "calls" }, it.actions.map(call)) : "–",
          "Lowest confidence": (it) =>
            it.confidence == null ? "–" : bar(it.confidence, sureness(it.confidence)),
          Answered: (it) => time(it.answered_at),
          Model: (it) => reference(it.model),
          LLM: (it) => it.llm ?? "–",
        },
        none,
      ),
      page.next && link(withQuery("/records", { ...query, cursor: page.next }), "Older records"),
      page.items.length > 0 && exports("/explanations/export", query),
    ],
  );
  return [
    heading("Records", "Every stored explanation, newest first."),
    filters("/records", query),
    h("div", { class: "card" }, list),
  ];
}
