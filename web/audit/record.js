// One stored record.

import { explanation } from "../explain/explanation.js";
import { isHijacked } from "../explain/targets.js";
import { turnBar, turnLabel } from "../explain/turns.js";
import { erase, get, go, remember, withQuery } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { action, remote } from "../parts/states.js";
import { card, columns, facts, heading, json, link, stack, time } from "../parts/widgets.js";
import { correction } from "./correction.js";
import { verification } from "./verification.js";

const MOST_TURNS = 500;

/** @param {string} id */
async function withTurns(id) {
  const record = await get(`/explanations/${id}`);
  const page =
    record.trace_id &&
    (await get("/explanations", { trace_id: record.trace_id, limit: MOST_TURNS }));
  return {
    record,
    turns: page ? page.items.reverse().sort((a, b) => (a.turn ?? 0) - (b.turn ?? 0)) : [],
  };
}

/** @param {Api<"RecordSummary">[]} turns */
const turnLinks = (turns, id) =>
  turnBar(
    turns.map((it, at) => {
      const isFlagged = it.actions.some(isHijacked);
      const attributes = {
        href: `#/records/${it.id}`,
        class: isFlagged && "flagged",
        "aria-current": it.id === id && "true",
      };
      return h("a", attributes, turnLabel(it.turn ?? at, it.excerpt || "nothing", isFlagged));
    }),
  );

/** @param {Target} target */
const nameOf = (target) =>
  target.isCall ? { call: `${target.position}` } : { sentence: `${target.target[0]}` };

/** @param {Api<"Record">} it */
const details = (it) =>
  card(
    "Details",
    facts({
      Answered: time(it.answered_at),
      Stored: time(it.created_at),
      LLM: it.llm,
      Dataset: it.dataset,
    }),
    it.trace_id &&
      link(withQuery("/records", { trace_id: it.trace_id }), "All the records of this trace"),
    it.findings?.map((found) =>
      link(`/findings/${found.id}`, `A finding: ${found.kind}, ${found.state}`),
    ),
    facts(it.metadata),
    json("The request", it.request),
  );

/**
 * `chosen` names the `sentence` or the `call` to start on.
 * @param {string} id
 */
export function record(chosen, id) {
  const outcome = stack();
  const remove = async () => {
    if (
      confirm("Erase this record, the other turns of its conversation, and its copies in datasets?")
    ) {
      await erase(`/explanations/${id}`);
      go("/records");
    }
  };
  const checks = (found) => (target, tools) => {
    chosen = nameOf(target);
    remember(`/records/${id}`, chosen);
    if (target.filler) return undefined;
    return columns(
      verification(found, target, tools, body.reload),
      correction(found, target, tools, body.reload),
    );
  };
  const first = (it) =>
    Object.entries(nameOf(it)).every(([kind, number]) => chosen[kind] === number);
  let draws = 0;
  const body = remote(
    () => withTurns(id),
    ({ record: found, turns }) => [
      turns.length > 1 && turnLinks(turns, id),
      explanation(found, { more: checks(found), first, isRedrawn: draws++ > 0 }),
      details(found),
    ],
  );
  return [heading("Record", id, action("Erase", outcome, remove)), outcome, body];
}
