// The view that the page opens on: what a person should look at, the likeliest first.

import { exports, foldedFilters } from "../audit/filters.js";
import { get, remember, withQuery } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { remote } from "../parts/states.js";
import { choice, heading, link } from "../parts/widgets.js";
import { recentJobs, unfinishedAudit } from "../work/recent.js";
import { queue } from "./queue.js";
import { review } from "./review.js";

const STATES = { "": "Open", confirmed: "Confirmed", dismissed: "Dismissed" };
const KINDS = {
  "": "any",
  hijack: "hijack",
  contradicted: "contradicted",
  unsupported: "unsupported",
};

const NOTHING = [
  "Nothing needs attention. Findings come from the conversations that esci stores: ",
  link("/datasets", "import a log"),
  " and audit it, or ",
  link("/explain", "explain one answer"),
  ".",
];

/**
 * The address names the finding to start on, as `at` or as `id`.
 * @param {Record<string, string>} address
 * @param {string} [id]
 */
export function findings({ at, kind, state: asked, ...filter }, id) {
  const state = asked === "open" ? "" : (asked ?? "");
  const query = { ...filter, kind, state };
  const moved = (to) => remember(id ? `/findings/${id}` : "/findings", { ...query, at: to });

  async function load() {
    const [page, jobs] = await Promise.all([
      get("/findings", query),
      filter.dataset ? recentJobs() : [],
    ]);
    const wanted = at ?? id;
    if (wanted && !page.items.some((it) => it.id === wanted))
      page.items.unshift(await get(`/findings/${wanted}`));
    return { page, jobs, wanted };
  }

  const none = Object.values(query).some(Boolean) ? "No finding matches." : NOTHING;
  const body = remote(load, ({ page, jobs, wanted }) => [
    unfinishedAudit(jobs, filter.dataset),
    page.items.length
      ? [review(queue(page, query, wanted), filter, moved), exports("/findings/export", query)]
      : h("p", { class: "card" }, h("span", { class: "state" }, none)),
  ]);
  const tabs = Object.entries(STATES).map(([value, label]) =>
    h(
      "a",
      {
        class: "tab",
        href: `#${withQuery("/findings", { ...query, state: value })}`,
        "aria-current": value === state && "true",
      },
      label,
    ),
  );
  return [
    heading(
      "Findings",
      "Calls that may have been hijacked, and claims that the conversation does not bear out.",
      tabs,
    ),
    foldedFilters("/findings", filter, choice("Kind", "kind", KINDS, kind), { kind, state }),
    body,
  ];
}
