// An evaluation's report, which describes its own tables.

import { chart } from "../parts/chart.js";
import { h } from "../parts/dom.js";
import { card, quiet, table } from "../parts/widgets.js";

const fixed = (value) => value.toFixed(Math.abs(value) < 10 ? 3 : 1);
const cell = (it) =>
  it
    ? [fixed(it.value), h("span", { class: "interval" }, `[${fixed(it.low)}, ${fixed(it.high)}]`)]
    : "–";

function section({ title, note, counts, columns, rows, plot }) {
  const cells = Object.fromEntries(
    columns.map((name, at) => [`${name} `, (row) => cell(row.cells[at])]),
  );
  return card(
    title,
    quiet(
      note,
      Object.entries(counts).map(([name, count]) => ` · ${name}: ${count}`),
    ),
    table(rows, { "": (row) => row.label, ...cells }, "Nothing could be measured."),
    plot.kind === "lines" && [quiet(`${plot.y} against ${plot.x}`), chart(title, plot.lines)],
  );
}

export const report = ({ title, note, sections }) => [
  quiet(`${title}. ${note}`),
  sections.map(section),
];
