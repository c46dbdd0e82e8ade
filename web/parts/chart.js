// A line chart. Series differ in dash as well as colour, and every point has its value as a title.

import { h, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [520, 210, 48, 490, 10, 184];
const brief = (value) => Number(value.toPrecision(3)).toLocaleString("en");

function scale(low, high, from, to) {
  return (value) => from + (high > low ? (value - low) / (high - low) : 0.5) * (to - from);
}

/** Round numbers that span `values` and 0. */
function ticks(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(1e-3, ...values)];
  const unit = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = unit * ([1, 2, 5].find((times) => times * unit >= (high - low) / 4) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

/** `lines` is a list of `{label, points: [[x, y]]}`. A null `y` is passed over, or with `gaps` breaks the line. */
export function chart(title, lines, { showX = brief, showY = brief, gaps = false } = {}) {
  lines = lines.map((line) => ({
    ...line,
    all: line.points,
    points: line.points.filter(([, y]) => y != null),
  }));
  const [xs, ys] = [0, 1].map((side) =>
    lines.flatMap((line) => line.points.map((point) => point[side])),
  );
  if (!xs.length) return h("p", { class: "state" }, "Nothing to plot yet.");
  const [ends, levels] = [[Math.min(...xs), Math.max(...xs)], ticks(ys)];
  const [x, y] = [scale(...ends, LEFT, RIGHT), scale(levels[0], levels.at(-1), BOTTOM, TOP)];
  const grid = levels.map((level) => [
    svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(level), y2: y(level) }),
    svg("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, showY(level)),
  ]);
  const axis = [...new Set(ends)].map((end) =>
    svg("text", { x: x(end), y: HEIGHT - 6, "text-anchor": "middle" }, showX(end)),
  );
  const path = (all) =>
    all
      .map(([left, up], at) =>
        up == null ? "" : `${all[at - 1]?.[1] == null ? "M" : "L"}${x(left)},${y(up)}`,
      )
      .join("");
  const marks = lines.map(({ label, points, all }, at) =>
    svg(
      "g",
      { class: `series-${at % 4}` },
      svg("path", { d: path(gaps ? all : points) }),
      points.map((point) =>
        svg(
          "circle",
          { cx: x(point[0]), cy: y(point[1]), r: points.length > 40 ? 1.5 : 3 },
          svg("title", {}, `${label}, ${showX(point[0])}: ${showY(point[1])}`),
        ),
      ),
    ),
  );
  const legend = lines.map(({ label }, at) =>
    h(
      "span",
      {},
      svg(
        "svg",
        { class: `series-${at % 4}`, width: 30, height: 10 },
        svg("path", { d: "M0,5H24" }),
      ),
      label,
    ),
  );
  return h(
    "figure",
    {},
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
      grid,
      axis,
      marks,
    ),
    h("figcaption", {}, legend),
  );
}
