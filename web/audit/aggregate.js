// A card for one aggregate.

import { get } from "../parts/api.js";
import { remote } from "../parts/states.js";
import { button, card, quiet, row } from "../parts/widgets.js";
import { exports } from "./filters.js";

const [FIRST_ROWS, MOST_ROWS] = [12, 500];

/**
 * It reloads when its `control` changes. A list that `isPaged` can be lengthened.
 * @template {"/aggregates/actions" | "/aggregates/influence" | "/aggregates/unsupported" | "/aggregates/unused" | "/aggregates/volume"} Path
 * @param {string} title
 * @param {Path} path
 * @param {object} query
 * @param {(data: ApiReply<Path>, asked: any) => unknown} show
 * @param {{control?: import("../parts/widgets.js").Field, isPaged?: boolean}} options
 */
export function aggregate(title, path, query, show, { control, isPaged } = {}) {
  let limit = FIRST_ROWS;
  const more = () => {
    limit = Math.min(limit * 4, MOST_ROWS);
    body.reload();
  };
  const load = async () => {
    const asked = { ...query, ...(control && { [control.control.name]: control.control.value }) };
    return { data: await get(path, { ...asked, limit: isPaged && limit }), asked };
  };
  const ending = (data, asked) => {
    const hasMore = "next" in data ? data.next : isPaged && data.items.length === limit;
    return [
      hasMore && limit < MOST_ROWS && row(button("Show more", more)),
      data.items.length > 0 && exports(path, asked),
      hasMore && limit === MOST_ROWS && quiet("An export has the rest too."),
    ];
  };
  const body = remote(load, ({ data, asked }) => [show(data, asked), ending(data, asked)]);
  control?.addEventListener("change", body.reload);
  return card(title, control && row(control), body);
}
