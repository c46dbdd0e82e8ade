// The findings that a person is going through. A decision takes effect here at once, and is sent in its turn.

import { get, patch } from "../parts/api.js";

/** The next page is fetched when only so many findings are left after the current one. */
const FEW_LEFT = 5;

/**
 * @param {Api<"Page_Finding">} page
 * @param {string} [first] The id of the finding to start on.
 */
export function queue({ items, next }, query, first) {
  /** @type {{finding: Api<"Finding">, was: Api<"Decided">}[]} */
  const decisions = [];
  let sending = Promise.resolve();
  let fetching;

  const own = {
    items,
    /** At `items.length`, none is left. */
    at: Math.max(
      0,
      items.findIndex((it) => it.id === first),
    ),
    hasMore: () => Boolean(next),
    canUndo: () => decisions.length > 0,
    /** Called after every change, with the error if one failed. @type {(error?: unknown) => void} */
    onchange: () => {},
    moveTo,
    decide,
    undo,
  };

  async function fetchMore() {
    const page = await get("/findings", { ...query, cursor: next });
    next = page.next;
    items.push(...page.items.filter((it) => !items.some(({ id }) => id === it.id)));
  }

  function moveTo(at) {
    own.at = Math.max(0, Math.min(at, items.length));
    own.onchange();
    if (!next || own.at + FEW_LEFT < items.length) return;
    fetching ??= fetchMore()
      .then(() => own.onchange(), own.onchange)
      .finally(() => (fetching = undefined));
  }

  /**
   * If the server refuses it, the finding is put back as it was, and shown.
   * @param {Api<"Finding">} finding
   * @param {Api<"Decided">} decided
   */
  function change(finding, decided) {
    const was = { state: finding.state, note: finding.note ?? "" };
    Object.assign(finding, decided);
    sending = sending.then(async () => {
      try {
        await patch(`/findings/${finding.id}`, decided);
      } catch (error) {
        Object.assign(finding, was);
        own.at = items.indexOf(finding);
        own.onchange(error);
      }
    });
    return was;
  }

  /**
   * Goes on to the next finding that is still open, and at the end to one that was passed over.
   * @param {Api<"Decided">} decided
   */
  function decide(decided) {
    const finding = items[own.at];
    decisions.push({ finding, was: change(finding, decided) });
    const isLeft = (it) => it !== finding && it.state === (query.state || "open");
    const later = items.findIndex((it, at) => at > own.at && isLeft(it));
    const left = later < 0 && !next ? items.findIndex(isLeft) : later;
    moveTo(left < 0 ? items.length : left);
  }

  function undo() {
    const last = decisions.pop();
    if (!last) return;
    change(last.finding, last.was);
    moveTo(items.indexOf(last.finding));
  }

  return own;
}
