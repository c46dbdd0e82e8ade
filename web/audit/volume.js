// Records and confidence, day by day.

import { chart } from "../parts/chart.js";
import { card, columns, percent } from "../parts/widgets.js";

const DAY = 86_400_000;

/** The API leaves out days with no records. Those beside a busy day get `idle`, so that no line bridges them. */
function days(points, name, idle) {
  const values = new Map(points.map((it) => [Date.parse(it.start), it[name]]));
  const busy = [...values.keys()];
  const near = busy
    .flatMap((day) => [day - DAY, day, day + DAY])
    .filter((day) => day >= busy[0] && day <= busy.at(-1));
  return [...new Set(near)].sort((a, b) => a - b).map((day) => [day, values.get(day) ?? idle]);
}

/** @param {Api<"Page_VolumePoint">} page */
export function volume({ items }) {
  const series = [...Map.groupBy(items, (point) => point.model ?? "unnamed")];
  const lines = (name, idle) =>
    series.map(([label, points]) => ({ label, points: days(points, name, idle) }));
  const showX = (at) =>
    new Date(at).toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" });
  return columns(
    card("Records a day", chart("Records a day", lines("records", 0), { showX })),
    card(
      "Mean confidence",
      chart("Mean confidence", lines("confidence", null), { showX, showY: percent, gaps: true }),
    ),
  );
}
