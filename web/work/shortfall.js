// How far a job got, and why it got no further.

import { badge, number } from "../parts/widgets.js";
import { count } from "../parts/words.js";

/**
 * The budget that ended it, in words. A fine-tune is meant to spend all of its calls.
 * @param {Api<"Job">} job
 */
function limit({ kind, spec, result }) {
  const words = {
    max_calls:
      spec.max_calls == null
        ? "its limit on LLM calls"
        : `its limit of ${count(spec.max_calls, "LLM call")}`,
    max_tokens: `its limit of ${number(spec.max_tokens)} tokens`,
    daily_calls: "the daily budget of LLM calls",
    daily_tokens: "the daily budget of tokens",
  };
  const reached = result?.upstream?.stopped_by;
  return kind === "fine_tune" && reached === "max_calls" ? undefined : words[reached];
}

/** @param {Api<"Job">} job */
function extent({ kind, progress, result }) {
  if (kind === "prune" && result) {
    const settled = result.sentences.filter((it) => ["needed", "removable"].includes(it.verdict));
    return `with ${number(settled.length)} of ${count(result.sentences.length, "sentence")} settled`;
  }
  if (kind === "collect" && result)
    return `with ${number(result.pairs)} of ${count(progress?.total ?? 0, "prompt")} answered`;
  if (!progress?.total) return "before it had done anything";
  if (kind === "explain" || kind === "ground")
    return `after ${number(progress.done)} of ${count(progress.total, "pair")}`;
  return `after ${number(progress.done)} of ${number(progress.total)} in the stage “${progress.stage}”`;
}

/**
 * Nothing, unless the job has ended with work left undone.
 * @param {Api<"Job">} job
 */
export function shortfall(job) {
  const { unanswered, first_failure: failure } = job.result?.upstream ?? {};
  if (job.state === "cancelled") return `It was cancelled ${extent(job)}.`;
  if (job.state === "failed") return `It failed ${extent(job)}. ${job.error ?? ""}`;
  if (limit(job)) return `It stopped ${extent(job)}, because it reached ${limit(job)}.`;
  if (unanswered)
    return `The LLM gave no reply to ${count(unanswered, "question")}${failure ? `: ${failure}` : ""}.`;
  return undefined;
}

/** @param {Api<"Job">} job */
export const state = (job) => badge(limit(job) ? "stopped early" : job.state);
