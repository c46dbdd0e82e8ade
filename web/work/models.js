import { get, post } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { modelChoice } from "../parts/model-choice.js";
import { action, form, notice, remote } from "../parts/states.js";
import {
  badge,
  card,
  choice,
  heading,
  link,
  percent,
  quiet,
  reference,
  row,
  stack,
  table,
  time,
} from "../parts/widgets.js";
import { start } from "./start.js";

function gate({ figures }) {
  const { before, after, passed } = figures.gate ?? {};
  return after
    ? `${percent(before.top1)} → ${percent(after.top1)}, ${passed ? "passed" : "not passed"}`
    : "–";
}

function comparison({ items }) {
  const outcome = stack();
  const fields = [
    h("h2", {}, "Compare two models"),
    row(
      modelChoice("This model", "from", "deep"),
      modelChoice("Against", "against", "default"),
      choice(
        "On the dataset",
        "dataset",
        Object.fromEntries(items.map(({ name }) => [name, name])),
      ),
    ),
    quiet(
      "It calls no LLM. It shows how often the two agree and, on pairs that have labels, which is right more often.",
    ),
  ];
  const work = ({ from, against, dataset }) => {
    if (!against) throw new Error("Name a model under “Against”.");
    return start({
      kind: "eval",
      dataset,
      from: from || undefined,
      against: [against],
      evaluation: { measures: ["labels", "agreement"] },
    });
  };
  return items.length > 0 && [form(fields, "Compare", outcome, work), outcome];
}

export function models() {
  const outcome = stack();
  const change = (label, path) =>
    action(label, outcome, async () => {
      const active = await post(path);
      await list.reload();
      return notice(`${reference(active)} is active.`);
    });
  const list = remote(
    () => get("/models"),
    ({ items }) =>
      table(items, {
        Model: (it) => (it.job ? link(`/jobs/${it.job}`, reference(it)) : reference(it)),
        Made: (it) => (it.built_in ? "built in" : time(it.created_at)),
        From: (it) => it.parent ?? "–",
        "Right on unseen prompts, before and after": gate,
        // A built-in model's bare name follows the binary through upgrades.
        State: (it) =>
          it.active
            ? badge("active")
            : change("Activate", `/models/${it.built_in ? it.name : reference(it)}/activate`),
      }),
  );
  const about = "The active model answers every request that names no other.";
  return [
    heading("Models", about, change("Roll back", "/activations/rollback")),
    outcome,
    card("Versions", list),
    remote(() => get("/datasets"), comparison),
  ];
}
