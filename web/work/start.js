// Starts a job, and goes to its page.

import { go, post } from "../parts/api.js";

/** @param {Api<"JobSpec">} spec */
export async function start(spec) {
  const from = location.hash;
  const job = await post("/jobs", spec);
  if (location.hash === from) go(`/jobs/${job.id}`);
}

export const AUDIT = /** @type {const} */ ({ kind: "explain", turns: "all", support: true });
export const audit = (dataset) => start({ ...AUDIT, dataset });
