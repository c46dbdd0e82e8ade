// A card for one aggregate.

import { get } from "../parts/api.js";
import { remote } from "../parts/states.js";
import { button, card, row } from "../parts/widgets.js";
import { exports } from "./filters.js";

const [FIRST_ROWS, MOST_ROWS] = [12, 500];

/** It reloads when its `control` changes. A list that `isPaged` can be lengthened. */
export function aggregate(title, name, query, show, { control, isPaged } = {}) {
  const path = `/aggregates/${name}`;
  let limit = isPaged && FIRST_ROWS;
  const more = () => {
    limit = Math.min(limit * 4, MOST_ROWS);
    body.reload();
  };
  const load = async () => {
    const asked = {
      ...query,
      limit,
      ...(control && { [control.control.name]: control.control.value }),
    };
    return [await get(path, asked), asked];
  };
  const body = remote(load, ([data, asked]) => [
    show(data),
    isPaged &&
      limit < MOST_ROWS &&
      ("next" in data ? data.next : data.items.length === limit) &&
      row(button("Show more", more)),
    data.items.length > 0 && exports(path, { ...asked, limit: isPaged && MOST_ROWS }),
  ]);
  control?.addEventListener("change", body.reload);
  return card(title, control && row(control), body);
}
