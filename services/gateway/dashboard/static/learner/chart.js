// How mastery of one skill moved, answer by answer. It is plain SVG, so it prints and needs no library.

import { h } from "../view.js";
import { legend } from "../widgets.js";

const RESULTS = { right: "Right", part: "Part marks", wrong: "Wrong" };
const MOST_MARKS = 60;

export const resultOf = ({ score }) => (score === 1 ? "right" : score === 0 ? "wrong" : "part");

export function resultInWords(answer) {
  const word = RESULTS[resultOf(answer)];
  const share = resultOf(answer) === "part" ? ` (${Math.round(answer.score * 100)}%)` : "";
  return `${word}${share}${answer.retry ? ", a retry" : ""}`;
}

export const resultMark = (answer, style) =>
  h(`i.result.${resultOf(answer)}`, { "aria-hidden": true, class: { retry: answer.retry }, style });

const stretched = (width, ...shapes) =>
  h(
    "svg",
    { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": true },
    shapes,
  );

const along = (history, field) => history.map((each) => `${each.place},${100 - 100 * each[field]}`);
const line = (history) =>
  h("polyline.path", {
    points: [`0,${100 - 100 * history[0].before}`, ...along(history, "mastery")].join(" "),
  });

/** The line alone, small enough for a row of a table. */
export const sparkline = ({ history }) =>
  h("span.sparkline", history.length > 1 && stretched(history.length, line(history)));

/** The chance of each level now, on its side. */
function cloud(cells) {
  const most = Math.max(...cells);
  const edge = cells.map((cell, at) => `${cell / most},${100 - (100 * (at + 0.5)) / cells.length}`);
  return stretched(1, h("polygon.cloud", { points: ["0,100", ...edge, "0,0"].join(" ") }));
}

export function trajectory({ name, history, changes, mastery, lower, upper, posterior }) {
  if (!history.length) return null;
  const width = history.length + 0.5;
  const band = [...along(history, "upper"), ...along(history, "lower").reverse()];
  const span = ({ isGrowth, first, last }) =>
    h(`rect.${isGrowth ? "grew" : "fell"}`, {
      x: first - 0.5,
      width: last - first + 1,
      y: 0,
      height: 100,
    });
  const rule = (y) => h("line.rule", { x1: 0, x2: width, y1: y, y2: y });
  const marks = history.length > MOST_MARKS ? [] : history;
  const label = `${name}: now ${mastery}, likely ${lower} to ${upper}. The answers are listed below.`;
  return h(
    "div.trajectory",
    { role: "img", "aria-label": label, class: { dense: marks.length > 24 } },
    h("div.scale", h("span", "100"), h("span", "50"), h("span", "0")),
    stretched(
      width,
      changes.map(span),
      [0, 50, 100].map(rule),
      h("polygon.band", { points: band.join(" ") }),
      line(history),
    ),
    cloud(posterior),
    h(
      "div.results",
      marks.map((each) => resultMark(each, `left:${(100 * each.place) / width}%`)),
    ),
    h("span.now", "Now"),
  );
}

export const trajectoryLegend = () =>
  legend(
    ["line", "Best estimate"],
    ["swatch.band", "Likely range"],
    ["swatch.grew", "Where they grew"],
    ["swatch.fell", "Where they slipped"],
    ...Object.entries(RESULTS).map(([result, word]) => [`result.${result}`, word]),
    ["result.right.retry", "A retry"],
    ["swatch.cloud", "Now: wider where more likely"],
  );
