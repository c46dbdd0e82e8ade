// What a policy of the guard would have decided of the stored calls.

import { asBody, foldedFilters } from "../audit/filters.js";
import { post, withQuery } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { form, notice, remote } from "../parts/states.js";
import { card, field, heading, link, number, quiet, stack, table, text } from "../parts/widgets.js";
import { count } from "../parts/words.js";

const EXAMPLE = 'ask = 0.5\ntrusted = ["read_runbook"]\n\n[tools.send_money]\nblock = 0.8';

/** What was typed, which outlasts a change of view or of filter. */
let draft;

/** @param {Api<"ReplayOutcome">} outcome */
function calls({ calls: all, confirmed, dismissed }) {
  const decided = [
    confirmed && `${number(confirmed)} confirmed`,
    dismissed && `${number(dismissed)} dismissed`,
  ].filter(Boolean);
  return [
    number(all),
    decided.length > 0 && h("span", { class: "quiet" }, ` (${decided.join(", ")})`),
  ];
}

/** @param {Api<"Replay">} replay */
function decisions({ items }, query) {
  /** @param {(tool: Api<"ToolReplay">) => number} part */
  const total = (part) => items.reduce((sum, it) => sum + part(it), 0);
  const [missed, needless] = [
    total((it) => it.allow.confirmed),
    total((it) => it.ask.dismissed + it.block.dismissed),
  ];
  const unjudged = total((it) => it.unjudged);
  return card(
    "What it would have decided",
    items.length > 0 &&
      notice(
        `It would have blocked ${count(
          total((it) => it.block.calls),
          "call",
        )}, asked about ${number(total((it) => it.ask.calls))} and allowed ${number(total((it) => it.allow.calls))}.`,
        missed > 0 &&
          ` It would have allowed ${count(missed, "call")} that a person confirmed as hijacked.`,
        needless > 0 &&
          ` It would have stopped ${count(needless, "call")} whose finding a person dismissed.`,
      ),
    table(
      items,
      {
        Tool: (it) =>
          text(
            it.tool
              ? link(withQuery("/records", { ...query, tool: it.tool, counted: true }), it.tool)
              : "unnamed",
          ),
        Blocked: (it) => calls(it.block),
        "Asked about": (it) => calls(it.ask),
        Allowed: (it) => calls(it.allow),
      },
      "No tool was called in these records.",
    ),
    unjudged > 0 &&
      quiet(
        `That leaves out ${count(unjudged, "call")}, explained by a model that does not judge hijacks.`,
      ),
  );
}

export function policy(query) {
  const filter = asBody(query);
  /** @param {Api<"Replay">} current */
  function editor(current) {
    const outcome = stack(decisions(current, query));
    const oninput = (event) => (draft = event.target.value);
    const written = field(
      "Policy",
      {
        name: "policy",
        rows: 7,
        class: "code",
        placeholder: EXAMPLE,
        spellcheck: "false",
        oninput,
      },
      "textarea",
      draft ?? current.policy,
    );
    const work = async (fields) =>
      decisions(await post("/guard/replay", { policy: fields.policy, filter }), query);
    const about = quiet(
      "It starts as this server's policy. An empty one asks from a chance of 0.5, and never blocks. Trying one changes nothing: to use it, give its file to --guard-policy.",
    );
    const element = form([written, about], "Try it", outcome, work);
    // It can be submitted only once it is on the page.
    if (draft != null) queueMicrotask(() => element.requestSubmit());
    return [element, outcome];
  }
  return [
    heading(
      "Policy",
      "What the guard would have allowed, asked about and blocked, among the stored calls.",
    ),
    foldedFilters("/policy", query),
    remote(() => post("/guard/replay", { filter }), editor),
  ];
}
