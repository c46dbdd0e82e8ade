// Loading, failure and actions under way.

import { fill, h } from "./dom.js";
import { row, stack } from "./widgets.js";

const POLL_MILLISECONDS = 2000;

export const notice = (...children) => h("p", { class: "notice", role: "status" }, children);
const failure = (error, ...more) => h("p", { class: "notice", role: "alert" }, error.message, more);

/**
 * A box that shows `show(await load())`, and has a `reload` method. While `live(data)` holds it
 * polls, and redraws on a change unless that would take the keyboard's place away.
 */
export function remote(load, show, live = () => false) {
  const box = stack(h("p", { class: "state", role: "status" }, "Loading…"));
  let shown, timer;
  box.reload = async (polling) => {
    clearTimeout(timer);
    try {
      const data = await load();
      const busy = polling && live(data) && box.contains(document.activeElement);
      if (JSON.stringify(data) !== shown && !busy) {
        fill(box, show(data));
        shown = JSON.stringify(data);
      }
      if (live(data)) timer = setTimeout(() => box.isConnected && box.reload(true), POLL_MILLISECONDS);
    } catch (error) {
      shown = undefined;
      fill(box, failure(error, h("button", { type: "button", onclick: () => box.reload() }, "Retry")));
    }
  };
  box.reload();
  return box;
}

async function attempt(control, outcome, work) {
  const focused = document.activeElement === control;
  control.disabled = true;
  fill(outcome, notice("Working…"));
  try {
    fill(outcome, await work());
  } catch (error) {
    fill(outcome, failure(error));
  }
  control.disabled = false;
  if (focused && document.activeElement === document.body) control.focus();
}

/** A button. What `work` returns, or its error, is shown in `outcome`. */
export const action = (label, outcome, work) =>
  h("button", { type: "button", onclick: (event) => attempt(event.currentTarget, outcome, work) }, label);

/** A form whose `work` gets its fields by name. */
export function form(children, label, outcome, work, ...more) {
  const submit = h("button", { type: "submit" }, label);
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit, outcome, () => work(Object.fromEntries(new FormData(event.target))));
  };
  return h("form", { class: "card", onsubmit }, children, row(submit, more));
}
