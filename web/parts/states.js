// Loading, failure and actions under way.

import { fill, h } from "./dom.js";
import { row, stack } from "./widgets.js";
import { relabelled } from "./words.js";

const POLL_MILLISECONDS = 2000;
const CONTROLS = "a, button, summary, [tabindex]";

export const notice = (...children) => h("p", { class: "notice", role: "status" }, children);
export const failure = (error, ...more) =>
  h("p", { class: "notice", role: "alert" }, relabelled(error.message), more);

/** Redraws a box, and leaves the keyboard on the control that it was on. */
export function redraw(box, children) {
  const identity = (it) => `${it.tagName} ${it.href ?? it.ariaLabel ?? it.textContent}`;
  const focused = box.contains(document.activeElement) && identity(document.activeElement);
  fill(box, children);
  if (focused)
    [...box.querySelectorAll(CONTROLS)]
      .find((it) => identity(it) === focused)
      ?.focus({ preventScroll: true });
}

/**
 * A box that shows `show(await load())`, and has a `reload` method. While `live(data)` holds it polls.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => unknown} show
 * @param {(data: Data) => boolean} live
 */
export function remote(load, show, live = () => false) {
  const box = stack(h("p", { class: "state", role: "status" }, "Loading…"));
  let shown, timer, latest, isLive;
  async function reload() {
    clearTimeout(timer);
    const own = (latest = load());
    try {
      const data = await own;
      if (own !== latest) return;
      const json = JSON.stringify(data);
      if (json !== shown) redraw(box, show(data));
      shown = json;
      isLive = live(data);
    } catch (error) {
      if (own !== latest) return;
      shown = undefined;
      redraw(box, failure(error, h("button", { type: "button", onclick: reload }, "Retry")));
    }
    if (isLive) timer = setTimeout(() => box.isConnected && reload(), POLL_MILLISECONDS);
  }
  reload();
  return Object.assign(box, { reload });
}

/** Of several attempts that share an `outcome`, only the newest is shown. It is scrolled into view. */
export async function attempt(control, outcome, work) {
  const focused = document.activeElement === control;
  const own = (outcome.attempt = Symbol());
  control.disabled = true;
  fill(outcome, notice("Working…"));
  const shown = await Promise.resolve().then(work).catch(failure);
  if (own === outcome.attempt) {
    fill(outcome, shown);
    outcome.scrollIntoView({ block: "nearest" });
  }
  control.disabled = false;
  if (!focused || document.activeElement !== document.body) return;
  // The work may have removed its own button.
  if (!control.isConnected) outcome.tabIndex = -1;
  (control.isConnected ? control : outcome).focus({ preventScroll: true });
}

/** A quick reply can come between the two clicks of a double click. */
export const isSecondClick = (event) => event.detail > 1;

/** A button. What `work` returns, or its error, is shown in `outcome`. */
export const action = (label, outcome, work) =>
  h(
    "button",
    {
      type: "button",
      onclick: (event) => isSecondClick(event) || attempt(event.currentTarget, outcome, work),
    },
    label,
  );

/** A form whose `work` gets its fields by name. */
export function form(children, label, outcome, work, ...more) {
  const submit = h(
    "button",
    { type: "submit", onclick: (event) => isSecondClick(event) && event.preventDefault() },
    label,
  );
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit, outcome, () => work(Object.fromEntries(new FormData(event.target))));
  };
  return h("form", { class: "card", onsubmit }, children, row(submit, more));
}
