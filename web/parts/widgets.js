// The parts that every view is made of.

import { h } from "./dom.js";

export const number = (value) => value?.toLocaleString("en") ?? "–";
export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);
export const time = (at) =>
  at ? new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "–";
/** @param {Api<"ModelVersion">} model */
export const reference = (model) => `${model.name}@${model.version}`;

export const quiet = (...children) => h("p", { class: "quiet" }, children);
export const row = (...children) => h("div", { class: "row" }, children);
export const stack = (...children) => h("div", { class: "stack" }, children);
export const columns = (...children) => h("div", { class: "columns" }, children);
export const link = (path, ...children) => h("a", { href: `#${path}` }, children);
export const badge = (word) => h("span", { class: `badge ${word}` }, word);
export const text = (...children) => h("bdi", { class: "text" }, children);
export const bar = (share, label = percent(share)) => [
  h("span", { class: "bar", "--score": share }),
  label,
];
export const scrolls = (label, child) =>
  h("div", { class: "scrolls", tabindex: 0, role: "group", "aria-label": label }, child);

export const heading = (title, about, ...actions) =>
  h("div", { class: "row spread" }, h("div", {}, h("h1", {}, title), quiet(about)), row(actions));

export const card = (title, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), children);

/** @typedef {HTMLLabelElement & {control: HTMLInputElement & HTMLSelectElement}} Field */

/** @param {"input" | "select" | "textarea"} tag */
export const field = (label, attributes, tag = "input", ...children) =>
  /** @type {Field} */ (
    h("label", {}, label, h(tag, { "aria-label": label, ...attributes }, children))
  );

export const choice = (label, name, options, chosen) =>
  field(
    label,
    { name },
    "select",
    Object.entries(options).map(([value, words]) =>
      h("option", { value, selected: value === chosen }, words),
    ),
  );

/** Whether each box is ticked, by its label, so that a tick outlasts a change of view. */
const ticks = new Map();

export function check(label, name) {
  const onchange = (event) => ticks.set(label, event.target.checked);
  const box = h("input", {
    type: "checkbox",
    name,
    "aria-label": label,
    checked: ticks.get(label),
    onchange,
  });
  return /** @type {Field} */ (h("label", { class: "check" }, box, label));
}

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const facts = (pairs) =>
  h(
    "dl",
    {},
    Object.entries(pairs).map(
      ([name, value]) => value != null && h("div", {}, h("dt", {}, name), h("dd", {}, value)),
    ),
  );

/** What it holds is drawn only when it is first opened. */
export function folded(label, draw, attributes) {
  const element = h("details", attributes, h("summary", {}, label));
  element.addEventListener("toggle", () => element.append(stack(draw())), { once: true });
  return element;
}

export const json = (label, value) =>
  folded(label, () => h("pre", {}, JSON.stringify(value, null, 2)));

/**
 * `cells` maps each heading to what it shows of an item. `none` stands in for an empty table.
 * @template Item
 * @param {Item[]} items
 * @param {Record<string, (item: Item) => unknown>} cells
 * @param {unknown} [none]
 */
export function table(items, cells, none) {
  if (!items.length) return h("p", { class: "state" }, none);
  const headings = Object.keys(cells).map((name) => h("th", { scope: "col" }, name));
  const rows = items.map((item) =>
    h(
      "tr",
      {},
      Object.entries(cells).map(([name, cell]) =>
        h("td", { "data-heading": name }, h("div", {}, cell(item))),
      ),
    ),
  );
  return scrolls(
    "Table",
    h("table", { class: "list" }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows)),
  );
}
