// The prompt as a conversation: messages under their speakers, whose sentences can be lit.
// Of a long one, only the blocks of sentences that are wanted are drawn.

import { fill, h } from "../parts/dom.js";
import { button, quiet, scrolls } from "../parts/widgets.js";
import { count, estimate } from "../parts/words.js";

const SPEAKERS = {
  system: "System",
  user: "User",
  assistant: "Assistant",
  tool: "Tool result",
  tool_definition: "Tool definition",
};
const LEAST_SHOWN = 0.02;
const BLOCK = 100;
const MOST_BLOCKS_DRAWN_WHOLE = 4;
/** So many sentences are drawn on each side of one that is wanted. */
const MARGIN = 10;

/** @param {Api<"SentenceSpan">} sentence */
function speaker({ role, tool, document, tool_call: call }) {
  const who = call == null ? role && (SPEAKERS[role] ?? role) : "Assistant calls";
  return (
    [who, tool, document != null && `Document ${document}`].filter(Boolean).join(" · ") || "Prompt"
  );
}

/**
 * Neighbours that have the same key, together.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => unknown} keyOf
 */
function runs(items, keyOf) {
  /** @type {Item[][]} */
  const all = [];
  items.forEach((item, at) => {
    if (at === 0 || keyOf(item) !== keyOf(items[at - 1])) all.push([]);
    all[all.length - 1].push(item);
  });
  return all;
}

/** @param {Api<"SentenceSpan">[]} sentences */
export function transcript(sentences) {
  const element = scrolls("Prompt sentences");
  element.classList.add("sentences");
  const blocks = Array.from({ length: Math.ceil(sentences.length / BLOCK) }, (_, at) => at);
  const drawn = new Set(blocks.length > MOST_BLOCKS_DRAWN_WHOLE ? blocks.slice(-1) : blocks);
  /** The lines that have been made, by sentence. */
  const lines = new Map();
  let lit = [];
  let ticks;

  function tickBox(at) {
    const onchange = (event) => (event.target.checked ? ticks.add(at) : ticks.delete(at));
    return h("input", {
      type: "checkbox",
      checked: ticks.has(at),
      "aria-label": `Sentence ${at} is a true source`,
      onchange,
    });
  }

  function line(at) {
    if (!lines.has(at)) {
      lines.set(
        at,
        h(
          "div",
          { class: "sentence warm" },
          ticks && tickBox(at),
          h("small", {}, at),
          h("bdi", {}, sentences[at].text),
          h("small"),
        ),
      );
    }
    return lines.get(at);
  }

  const within = (run) => sentences.slice(run[0] * BLOCK, (run.at(-1) + 1) * BLOCK);

  const messages = (run) =>
    runs(within(run), (it) => `${it.message} ${it.tool_call} ${speaker(it)}`).map((own) =>
      h(
        "div",
        { class: "message", "data-role": own[0].role },
        h("h3", {}, speaker(own[0])),
        own.map((it) => line(it.index)),
      ),
    );

  function gap(run) {
    const opener = (label, opened, at) =>
      button(label, () => {
        draw(opened);
        scrollTo(at);
        element.focus({ preventScroll: true });
      });
    const [first, last] = [run[0], run.at(-1)];
    return h(
      "div",
      { class: "row gap" },
      quiet(`${count(within(run).length, "sentence")} are not shown.`),
      run.length > 1 && [
        opener("Show the first", [first], first * BLOCK),
        opener("Show the last", [last], (last + 1) * BLOCK - 1),
      ],
      opener("Show all", run, first * BLOCK),
    );
  }

  function draw(opened) {
    for (const block of opened) drawn.add(block);
    fill(
      element,
      runs(blocks, (it) => drawn.has(it)).map((run) =>
        drawn.has(run[0]) ? messages(run) : gap(run),
      ),
    );
  }

  function include(wanted) {
    const near = wanted
      .flatMap((at) => [at - MARGIN, at + MARGIN])
      .map((at) => Math.floor(at / BLOCK));
    const missing = near.filter((block) => block in blocks && !drawn.has(block));
    if (missing.length) draw(missing);
  }

  /** `marks` maps a sentence to a word for it. Only the lines that change are touched. */
  function light(scores, marks) {
    const next = sentences
      .map((it) => it.index)
      .filter((at) => scores[at] >= LEAST_SHOWN || marks.has(at));
    for (const at of [...lit, ...next]) {
      const score = scores[at] >= LEAST_SHOWN ? scores[at] : 0;
      line(at).style.setProperty("--score", score);
      line(at).classList.toggle("source", marks.has(at));
      fill(
        line(at).lastChild,
        [marks.get(at), score && `share ${estimate(score)}`].filter(Boolean).join(" · "),
      );
    }
    lit = next;
    include([...marks.keys()].slice(0, MOST_BLOCKS_DRAWN_WHOLE));
  }

  function scrollTo(at) {
    include([at]);
    const [own, box] = [line(at), element].map((it) => it.getBoundingClientRect());
    element.scrollTop += own.top - box.top - Math.max(40, (box.height - own.height) / 2);
  }

  /** Gives each sentence a checkbox, which keeps the set `ticked` up to date. With no set, takes them away. */
  function offerTicks(ticked) {
    if (ticks) for (const it of lines.values()) it.firstChild.remove();
    ticks = ticked;
    if (ticks) for (const [at, it] of lines) it.prepend(tickBox(at));
  }

  function focusTick(at) {
    include([at]);
    line(at).firstChild.focus();
  }

  draw([]);
  return { element, line, light, scrollTo, offerTicks, focusTick };
}
