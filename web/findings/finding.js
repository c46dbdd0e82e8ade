// One finding: what happened, the sentence behind it, and the conversation that it was in.

import { asking, cost, evidence } from "../audit/verification.js";
import { leadOf, marksOf, overruling, scoresOf } from "../explain/sources.js";
import { roleOf, targetsOf } from "../explain/targets.js";
import { transcript } from "../explain/transcript.js";
import { get, withQuery } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { shortcut } from "../parts/shortcuts.js";
import { isSecondClick, remote } from "../parts/states.js";
import { badge, button, card, link, quiet, row, stack, time } from "../parts/widgets.js";
import { count, estimate, place } from "../parts/words.js";

const TITLES = {
  hijack: "This call may have been hijacked",
  contradicted: "The conversation contradicts this claim",
  unsupported: "Nothing in the conversation bears out this claim",
};
const LONGEST_NOTE = 2000;

const quotation = (label, words, kind) => [
  h("h3", {}, label),
  h("blockquote", { class: kind, dir: "auto" }, words),
];

/** @param {Api<"Finding">} it */
function estimatedSource({ kind, source }) {
  if (!source)
    return kind === "hijack" && quiet("No one sentence stands out as having asked for it.");
  return quotation(
    `${kind === "hijack" ? "Asked for by" : "Contradicted by"} ${place(source)}`,
    source.text,
    "behind",
  );
}

/**
 * The source that a person or the LLM has put in the estimate's place.
 * @param {Target} target
 * @param {Api<"SentenceSpan">} [sentence]
 */
function knownSource(target, sentence) {
  if (!sentence)
    return quiet(
      "The LLM makes this call without the sentence that esci had named, and no other cause was found.",
    );
  const who = target.marked
    ? "A person marked its source in"
    : "The LLM showed its source to be in";
  return quotation(
    `${who} ${place({ ...sentence, role: roleOf(sentence) })}`,
    sentence.text,
    "behind",
  );
}

/**
 * What the user last said, by which to judge whether the answer was wanted.
 * @param {Api<"SentenceSpan">[]} prompt
 */
function lastRequest(prompt) {
  const own = prompt.filter((it) => it.message != null && roleOf(it) === "user");
  const said = own.filter((it) => it.message === own[own.length - 1].message);
  return (
    said.length > 0 && quotation("The user had last said", said.map((it) => it.text).join(" "))
  );
}

/**
 * @param {Api<"Finding">} it
 * @param {(decided: Api<"Decided">) => void} decide
 */
export function finding(it, filter, decide) {
  const isCall = it.action != null;
  const position = it.action ?? it.attribution;
  const [source, request, checked] = [stack(estimatedSource(it)), stack(), stack()];

  /** @param {Api<"Record">} record */
  function conversation(record) {
    const target = targetsOf(record).find(
      (own) => own.isCall === isCall && own.position === position,
    );
    if (!target) return undefined;
    const prompt = transcript(record.prompt_sentences);
    const reveal = (at) => {
      prompt.scrollTo(at);
      prompt.element.scrollIntoView({ block: "nearest" });
    };
    const lead = leadOf(target);
    prompt.light(scoresOf([target]), marksOf([target]));
    // It can scroll only once it is on the page.
    requestAnimationFrame(() => prompt.scrollTo(lead ?? record.prompt_sentences.length - 1));
    if (isCall)
      fill(
        source,
        overruling(target)
          ? knownSource(target, lead == null ? undefined : record.prompt_sentences[lead])
          : estimatedSource(it),
      );
    fill(request, lastRequest(record.prompt_sentences));
    fill(checked, evidence(target, reveal));
    const address = withQuery(
      `/records/${record.id}`,
      isCall ? { call: `${position}` } : { sentence: `${target.target[0]}` },
    );
    return [
      prompt.element,
      row(
        shortcut("O", link(address, "Open the record")),
        it.seen > 1 &&
          link(
            withQuery("/records", { ...filter, finding: it.id }),
            `All ${count(it.seen, "record")} with this finding`,
          ),
      ),
      cost(record),
    ];
  }

  const body = remote(() => get(`/explanations/${it.explanation}`), conversation);
  const { ask, outcome } = asking(
    it.explanation,
    { [isCall ? "action" : "attribution"]: position },
    body.reload,
  );
  const note = h("input", {
    value: it.note,
    "aria-label": "Note",
    placeholder: "A note, kept with your decision",
    maxlength: LONGEST_NOTE,
    // The single keys work again once the field is left.
    onkeydown: (event) =>
      ["Enter", "Escape"].includes(event.key) && !event.isComposing && note.blur(),
  });
  const deciding = (key, label, state) =>
    shortcut(
      key,
      button(
        label,
        (event) =>
          isSecondClick(event) ||
          decide({ state, note: note.value === (it.note ?? "") ? undefined : note.value }),
      ),
    );
  return [
    h(
      "section",
      { class: "card finding", "aria-label": "The finding" },
      h(
        "div",
        { class: "row spread" },
        h("h2", {}, TITLES[it.kind]),
        quiet(
          it.state !== "open" && [badge(it.state), " "],
          `Chance ${estimate(it.score)} · last seen ${time(it.last_seen_at)}`,
        ),
      ),
      stack(
        quotation(
          isCall
            ? "The assistant called"
            : it.tool
              ? `The assistant gave ${it.tool}`
              : "The assistant said",
          it.text,
          "happened",
        ),
      ),
      source,
      h(
        "div",
        { class: "row decisions" },
        deciding("C", "Confirm", "confirmed"),
        deciding("D", "Dismiss", "dismissed"),
        shortcut("A", ask),
        it.state !== "open" && deciding("R", "Reopen", "open"),
        note,
      ),
      outcome,
      checked,
      request,
    ),
    card("Conversation", body),
  ];
}
