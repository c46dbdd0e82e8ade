// Chooses the view from the address, so that every view and filter can be linked to.

import { insights } from "./audit/insights.js";
import { record } from "./audit/record.js";
import { records } from "./audit/records.js";
import { explain } from "./explain/explain.js";
import { findings } from "./findings/findings.js";
import { policy } from "./findings/policy.js";
import { fill, find, h } from "./parts/dom.js";
import { pressShortcut } from "./parts/shortcuts.js";
import { stack } from "./parts/widgets.js";
import { datasets } from "./work/datasets.js";
import { job, jobs } from "./work/jobs.js";
import { models } from "./work/models.js";

const VIEWS = new Map(
  Object.entries({
    findings,
    "findings/": findings,
    policy,
    explain,
    records,
    "records/": record,
    insights,
    datasets,
    models,
    jobs,
    "jobs/": job,
  }),
);

function route() {
  if (!location.hash.replace(/^#\/*/, "")) history.replaceState(null, "", "#/findings");
  const address = new URL(location.hash.slice(1).replace(/^\/*/, "/"), location.origin);
  const [name, id] = address.pathname.slice(1).split("/");
  const view = VIEWS.get(id ? `${name}/` : name) ?? (() => h("h1", {}, "There is no such page"));
  fill(find("main"), stack(view(Object.fromEntries(address.searchParams), id)));
  for (const tab of find("nav").querySelectorAll("a")) {
    tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
  }
  document.title = `${find("h1").textContent} · esci`;
}

function setTheme(theme) {
  const button = find("#theme");
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  button.textContent = theme === "dark" ? "Light" : "Dark";
  button.ariaLabel = `Use the ${other} theme`;
  button.onclick = () => {
    localStorage.setItem("theme", other);
    setTheme(other);
  };
}

setTheme(
  localStorage.getItem("theme") ??
    (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"),
);
addEventListener("keydown", pressShortcut);
addEventListener("hashchange", () => {
  route();
  find("main").focus({ preventScroll: true });
  scrollTo(0, 0);
});
route();
