import { get, post } from "./api.js";
import { action, notice, remote } from "./states.js";
import { badge, card, heading, link, percent, reference, stack, table, time } from "./widgets.js";

function gate({ figures }) {
  const { before, after, passed } = figures.gate ?? {};
  return after ? `${percent(before.top1)} → ${percent(after.top1)}, ${passed ? "passed" : "not passed"}` : "–";
}

export function models() {
  const outcome = stack();
  const change = (label, path) => action(label, outcome, async () => {
    const active = await post(path);
    await list.reload();
    return notice(`${reference(active)} is active.`);
  });
  const list = remote(() => get("/models"), ({ items }) => table(items, {
    Model: (it) => (it.job ? link(`/jobs/${it.job}`, reference(it)) : reference(it)),
    Made: (it) => (it.built_in ? "built in" : time(it.created_at)),
    From: (it) => it.parent ?? "–",
    "Held-out top-1, before and after": gate,
    // A built-in model's bare name follows the binary through upgrades.
    State: (it) => (it.active ? badge("active") : change("Activate", `/models/${it.built_in ? it.name : reference(it)}/activate`)),
  }));
  const about = "The active model answers every request that names no other.";
  return [heading("Models", about, change("Roll back", "/activations/rollback")), outcome, card("Versions", list)];
}
