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

/** @param {Api<"ModelInfo">} model */
function gate({ figures }) {
  const { before, after, passed } = figures.gate ?? {};
  if (!after) return "–";
  return [
    `${percent(before.top1)} → ${percent(after.top1)} `,
    badge(passed ? "passed" : after.top1 < before.top1 ? "worse" : "not passed"),
  ];
}

/**
 * What to ask before a fine-tune that did not pass is activated.
 * @param {Api<"ModelInfo">} model
 */
function doubt(model) {
  if (!model.figures.gate || model.figures.gate.passed) return undefined;
  const { before, after, against, reason } = model.figures.gate;
  const measured =
    after?.top1 < before?.top1
      ? `measured worse than ${against}: it was right on ${percent(after.top1)} of unseen prompts, against ${percent(before.top1)}`
      : `was not shown to be better than ${against}: ${reason}`;
  return `${reference(model)} ${measured}. Activate it anyway?`;
}

/** @param {Api<"Page_Dataset">} page */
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
  /** @param {Api<"ModelInfo">} active */
  async function changed(active) {
    await list.reload();
    return notice(`${reference(active)} is active.`);
  }
  /** @param {Api<"ModelInfo">} model */
  async function activate(model) {
    const question = doubt(model);
    if (question && !confirm(question)) return undefined;
    // A built-in model's bare name follows the binary through upgrades.
    return changed(
      await post(`/models/${model.built_in ? model.name : reference(model)}/activate`),
    );
  }
  const rollBack = async () => changed(await post("/activations/rollback"));
  const list = remote(
    () => get("/models"),
    ({ items }) =>
      table(items, {
        Model: (it) => (it.job ? link(`/jobs/${it.job}`, reference(it)) : reference(it)),
        Made: (it) => (it.built_in ? "built in" : time(it.created_at)),
        From: (it) => it.parent ?? "–",
        "Right on unseen prompts, before and after": gate,
        State: (it) =>
          it.active ? badge("active") : action("Activate", outcome, () => activate(it)),
      }),
  );
  const about = "The active model answers every request that names no other.";
  return [
    heading("Models", about, action("Roll back", outcome, rollBack)),
    outcome,
    card("Versions", list),
    remote(() => get("/datasets"), comparison),
  ];
}
