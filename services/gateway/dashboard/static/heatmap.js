// Learners by skills. It is one tab stop: arrow keys move within it, and Enter opens a cell.

import { h, legend } from "./dom.js";
import { count, lastAnswer, now, points } from "./words.js";
import { link } from "./address.js";

const STALE_DAYS = 14;
const ACTIVE_SECONDS = 600;
const MOVES = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};
const clamp = (value, length) => Math.max(0, Math.min(length - 1, value));

/** What the service sent for one learner and skill, or undefined if they have not answered it. */
export function cellOf(row, skill) {
  row.places ??= new Map(row.skills.map((each, at) => [each, at]));
  const at = row.places.get(skill);
  return at === undefined ? undefined : cellAt(row, at);
}

export function cellAt(row, at) {
  const [mastery, lower, upper, expected, answers, marks] = row.figures[at];
  return {
    skill: row.skills[at],
    mastery: mastery / 1000,
    lower: lower / 1000,
    upper: upper / 1000,
    expected: expected / 1000,
    answers,
    time: row.times[at],
    mastered: Boolean(marks & 1),
    struggling: Boolean(marks & 2),
    slipped: Boolean(marks & 4),
  };
}

export const nameOf = (row) => row.name ?? row.learner;

function inWords(row, skill, cell) {
  if (!cell) return `${nameOf(row)}, ${skill}: no answers yet`;
  const state = cell.mastered
    ? ", mastered"
    : cell.struggling
      ? ", struggling"
      : cell.slipped
        ? ", slipped"
        : "";
  const range = `likely ${points(cell.lower)} to ${points(cell.upper)}`;
  return `${nameOf(row)}, ${skill}: ${points(cell.mastery)} (${range})${state}. ${count(cell.answers, "answer")}, ${lastAnswer(cell.time)}`;
}

function square(row, skill, tabindex) {
  const cell = cellOf(row, skill);
  const settings = { tabindex, "aria-label": inWords(row, skill, cell) };
  if (!cell) return h("td.none", settings);
  const age = cell.time == null ? NaN : now() - cell.time;
  const classes = [
    `level-${clamp(Math.floor(points(cell.mastery) / 20), 5)}`,
    cell.mastered ? "mastered" : (cell.struggling || cell.slipped) && "help",
    age > STALE_DAYS * 86400 ? "stale" : age < ACTIVE_SECONDS && "active",
  ];
  settings.class = classes.filter(Boolean).join(" ");
  settings.style = `--lower:${cell.lower};--upper:${cell.upper}`;
  return h("td", settings, points(cell.mastery));
}

/**
 * Shows the first `state.rows` learners. `state.at` is the [row, column] that Tab leads to.
 * `sort` takes a skill, or null for names.
 */
export function heatMap(learners, skills, state, sort) {
  const rows = learners.slice(0, state.rows);
  const at = [clamp(state.at[0], rows.length + 1), clamp(state.at[1], skills.length + 1)];
  const tabindex = (row, column) => (row === at[0] && column === at[1] ? 0 : -1);
  const placeOf = ({ target }) => {
    const cell = target.closest("td, th");
    return cell && [cell.parentNode.rowIndex, cell.cellIndex];
  };
  const explain = ({ target }) => {
    const words = target.closest("td")?.getAttribute("aria-label");
    if (words) document.getElementById("pointed").textContent = state.pointed = words;
  };
  const onclick = (event) => {
    const [row, column] = placeOf(event) ?? [];
    if (row && column)
      location.hash = link("learner", { id: rows[row - 1].learner, skill: skills[column - 1] });
  };
  const onkeydown = (event) => {
    if (event.key === "Enter") return onclick(event);
    if (!MOVES[event.key] || event.altKey) return;
    event.preventDefault();
    const [[row, column], [down, right]] = [placeOf(event), MOVES[event.key]];
    state.at = [clamp(row + down, rows.length + 1), clamp(column + right, skills.length + 1)];
    const grid = event.currentTarget;
    const cell = grid.rows[state.at[0]].cells[state.at[1]];
    const target = cell.firstElementChild ?? cell;
    grid.querySelector('[tabindex="0"]').tabIndex = -1;
    target.tabIndex = 0;
    target.focus();
    explain({ target });
  };
  const heading = (skill, column) => {
    const sorted = skill === null ? state.order === "name" : state.order === `skill:${skill}`;
    const button = { tabindex: tabindex(0, column), title: skill, onclick: () => sort(skill) };
    return h(
      "th",
      { scope: "col", "aria-sort": sorted ? (state.reversed ? "descending" : "ascending") : null },
      h("button", button, h("span", skill ?? "Learner")),
    );
  };
  const line = (row, number) =>
    h(
      "tr",
      h(
        "th",
        { scope: "row" },
        h(
          "a",
          {
            href: link("learner", { id: row.learner }),
            title: row.learner,
            tabindex: tabindex(number + 1, 0),
          },
          nameOf(row),
        ),
      ),
      skills.map((skill, column) => square(row, skill, tabindex(number + 1, column + 1))),
    );
  return h(
    `table.heat${skills.length > 8 ? ".many" : ""}`,
    {
      role: "grid",
      "aria-rowcount": learners.length + 1,
      "aria-label": "Mastery by learner and skill",
      style: `--skills:${skills.length}`,
      onclick,
      onkeydown,
      onmouseover: explain,
    },
    h("thead", h("tr", [null, ...skills].map(heading))),
    h("tbody", rows.map(line)),
  );
}

export const heatLegend = () => [
  legend(
    ...[0, 1, 2, 3, 4].map((level) => [
      `swatch.level-${level}`,
      `${level * 20}–${level < 4 ? level * 20 + 19 : 100}`,
    ]),
    ["swatch.none", "No answers"],
  ),
  legend(
    ["range", "Likely range: longer is less sure"],
    ["sign.mastered", "Mastered"],
    ["sign.help", "Needs help"],
    ["swatch.level-2.active", "Answered in the last 10 minutes"],
    ["swatch.level-2.stale", `Over ${STALE_DAYS} days old`],
  ),
];
