// Learners by skills. It is one tab stop: arrow keys move within it, and Enter opens a cell.

import { levelOf } from "../verdicts.js";
import { h, onBeforeUpdate, onUpdated, ref } from "../view.js";
import { legend } from "../widgets.js";
import { count, lastAnswer, now, shortened } from "../words.js";
import { inGroups } from "./columns.js";

const STALE_DAYS = 14;
export const ACTIVE_SECONDS = 600;
export const ROWS_AT_ONCE = 30;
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

function inWords(row, column, cell) {
  const guessing = column.isGuessed(row) ? " Has been guessing rapidly." : "";
  if (!cell) return `${row.name}, ${column.name}: no answers yet.${guessing}`;
  const range = cell.lower == null ? "" : ` (likely ${cell.lower} to ${cell.upper})`;
  const answers = [count(cell.answers, "answer"), cell.time && lastAnswer(cell.time)];
  return `${row.name}, ${column.name}: ${cell.mastery}${range}, ${cell.verdict.word.toLowerCase()}. ${answers.filter(Boolean).join(", ")}.${guessing}`;
}

/** `time` is the moment that the map shows. Without it, no answer is marked as new or old. */
export function square(row, column, time, settings) {
  const cell = column.cellOf(row);
  const mark = column.isGuessed(row) ? "guessing" : cell?.verdict.mark;
  const shared = { ...settings, "aria-label": inWords(row, column, cell) };
  if (!cell) return h("td", { ...shared, class: ["none", mark] });
  const age = time && cell.time ? time - cell.time : NaN;
  const recency = age > STALE_DAYS * 86400 ? "stale" : age < ACTIVE_SECONDS && "active";
  const style = cell.lower == null ? null : `--lower:${cell.lower}%;--upper:${cell.upper}%`;
  return h("td", { ...shared, class: [levelOf(cell.mastery), mark, recency], style }, cell.mastery);
}

/** The one place in the map that Tab leads to has an id, by which Back finds it again. */
const CURSOR = "map-cursor";
const stop = (row, column, cursor) => ({
  "data-row": row,
  "data-column": column,
  tabindex: cursor === column ? 0 : -1,
  id: cursor === column ? CURSOR : null,
});

/** Shows the map from its first row, with the focus on its cursor. */
export function focusMap() {
  const map = document.getElementById("map");
  map.scrollTop = 0;
  map.scrollIntoView();
  document.getElementById(CURSOR).focus();
}

const Line = {
  props: ["row", "columns", "cursor", "time", "href"],
  setup: (props) => () => {
    const { row, columns, cursor, time, href } = props;
    const place = (column) => stop(`learner:${row.learner}`, column, cursor);
    return h(
      "tr",
      h("th", { scope: "row" }, h("a", { href, ...place("name") }, row.name)),
      columns.map((column) => square(row, column, time, { key: column.key, ...place(column.key) })),
    );
  },
};

/** Long names wrap, so their columns are wider. In pixels. */
const widthOf = ({ name, isClosed }) => {
  const longestWord = Math.min(Math.max(...name.split(/\s+/).map((word) => word.length)), 16);
  const needed = Math.max(longestWord * 7.4 + 10, Math.min(name.length, 80) * 2);
  return Math.round(Math.max(needed + (isClosed ? 24 : 0), isClosed ? 100 : 58));
};

/**
 * `place` is reactive: how many `rows` are drawn, and the `row` and `column` of the cursor. Those
 * are names and not numbers, so that the cursor stays with its learner when the order changes.
 * `order` has the `key` of the sorted column. `linkTo(row, column)` gives an address.
 */
