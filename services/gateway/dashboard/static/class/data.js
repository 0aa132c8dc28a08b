// The class that is shown: reading it, and searching and sorting its rows.

import { get } from "../api.js";
import { rowFrom } from "../verdicts.js";
import { byName, contains, endOfDay, startOfDay } from "../words.js";

export const mean = (values) =>
  values.length ? Math.round(values.reduce((sum, value) => sum + value) / values.length) : null;

/** `cohort` is "" for all learners, `date` is "" for now, and `from` is a later page's cursor. */
export const classQuery = ({ cohort, date, from }) => ({
  cohort: cohort || null,
  at: endOfDay(date),
  cursor: from || null,
});

export async function loadClass({ cohort, date, from }) {
  const sent = await get("dashboard/api/class", classQuery({ cohort, date, from }));
  const rows = sent.learners.map(rowFrom);
  for (const row of rows) {
    const cells = [...row.cells.values()];
    row.mean = mean(cells.map((cell) => cell.mastery));
    row.latest = cells.reduce((latest, cell) => Math.max(latest, cell.time ?? 0), 0);
  }
  return {
    ...sent,
    cohort,
    date: endOfDay(date) ? date : null,
    from,
    title: sent.name ?? "All learners",
    rows,
    rowOf: new Map(rows.map((row) => [row.learner, row])),
    skillOf: new Map(sent.skills.map((skill) => [skill.skill, skill])),
    isPaged: Boolean(sent.next || from),
    isDated: rows.some((row) => row.latest),
  };
}

/** Null if the dates leave no time between them. */
export function loadGains({ cohort, date, since }) {
  const [first, last] = [startOfDay(since), endOfDay(date)];
  if (first && last && first >= last) return null;
  return get("dashboard/api/gains", { cohort: cohort || null, since: first, at: last });
}

/** A search narrows the learners if it matches any, and the skills if it matches any of those. */
export function searched({ rows, skills }, search) {
  if (!search.trim()) return { rows, skills };
  const named = rows.filter((row) => contains(`${row.name} ${row.learner}`, search));
  const matched = skills.filter((s) => contains(`${s.name} ${s.skill} ${s.group ?? ""}`, search));
  const isForSkills = matched.length && (!named.length || named.length === rows.length);
  return isForSkills ? { rows, skills: matched } : { rows: named, skills };
}

export const ORDERS = [
  ["name", "Name"],
  ["help", "Needs help first"],
  ["low", "Lowest mastery"],
  ["high", "Highest mastery"],
  ["recent", "Latest answer"],
];

/** `order` is one of ORDERS, or the key of one of `columns`. Rows with no value come last. */
export function sorted(rows, { order, reversed }, columns, { needy }) {
  const need = new Map(needy.map(({ learner }, at) => [learner, at - needy.length]));
  const column = columns.find(({ key }) => key === order);
  const values = new Map([
    ["help", (row) => need.get(row.learner) ?? row.mean],
    ["low", (row) => row.mean],
    ["high", (row) => row.mean && -row.mean],
    ["recent", (row) => -row.latest || null],
  ]);
  const value = column ? (row) => column.cellOf(row)?.mastery : (values.get(order) ?? (() => 0));
  const way = reversed ? -1 : 1;
  return rows
    .map((row) => [value(row), row])
    .sort(
      ([a, one], [b, other]) =>
        (a == null) - (b == null) || way * (a - b || byName(one.name, other.name)),
    )
    .map(([, row]) => row);
}
