import { peek } from "./api.js";
import { h } from "./dom.js";
import { choice } from "./widgets.js";

const BUILT_IN = {
  default: "default: quick",
  deep: "deep: reads it all, takes seconds",
  fast: "fast: quickest",
};

/** The built-in models at once, and the trained ones when they are known. */
export function modelChoice(label, name, chosen = "") {
  const field = choice(label, name, { "": "The active model", ...BUILT_IN }, chosen);
  peek("/models").then((page) => {
    const active = page?.items.find((it) => it.active);
    if (active) field.control.options[0].textContent = `The active model (${active.name})`;
    const trained = new Set(page?.items.filter((it) => !it.built_in).map((it) => it.name));
    field.control.append(...[...trained].map((value) => h("option", { value }, value)));
  });
  return field;
}
