// Lets a person mark the true sources of one target of a record.

import { jumps } from "../explain/finding.js";
import { patch } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { action } from "../parts/states.js";
import { button, card, quiet, row, stack } from "../parts/widgets.js";

/** Returns a card with a `leave` method, which takes its checkboxes off the conversation. */
export function correction(record, target, { reveal, prompt }, reload) {
  const keys = target.isCall
    ? [{ action: target.position }]
    : target.target.map((at) => ({ target: at }));
  const sourcesOf = (key) =>
    record.labels?.find((it) => key.action === it.action && key.target === it.target)?.sources;
  const marked = keys.map(sourcesOf).find(Boolean);
  const outcome = stack();
  const controls = row();
  let takeTicks;

  function leave() {
    const ticked = takeTicks?.();
    takeTicks = undefined;
    fill(controls, button("Mark the true source", begin));
    return ticked;
  }

  function finish() {
    const ticked = leave();
    controls.firstChild.focus();
    return ticked;
  }

  async function save() {
    const sources = finish();
    const labels = keys.map((key) => ({ ...key, sources, was: sourcesOf(key) ?? [] }));
    await patch(`/explanations/${record.id}/labels`, { labels });
    await reload();
  }

  function begin() {
    fill(controls, action("Save the ticked sentences", outcome, save), button("Cancel", finish));
    takeTicks = prompt.offerTicks(marked ?? target.selected);
  }

  leave();
  return Object.assign(
    card(
      "Correct it",
      marked && h("p", {}, "Marked as the true source: ", jumps(marked, reveal), "."),
      quiet("A dataset that is filled from this record trains on what you mark."),
      controls,
      outcome,
    ),
    { leave },
  );
}
