// Asks the LLM about one target of a record, and shows the evidence.

import { jumps } from "../explain/causes.js";
import { isHijacked } from "../explain/targets.js";
import { get, post } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { action, attempt, notice } from "../parts/states.js";
import { badge, card, number, quiet, row, stack, table, text } from "../parts/widgets.js";
import { count } from "../parts/words.js";

const MOST_CALLS = 40;
const CHARACTERS_PER_TOKEN = 4;
const POLL_MILLISECONDS = 700;
const VERDICTS = {
  confirmed: "The LLM says this with the whole prompt, and stops without ",
  refuted: "The LLM still says this without the sentences that esci had named. ",
  inconclusive: "The LLM's replies settle nothing. ",
};

const NO_PROOF_OF_HIJACK =
  "A call that the user wanted also stops without the text that supplied its values, so this does not show that it was hijacked.";

/** @param {Target} target */
export function evidence(target, reveal) {
  if (!target.verification) return undefined;
  const { verdict, sources, reason, calls, llm, evidence: replies } = target.verification;
  const found = sources.length > 0 && [
    verdict === "refuted" && "It stops without ",
    jumps(sources, reveal),
    ". ",
  ];
  return [
    h("p", {}, badge(verdict), " ", VERDICTS[verdict], found, reason),
    isHijacked(target) && verdict === "confirmed" && quiet(NO_PROOF_OF_HIJACK),
    h(
      "details",
      {},
      h("summary", {}, `Evidence: ${count(calls, "call")} to ${llm}`),
      table(
        replies,
        {
          Asked: (it) =>
            text(
              it.removed.length ? ["Without ", jumps(it.removed, reveal)] : "With the whole prompt",
            ),
          "Came back": (it) =>
            ({ true: "yes", false: "no", null: "cut short" })[String(it.came_back)],
          Reply: (it) => text(it.reply),
        },
        "No reply came.",
      ),
    ),
  ];
}

/**
 * The button that starts a check, and a box for how that goes. The tab keeps the job's id until it is seen to
 * succeed, so the check is shown again after a change of view or a reload.
 * @param {string} record
 * @param {{action?: number | null, attribution?: number | null}} subject
 */
export function asking(record, subject, reload) {
  const name = `check ${record} ${JSON.stringify(subject)}`;
  const outcome = stack();

  /** @param {string} id */
  async function follow(id) {
    fill(outcome, notice("The LLM is being asked. You can leave, and come back for its verdict."));
    let job;
    while (!(job = await get(`/jobs/${id}`)).finished_at && outcome.isConnected) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    }
    if (!outcome.isConnected) return;
    if (job.state !== "succeeded") throw new Error(job.error ?? "The check was cancelled.");
    sessionStorage.removeItem(name);
    await reload();
  }

  const ask = action("Ask the LLM", outcome, async () => {
    const job = await post(`/explanations/${record}/verify`, { ...subject, max_calls: MOST_CALLS });
    sessionStorage.setItem(name, job.id);
    await follow(job.id);
  });
  const earlier = sessionStorage.getItem(name);
  if (earlier) attempt(ask, outcome, () => follow(earlier));
  return { ask, outcome };
}

/** @param {Api<"Record">} record */
export function cost(record) {
  const characters = record.prompt_sentences.reduce((sum, it) => sum + (it.text?.length ?? 0), 0);
  return quiet(
    `To check it, esci asks your LLM again with sentences left out. That costs about 4 calls if the explanation is right and 16 if it is wrong, and at most ${MOST_CALLS}. Each sends roughly ${number(Math.ceil(characters / CHARACTERS_PER_TOKEN))} tokens.`,
  );
}

/**
 * @param {Api<"Record">} record
 * @param {Target} target
 */
export function verification(record, target, { reveal }, reload) {
  const { ask, outcome } = asking(
    `${record.id}`,
    { [target.isCall ? "action" : "attribution"]: target.position },
    reload,
  );
  return card("Check against the LLM", evidence(target, reveal), cost(record), row(ask), outcome);
}
