// What the newest jobs say of a dataset.

import { peek } from "../parts/api.js";
import { notice } from "../parts/states.js";
import { link } from "../parts/widgets.js";
import { shortfall } from "./shortfall.js";

const MOST_JOBS = 200;

/** Newest first. There are none for a key that may not list jobs. */
export const recentJobs = async () => (await peek("/jobs", { limit: MOST_JOBS }))?.items ?? [];

/**
 * @param {Api<"Job">[]} jobs
 * @param {Api<"JobKind">} kind
 */
export const newest = (jobs, kind, dataset) =>
  jobs.find((it) => it.kind === kind && it.spec.dataset === dataset);

/**
 * A notice, if the dataset's last audit did not get to its end.
 * @param {Api<"Job">[]} jobs
 */
export function unfinishedAudit(jobs, dataset) {
  const job = newest(jobs, "explain", dataset);
  if (!job || job.state === "succeeded") return undefined;
  return notice(
    `The audit of ${dataset} is not complete. `,
    shortfall(job) ?? "It is still under way.",
    " ",
    link(`/jobs/${job.id}`, "Open the job"),
  );
}
