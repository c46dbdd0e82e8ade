// Lets a person mark the true sources of one target of a record.

import { jumps } from "../explain/causes.js";
import { sourcesOf } from "../explain/sources.js";
import { patch } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { action } from "../parts/states.js";
import { button, card, quiet, row, stack } from "../parts/widgets.js";

/** The ticks that are neither saved nor cancelled, by record and target. They outlast a change of view. */
const drafts = new Map();

/**
 * @param {Api<"Record">} record
 * @param {Target} target
 */
export function correction(record, target, { reveal, prompt }, reload) {
  const keys = target.isCall
    ? [{ action: target.position }]
    : target.target.map((at) => ({ target: at }));
  const saved = (key) =>
    record.labels?.find((it) => key.action === it.action && key.target === it.target)?.sources;
  const name = `${record.id} ${JSON.stringify(keys)}`;
  const outcome = stack();
  const controls = row();
  const mark = button("Mark the true source", begin);

  function draw() {
    prompt.offerTicks(drafts.get(name));
    fill(
      controls,
      drafts.has(name)
        ? [action("Save the ticked sentences", outcome, save), button("Cancel", finish)]
        : mark,
    );
  }

  function begin() {
    drafts.set(name, new Set(sourcesOf(target)));
    draw();
    prompt.focusTick(sourcesOf(target)[0] ?? 0);
  }

  function finish() {
    drafts.delete(name);
    if (!controls.isConnected) return;
    draw();
    mark.focus();
  }

  async function save() {
    const sources = [...drafts.get(name)].sort((a, b) => a - b);
    const labels = keys.map((key) => ({ ...key, sources, was: saved(key) ?? [] }));
    await patch(`/explanations/${record.id}/labels`, { labels });
    finish();
    await reload();
  }

  draw();
  return card(
    "Correct it",
    target.marked && h("p", {}, "Marked as the true source: ", jumps(target.marked, reveal), "."),
    quiet("A dataset that is filled from this record trains on what you mark."),
    controls,
    outcome,
  );
}
