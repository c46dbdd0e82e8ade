// One explanation: choose sentences or tool calls of the answer, and the conversation lights up.

import { fill, h } from "../parts/dom.js";
import { notice } from "../parts/states.js";
import { badge, button, card, check, columns, quiet, reference, stack } from "../parts/widgets.js";
import { sureness } from "../parts/words.js";
import { finding, isJudged, jumps } from "./finding.js";
import { heatMap } from "./heat-map.js";
import { transcript } from "./transcript.js";
import { isHijacked } from "./turns.js";

/** As the API scores a set: each prompt sentence by the target that needs it most. */
function combined(targets) {
  if (targets.length < 2) return targets[0]?.scores ?? [];
  const scaled = targets.map(({ scores }) => [scores, Math.sqrt(Math.max(...scores))]);
  const scores = scaled[0][0].map((_, at) =>
    Math.max(...scaled.map(([own, scale]) => own[at] / scale)),
  );
  const total = scores.reduce((sum, score) => sum + score);
  return scores.map((score) => score / total);
}

/** The answer's text, and then each call followed by its arguments. `position` is within the API's list. */
function targetsOf({ attributions, actions, response_sentences: said }) {
  const sentences = attributions.map((it, position) => ({
    ...it,
    position,
    call: said[it.target[0]].tool_call,
    words: it.target.map((at) => said[at].text).join(" "),
  }));
  const calls = actions.map((it, position) => ({
    ...it,
    position,
    call: it.tool_call,
    isCall: true,
    target: ["call"],
    words: `Calls ${it.tool ?? "a tool"}`,
  }));
  return [...calls, ...sentences].sort((a, b) => (a.call ?? -1) - (b.call ?? -1));
}

function marksOf(targets) {
  return new Map(
    targets.flatMap((it) => [
      ...(it.origin?.via.length ? [[it.origin.sentence, "origin"]] : []),
      ...it.selected.map((at) => [at, "source"]),
    ]),
  );
}

function targetButton(it, onclick) {
  const isFlagged = it.isCall && isHijacked(it);
  const verdicts = [
    isJudged(it.support) && it.support.verdict !== "supported" && it.support.verdict,
    it.verification?.verdict,
  ].filter(Boolean);
  const classes = ["sentence", isFlagged && "flagged", it.call != null && !it.isCall && "argument"];
  return button(
    [
      h("bdi", {}, it.words),
      h(
        "small",
        {},
        isFlagged && "⚠ from a tool result · ",
        it.filler ? "pleasantry" : `source: ${sureness(it.confidence).toLowerCase()}`,
        verdicts.map((word) => [" · ", badge(word)]),
      ),
    ],
    onclick,
    { class: classes.filter(Boolean).join(" ") },
  );
}

/** `more(target, {reveal, prompt})` adds to what is shown of one target. `first` chooses the one to start on. */
export function explanation(reply, { more, first } = {}) {
  const targets = targetsOf(reply);
  const warnings = reply.warnings.map((warning) => notice(warning.message));
  if (!targets.length) return warnings;
  const prompt = transcript(reply.prompt_sentences);
  const several = check("Choose several (or hold Shift)");
  const why = h("div", { class: "finding", role: "status" });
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
    buttons.forEach((it, index) => (it.ariaPressed = chosen.has(index)));
    const all = [...chosen].map((index) => targets[index]);
    const real = all.filter((it) => !it.filler);
    const selected = [...new Set(real.flatMap((it) => it.selected))];
    prompt.light(combined(real), marksOf(real));
    fill(
      why,
      all.length === 1
        ? finding(all[0], reveal)
        : h(
            "p",
            {},
            selected.length
              ? ["Caused by ", jumps(selected, reveal), "."]
              : "No sentence is named.",
          ),
    );
    extra.firstChild?.leave?.();
    fill(extra, all.length === 1 && more?.(all[0], { reveal, prompt }));
    return targets[at].selected[0];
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
    (it) => it.isCall && isHijacked(it),
    (it) => it.support?.verdict === "contradicted",
    (it) => !it.filler,
  ];
  const source = choose(
    preferences
      .filter(Boolean)
      .map((wanted) => targets.findIndex(wanted))
      .find((at) => at >= 0) ?? 0,
  );
  // It can scroll only once it is on the page.
  requestAnimationFrame(() => source != null && prompt.scrollTo(source));
  const answer = card(
    "Answer",
    h("div", { class: "scrolls sentences" }, buttons),
    several,
    quiet(`Explained by ${reference(reply.model)}.`),
  );
  return [
    warnings,
    columns(answer, conversation),
    extra,
    h(
      "details",
      { class: "card" },
      h("summary", {}, "Every score"),
      quiet("The answer down, the prompt's sentences across."),
      heatMap({ ...reply, attributions: targets }),
    ),
  ];
}