export const ClassMap = {
  props: ["rows", "columns", "place", "order", "time", "linkTo", "sort", "toggle", "point"],
  setup(props) {
    const { place } = props;
    const box = ref();
    const stopAt = (target) => target.closest("[data-row]");

    // A browser takes the focus from a row that is moved.
    let hadFocus;
    onBeforeUpdate(() => (hadFocus = box.value.contains(document.activeElement)));
    onUpdated(() => {
      const cursor = document.getElementById(CURSOR);
      const isLost = hadFocus && !box.value.contains(document.activeElement);
      if (isLost && cursor?.dataset.row === place.row) cursor.focus({ preventScroll: true });
    });

    function explain({ target }) {
      const words = target.closest("td")?.getAttribute("aria-label");
      if (words) props.point(words);
    }

    function onFocusin(event) {
      const { row, column } = stopAt(event.target)?.dataset ?? {};
      if (row) Object.assign(place, { row, column });
      explain(event);
    }

    function open(event) {
      const { row, column } = event.target.closest("td")?.dataset ?? {};
      const learner = props.rows.find((each) => `learner:${each.learner}` === row);
      if (!learner) return;
      const href = props.linkTo(
        learner,
        props.columns.find(({ key }) => key === column),
      );
      if (event.ctrlKey || event.metaKey) window.open(href);
      else location.hash = href;
    }

    function onKeydown(event) {
      if (event.key === "Enter") return open(event);
      if (!MOVES[event.key] || event.altKey) return;
      event.preventDefault();
      const [down, right] = MOVES[event.key];
      const lines = [...event.currentTarget.rows];
      const from = event.target.closest("td, th");
      const line = lines[clamp(lines.indexOf(from.parentNode) + down, lines.length)];
      const stops = [...line.querySelectorAll("[data-row]")];
      const leftOf = (element) => element.closest("td, th").getBoundingClientRect().left;
      const distance = (element) => Math.abs(leftOf(element) - leftOf(from));
      const nearest = stops.reduce((a, b) => (distance(b) < distance(a) ? b : a));
      stops[clamp(stops.indexOf(nearest) + right, stops.length)].focus();
    }

    function onScroll({ target }) {
      const nearEnd = target.scrollTop + 2 * target.clientHeight > target.scrollHeight;
      if (nearEnd && place.rows < props.rows.length) place.rows += ROWS_AT_ONCE;
    }

    function head(cursorIn) {
      const { columns, order } = props;
      const band = (run) => {
        const [{ group, isClosed }] = run;
        if (group === null) return h("td", { key: run[0].key, colspan: run.length });
        const toggle = {
          ...stop("groups", `group:${group}`, cursorIn("groups")),
          "aria-expanded": !isClosed,
          onClick: () => props.toggle(group),
        };
        const settings = { key: group, scope: "colgroup", colspan: run.length };
        return h("th.group", settings, h("button", toggle, h("span", shortened(group))));
      };
      const heading = ({ key, name, heading, isClosed }) => {
        const way = order.key === key ? (order.reversed ? "descending" : "ascending") : null;
        const button = {
          ...stop("skills", key, cursorIn("skills")),
          title: name,
          onClick: () => props.sort(key),
        };
        const settings = { key, scope: "col", "aria-sort": way, class: { closed: isClosed } };
        return h("th", settings, h("button", button, heading ?? shortened(name)));
      };
      const average = ({ key, name, mean }) => {
        const label = `Class average, ${name}: ${mean ?? "no answers yet"}`;
        const settings = { key, ...stop("means", key, cursorIn("means")), "aria-label": label };
        return h("td", { ...settings, class: mean === null ? "none" : levelOf(mean) }, mean);
      };
      return h(
        "thead",
        columns.some(({ group }) => group !== null) &&
          h("tr", h("td"), inGroups(columns).map(band)),
        h("tr.skills", [{ key: "name", name: "Learner" }, ...columns].map(heading)),
        h(
          "tr.means",
          h("th", { scope: "row", ...stop("means", "name", cursorIn("means")) }, "Class average"),
          columns.map(average),
        ),
      );
    }

    return () => {
      const { columns, time, linkTo } = props;
      const at = props.rows.findIndex(({ learner }) => `learner:${learner}` === place.row);
      const rows = props.rows.slice(0, Math.max(place.rows, at + 2));
      const isThere =
        place.row === "groups"
          ? columns.some(({ group }) => `group:${group}` === place.column)
          : (at >= 0 || !place.row.startsWith("learner:")) &&
            (place.column === "name" || columns.some(({ key }) => key === place.column));
      const cursor = isThere ? place : { row: "skills", column: "name" };
      const cursorIn = (row) => (cursor.row === row ? cursor.column : null);
      const widths = columns.map(widthOf);
      const total = widths.reduce((sum, width) => sum + width + 2, 0);
      const line = (row) => {
        const { learner } = row;
        const cursor = cursorIn(`learner:${learner}`);
        return h(Line, { key: learner, row, columns, cursor, time, href: linkTo(row) });
      };
      const grid = {
        role: "grid",
        "aria-label": "Mastery by learner and skill",
        style: `--least:${total}px;--most:${Math.max(total, columns.length * 190)}px`,
        onClick: open,
        onKeydown,
        onFocusin,
        onMouseover: explain,
      };
      const cols = widths.map((width) => h("col", { style: `width:${width}px` }));
      return h(
        "div.map.scrolls",
        { id: "map", ref: box, onScroll },
        h(
          "table.heat",
          grid,
          h("colgroup", h("col.names"), cols),
          head(cursorIn),
          h("tbody", rows.map(line)),
        ),
      );
    };
  },
};

/** The moment that a map shows, to the second. */
export const momentOf = (at) => Math.round(at ?? now());

const LEVELS = ["0–19", "20–39", "40–59", "60–79", "80–100"];

export const mapLegend = ({ withRecency }) => [
  legend(...LEVELS.map((text, at) => [`swatch.level-${at}`, text]), ["swatch.none", "No answers"]),
  legend(
    ["sign.mastered", "Mastered"],
    ["sign.due", "Due for review"],
    ["sign.help", "Needs help"],
    ["sign.guessing", "Guessing rapidly"],
    ["sign.early", "Too few answers to tell"],
    ["range", "Likely range"],
    ...(withRecency
      ? [
          ["swatch.level-2.active", "Just answered"],
          ["swatch.level-3.stale", `Over ${STALE_DAYS} days old`],
        ]
      : []),
  ),
  h(
    "p.quiet",
    "A mark takes strong evidence, and stays until later answers clearly undo it. So two learners with the same number may have different marks.",
  ),
];
