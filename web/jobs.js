import { get, go, post, withQuery } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { report } from "./report.js";
import { action, form, notice, remote } from "./states.js";
import { badge, bar, card, check, choice, columns, facts, field, heading, json, link, number, row, stack, table, text, time } from "./widgets.js";

const KINDS = {
  explain: "Audit", collect: "Collect answers", ground: "Ground", fine_tune: "Fine-tune",
  eval: "Evaluate", pretrain: "Pre-train", train_interpreter: "Train an interpreter",
};

const spent = (used, most) => (most ? bar(used / most, `${number(used)} of ${number(most)}`) : number(used));

function progress({ progress: it, finished_at: finished }) {
  if (finished || !it?.total) return "–";
  return [h("progress", { value: it.done, max: it.total, "aria-label": it.stage }), `${it.stage}: ${number(it.done)} of ${number(it.total)}`];
}

function starter() {
  const outcome = stack();
  const start = async ({ kind, dataset, from, calls, activate }) => {
    const spec = { kind, dataset, from: from || undefined, max_calls: calls ? Number(calls) : undefined, activate: Boolean(activate) };
    go(`/jobs/${(await post("/jobs", spec)).id}`);
  };
  const fields = ({ items }) => row(
    choice("Kind", "kind", KINDS),
    choice("Dataset", "dataset", Object.fromEntries(items.map(({ name }) => [name, name]))),
    field("Model", { name: "from", placeholder: "the active one" }),
    field("Most LLM calls", { name: "calls", type: "number", min: 0 }),
  );
  return remote(() => get("/datasets"), (page) => (page.items.length
    ? [form(fields(page), "Start", outcome, start, check("Activate a fine-tune if it beats the active model", "activate")), outcome]
    : notice("Jobs work on datasets. ", link("/datasets", "Import a log"), " first.")));
}

export function jobs({ cursor }) {
  const list = remote(() => get("/jobs", { cursor }), (page) => [
    table(page.items, {
      Job: (it) => link(`/jobs/${it.id}`, KINDS[it.kind] ?? it.kind),
      Dataset: (it) => it.spec.dataset,
      State: (it) => badge(it.state),
      Progress: progress,
      "LLM calls": (it) => spent(it.calls, it.spec.max_calls),
      Created: (it) => time(it.created_at),
    }, "No jobs yet."),
    page.next && link(withQuery("/jobs", { cursor: page.next }), "Older jobs"),
  ], () => true);
  const spending = remote(() => get("/spending"), ({ items }) => table(items, {
    "Day (UTC)": (it) => it.day,
    Calls: (it) => spent(it.calls, it.max_calls),
    Tokens: (it) => spent(it.tokens, it.max_tokens),
  }, "Nothing has been sent to an LLM."), () => true);
  return [heading("Jobs", "Background work, and what it has spent."), starter(), card("Queue", list), card("Spend against the daily budget", spending)];
}

function losses(points) {
  const curve = ([stage, own]) => card(`Loss: ${stage}`, chart(`Loss by step: ${stage}`,
    ["training", "validation"].map((label) => ({ label, points: own.map((it) => [it.step, it[`${label}_loss`]]) }))));
  return points.length > 0 && columns([...Map.groupBy(points, (point) => point.stage)].map(curve));
}

function result({ kind, spec, result: found }) {
  if (kind === "eval") return report(found);
  return card("Result",
    kind === "explain" && notice(`${number(found.added)} records added. `, link(withQuery("/insights", { dataset: spec.dataset }), "See what drives these answers")),
    found.gate && notice(`${found.model} ${found.gate.passed ? "passed" : "did not pass"} the gate: ${found.gate.reason}. `, link("/models", "Models")),
    json("As JSON", found));
}

export function job(id) {
  const outcome = stack();
  const cancel = () => post(`/jobs/${id}/cancel`).then(() => body.reload());
  const body = remote(() => get(`/jobs/${id}`), (it) => [
    card(`${KINDS[it.kind] ?? it.kind}: ${it.spec.dataset}`,
      facts({ State: badge(it.state), Progress: progress(it), "LLM calls": spent(it.calls, it.spec.max_calls), Tokens: spent(it.tokens, it.spec.max_tokens) }),
      !it.finished_at && row(action("Cancel", outcome, cancel))),
    it.result && result(it),
    losses(it.progress?.losses ?? []),
    card("History", table(it.history, { At: (event) => time(event.at), State: (event) => badge(event.state), Error: (event) => text(event.error) })),
  ], (it) => !it.finished_at);
  return [heading("Job", id), outcome, body];
}
