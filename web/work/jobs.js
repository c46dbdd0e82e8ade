import { get, post, withQuery } from "../parts/api.js";
import { chart } from "../parts/chart.js";
import { h } from "../parts/dom.js";
import { modelChoice } from "../parts/model-choice.js";
import { action, form, notice, remote } from "../parts/states.js";
import {
  badge,
  bar,
  card,
  check,
  choice,
  columns,
  facts,
  field,
  heading,
  link,
  number,
  row,
  stack,
  table,
  text,
  time,
} from "../parts/widgets.js";
import { result } from "./results.js";
import { shortfall, state } from "./shortfall.js";
import { AUDIT, start } from "./start.js";

const KINDS = {
  explain: "Audit",
  collect: "Collect answers",
  prune: "Prune the system prompt",
  ground: "Measure the LLM",
  fine_tune: "Fine-tune",
  eval: "Evaluate",
  pretrain: "Pre-train",
  train_interpreter: "Train an interpreter",
};

const nameOf = (kind) => ({ ...KINDS, verify: "Check a record" })[kind] ?? kind;
const spent = (used, most) =>
  most ? bar(used / most, `${number(used)} of ${number(most)}`) : number(used);

/** @param {Api<"Job">} job */
function progress(job) {
  const it = job.progress;
  if (!it?.total || (job.state === "succeeded" && it.done >= it.total)) return "–";
  return [
    h("progress", { value: it.done, max: it.total, "aria-label": it.stage }),
    `${it.stage}: ${number(it.done)} of ${number(it.total)}`,
  ];
}

function starter() {
  const outcome = stack();
  const submit = ({ kind, dataset, from, max_calls: calls, activate }) =>
    start({
      ...(kind === "explain" && AUDIT),
      kind,
      dataset,
      from: from || undefined,
      max_calls: calls ? Number(calls) : undefined,
      activate: kind === "fine_tune" && Boolean(activate),
    });
  /** @param {Api<"Page_Dataset">} page */
  const fields = ({ items }) =>
    row(
      choice("Kind", "kind", KINDS),
      choice("Dataset", "dataset", Object.fromEntries(items.map(({ name }) => [name, name]))),
      modelChoice("Model", "from"),
      field("Most LLM calls", { name: "max_calls", type: "number", min: 0 }),
    );
  return remote(
    () => get("/datasets"),
    (page) =>
      page.items.length
        ? [
            form(
              fields(page),
              "Start",
              outcome,
              submit,
              check("Activate a fine-tune if it beats the active model", "activate"),
            ),
            outcome,
          ]
        : notice("Jobs work on datasets. ", link("/datasets", "Import a log"), " first."),
  );
}

export function jobs({ cursor = "" }) {
  const list = remote(
    () => get("/jobs", { cursor }),
    (page) => [
      table(
        page.items,
        {
          Job: (it) => link(`/jobs/${it.id}`, nameOf(it.kind)),
          Dataset: (it) => it.spec.dataset,
          State: state,
          Progress: progress,
          "LLM calls": (it) => spent(it.calls, it.spec.max_calls),
          Created: (it) => time(it.created_at),
        },
        "No jobs yet.",
      ),
      page.next && link(withQuery("/jobs", { cursor: page.next }), "Older jobs"),
    ],
    () => true,
  );
  const spending = remote(
    () => get("/spending"),
    ({ items }) =>
      table(
        items,
        {
          "Day (UTC)": (it) => it.day,
          Calls: (it) => spent(it.calls, it.max_calls),
          Tokens: (it) => spent(it.tokens, it.max_tokens),
        },
        "Nothing has been sent to an LLM.",
      ),
    () => true,
  );
  return [
    heading("Jobs", "Background work, and what it has spent."),
    starter(),
    card("Queue", list),
    card("Spend against the daily budget", spending),
  ];
}

/** @param {Api<"Point">[]} points */
function losses(points) {
  const curve = ([stage, own]) =>
    card(
      `Loss: ${stage}`,
      chart(
        `Loss by step: ${stage}`,
        ["training", "validation"].map((label) => ({
          label,
          points: own.map((it) => [it.step, it[`${label}_loss`]]),
        })),
      ),
    );
  return points.length > 0 && columns([...Map.groupBy(points, (point) => point.stage)].map(curve));
}

/** @param {string} id */
export function job(_, id) {
  const outcome = stack();
  const cancel = () => post(`/jobs/${id}/cancel`).then(() => body.reload());
  const body = remote(
    () => get(`/jobs/${id}`),
    (it) => [
      card(
        [nameOf(it.kind), it.spec.dataset].filter(Boolean).join(": "),
        facts({
          State: state(it),
          Progress: progress(it),
          "LLM calls": spent(it.calls, it.spec.max_calls),
          Tokens: spent(it.tokens, it.spec.max_tokens),
        }),
        !it.finished_at && row(action("Cancel", outcome, cancel)),
      ),
      shortfall(it) && notice(shortfall(it)),
      it.result && result(it),
      losses(it.progress?.losses ?? []),
      card(
        "History",
        table(it.history, {
          At: (event) => time(event.at),
          State: (event) => badge(event.state),
          Error: (event) => event.error && text(event.error),
        }),
      ),
    ],
    (it) => !it.finished_at,
  );
  return [heading("Job", id), outcome, body];
}
