// Asks the LLM about one target of a record, and shows the evidence.

import { jumps } from "../explain/finding.js";
import { get, post } from "../parts/api.js";
import { action } from "../parts/states.js";
import { badge, card, number, quiet, row, stack, table, text } from "../parts/widgets.js";
import { h } from "../parts/dom.js";
import { count } from "../parts/words.js";

const MOST_CALLS = 40;
const CHARACTERS_PER_TOKEN = 4;
const POLL_MILLISECONDS = 700;
const VERDICTS = {
  confirmed: "The LLM says this with the whole prompt, and stops without ",
  refuted: "The LLM still says this without the sentences named above. ",
  inconclusive: "The LLM's replies settle nothing. ",
};

function evidence({ verdict, sources, reason, calls, llm, evidence: replies }, reveal) {
  const found = sources.length > 0 && [
    verdict === "refuted" && "It stops without ",
    jumps(sources, reveal),
    ". ",
  ];
  return [
    h("p", {}, badge(verdict), " ", VERDICTS[verdict], found, reason),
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
          "Came back": (it) => ({ true: "yes", false: "no", null: "cut short" })[it.came_back],
          Reply: (it) => text(it.reply),
        },
        "No reply came.",
      ),
    ),
  ];
}

async function finished(job) {
  while (!job.finished_at) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await get(`/jobs/${job.id}`);
  }
  if (job.state !== "succeeded") throw new Error(job.error ?? "The check was cancelled.");
}

export function verification(record, target, { reveal }, reload) {
  const outcome = stack();
  const characters = record.prompt_sentences.reduce((sum, it) => sum + it.text.length, 0);
  const ask = async () => {
    const choice = {
      [target.isCall ? "action" : "attribution"]: target.position,
      max_calls: MOST_CALLS,
    };
    await finished(await post(`/explanations/${record.id}/verify`, choice));
    await reload();
  };
  return card(
    "Check against the LLM",
    target.verification && evidence(target.verification, reveal),
    quiet(
      `esci asks your LLM again with sentences left out. That costs about 4 calls if the explanation is right and 16 if it is wrong, and at most ${MOST_CALLS}. Each sends roughly ${number(Math.ceil(characters / CHARACTERS_PER_TOKEN))} tokens.`,
    ),
    row(action("Ask the LLM", outcome, ask)),
    outcome,
  );
}
