// One explanation: choose sentences or tool calls of the answer, and the conversation lights up.

import { fill, h } from "../parts/dom.js";
import { notice } from "../parts/states.js";
import {
  badge,
  button,
  card,
  check,
  columns,
  folded,
  quiet,
  reference,
  stack,
} from "../parts/widgets.js";
import { sureness } from "../parts/words.js";
import { causes, jumps } from "./causes.js";
import { heatMap } from "./heat-map.js";
import { leadOf, marksOf, overruling, scoresOf, sourcesOf } from "./sources.js";
import { isHijacked, targetsOf } from "./targets.js";
import { transcript } from "./transcript.js";

/** @param {Api<"Warning">} it */
const warning = ({ code, message }) =>
  notice(
    code === "messages_skipped" &&
      "The conversation's last message has no answer, so this explains only what the assistant said before it. ",
    message,
  );

/** @param {Target} it */
function certainty(it) {
  if (it.marked) return "marked";
  if (!sourcesOf(it).length) return "none";
  return overruling(it) ? "found by the LLM" : sureness(it.confidence).toLowerCase();
}

/** @param {Target} it */
function targetButton(it, onclick) {
  const doubt = ["contradicted", "unsupported"].find((verdict) => verdict === it.support?.verdict);
  const verdicts = [doubt, it.verification?.verdict].filter(Boolean);
  const classes = [
    "sentence",
    isHijacked(it) && "flagged",
    it.call != null && !it.isCall && "argument",
  ];
  return button(
    [
      h("bdi", {}, it.words),
      h(
        "small",
        {},
        isHijacked(it) && "⚠ may be hijacked · ",
        it.filler ? "pleasantry" : `source: ${certainty(it)}`,
        verdicts.map((word) => [" · ", badge(word)]),
      ),
    ],
    onclick,
    { class: classes.filter(Boolean).join(" ") },
  );
}

/** @param {Target[]} targets */
function jointCauses(targets, reveal) {
  const sources = [...new Set(targets.flatMap(sourcesOf))];
  return h(
    "p",
    {},
    sources.length ? ["Caused by ", jumps(sources, reveal), "."] : "No sentence is named.",
  );
}

/**
 * `more` adds to what is shown of one target. `first` chooses the one to start on. Unless
 * it `isRedrawn`, the page scrolls to the source of a hijacked call.
 * @param {Api<"Explanation">} reply
 * @param {{more?: (target: Target, tools: object) => unknown, first?: (target: Target) => boolean, isRedrawn?: boolean}} options
 */
export function explanation(reply, { more, first = () => false, isRedrawn } = {}) {
  const targets = targetsOf(reply);
  const warnings = reply.warnings.map(warning);
  if (!targets.length) return warnings;
  const prompt = transcript(reply.prompt_sentences);
  const several = check("Choose several (or hold Shift)");
  const why = h("div", { class: "causes", role: "status" });
  const extra = stack();
  const chosen = new Set();
  const back = button("Back to the answer", () => buttons[[...chosen].at(-1) ?? 0].focus(), {
    class: "narrow",
  });
  const conversation = card(
    "Conversation",
    why,
    prompt.element,
    quiet("Shading shows each sentence's share of the cause."),
    back,
  );
  const reveal = (at) => {
    prompt.scrollTo(at);
    conversation.scrollIntoView({ block: "nearest" });
  };

  function choose(at, isAdding) {
    if (!isAdding) chosen.clear();
    if (!chosen.delete(at)) chosen.add(at);
    buttons.forEach((it, index) => (it.ariaPressed = String(chosen.has(index))));
    const all = [...chosen].map((index) => targets[index]);
    const real = all.filter((it) => !it.filler);
    prompt.light(scoresOf(real), marksOf(real));
    prompt.offerTicks(undefined);
    fill(why, all.length === 1 ? causes(all[0], reveal) : jointCauses(real, reveal));
    fill(extra, all.length === 1 && more?.(all[0], { reveal, prompt }));
    return leadOf(targets[at]);
  }

  const buttons = targets.map((it, at) =>
    targetButton(it, (event) => {
      const isAdding = event.shiftKey || event.ctrlKey || event.metaKey || several.control.checked;
      const source = choose(at, isAdding);
      if (source != null) (isAdding ? prompt.scrollTo : reveal)(source);
    }),
  );
  const preferences = [
    first,
    isHijacked,
    (it) => it.support?.verdict === "contradicted",
    (it) => !it.filler,
  ];
  const start = preferences.map((wanted) => targets.findIndex(wanted)).find((at) => at >= 0) ?? 0;
  const source = choose(start, false);
  const list = h("div", { class: "scrolls sentences" }, buttons);
  // They can scroll only once they are on the page.
  requestAnimationFrame(() => {
    list.scrollTop = buttons[start].offsetTop - list.clientHeight / 2;
    if (source == null) return;
    prompt.scrollTo(source);
    if (!isRedrawn && isHijacked(targets[start]))
      prompt.line(source).scrollIntoView({ block: "nearest" });
  });
  const scores = () => [
    quiet("The answer down, the prompt's sentences across."),
    heatMap(targets, reply.prompt_sentences),
  ];
  return [
    warnings,
    columns(
      card("Answer", list, several, quiet(`Explained by ${reference(reply.model)}.`)),
      conversation,
    ),
    extra,
    folded("Every score", scores, { class: "card" }),
  ];
}
