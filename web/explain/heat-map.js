import { h } from "../parts/dom.js";
import { quiet, scrolls } from "../parts/widgets.js";
import { estimate } from "../parts/words.js";
import { highest } from "./sources.js";

/** A larger matrix is drawn as a picture, which has no cost for each cell. */
const MOST_CELLS = 3000;

/**
 * @param {Target[]} targets
 * @param {Api<"SentenceSpan">[]} prompt
 */
export function heatMap(targets, prompt) {
  if (targets.length * prompt.length > MOST_CELLS) return picture(targets, prompt);
  const top = prompt.map(({ index, text }) => h("th", { scope: "col", title: text }, index));
  const rows = targets.map(({ isCall, target, scores, filler }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, isCall ? "call" : target.join(", ")),
      scores?.map((score) =>
        h("td", { class: "warm", "--score": filler ? 0 : score }, filler ? "–" : estimate(score)),
      ),
    ),
  );
  return scrolls("Heat map", h("table", { class: "heat-map" }, h("tr", {}, h("td"), top), rows));
}

function picture(targets, prompt) {
  const [width, height] = [Math.min(prompt.length, 256), targets.length];
  const canvas = h("canvas", { width, height, role: "img", "aria-label": "Heat map" });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.fillStyle = "#d98a00";
  targets.forEach(({ scores, filler }, y) => {
    const top = highest(scores);
    scores.forEach((score, at) => {
      context.globalAlpha = score / top;
      if (!filler && score > top / 100)
        context.fillRect(Math.floor((at * width) / prompt.length), y, 1, 1);
    });
  });
  return [
    canvas,
    quiet(
      "Each row is shaded against its top score. Choose an answer sentence to read its scores as numbers.",
    ),
  ];
}
