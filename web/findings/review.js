// The list of findings beside the current one, and the keys that decide it.

import { fill, h } from "../parts/dom.js";
import { shortcut } from "../parts/shortcuts.js";
import { failure, isSecondClick, redraw } from "../parts/states.js";
import { badge, button, card, quiet, row, stack } from "../parts/widgets.js";
import { estimate } from "../parts/words.js";
import { finding } from "./finding.js";

/** @param {Api<"Finding">} it */
const entry = (it, isCurrent, onclick) =>
  button(
    [
      h("bdi", {}, it.text),
      h(
        "small",
        {},
        badge(it.kind),
        ` ${estimate(it.score)}`,
        it.seen > 1 && ` · seen ${it.seen} times`,
        it.state !== "open" && ` · ${it.state}`,
      ),
    ],
    onclick,
    {
      class: "entry",
      "data-state": it.state,
      "aria-pressed": String(isCurrent),
      tabindex: isCurrent ? 0 : -1,
    },
  );

/**
 * `moved` is told the id of each finding that is moved to.
 * @param {ReturnType<typeof import("./queue.js").queue>} queue
 */
export function review(queue, filter, moved) {
  const [current, trouble] = [stack(), stack()];
  const list = h("div", { class: "scrolls entries" });
  const tally = h("p", { class: "quiet", role: "status" });
  const keyed = (key, label, work) =>
    shortcut(
      key,
      button(label, (event) => isSecondClick(event) || work()),
    );
  const steps = {
    previous: keyed("K", "Previous", () => queue.moveTo(queue.at - 1)),
    next: keyed("J", "Next", () => queue.moveTo(queue.at + 1)),
    undo: keyed("U", "Undo", queue.undo),
  };
  let shown;

  function ending() {
    const open = queue.items.filter((it) => it.state === "open").length;
    const words = open ? "That was the last finding." : "Nothing here is left to decide.";
    return card("The end of the list", quiet(queue.hasMore() ? "Loading…" : words));
  }

  function draw() {
    const { items, at } = queue;
    const open = items.filter((it) => it.state === "open").length;
    fill(tally, `${open} of ${items.length}${queue.hasMore() ? " so far" : ""} open`);
    redraw(
      list,
      items.map((it, index) => entry(it, index === at, () => queue.moveTo(index))),
    );
    const chosen = list.children[at];
    if (chosen instanceof HTMLElement)
      list.scrollTop = chosen.offsetTop - (list.clientHeight - chosen.offsetHeight) / 2;
    steps.undo.ariaDisabled = String(!queue.canUndo());
    // What is being typed or read stays, unless the finding has changed.
    const wanted = items[at] ? `${items[at].id} ${items[at].state}` : `${open} ${queue.hasMore()}`;
    if (wanted !== shown)
      redraw(current, items[at] ? finding(items[at], filter, queue.decide) : ending());
    shown = wanted;
  }

  queue.onchange = (error) => {
    const earlier = shown;
    fill(trouble, error && failure(error));
    draw();
    moved(queue.items[queue.at]?.id);
    if (shown !== earlier)
      (error ? trouble : current).firstElementChild?.scrollIntoView({ block: "nearest" });
  };
  draw();
  const side = h("section", { class: "card", "aria-label": "The list" }, tally, list);
  return [trouble, h("div", { class: "review" }, row(Object.values(steps)), current, side)];
}
