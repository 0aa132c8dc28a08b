// The Class view: the heat map, who needs help, who just grew, and progress over time.

import { download, get, getPages } from "./api.js";
import { card, choice, h, searchBox, tiles } from "./dom.js";
import { cellAt, cellOf, heatLegend, heatMap, nameOf } from "./heatmap.js";
import { needsHelp, NEWS, newsCard } from "./people.js";
import { progressCard } from "./progress.js";
import { sendView } from "./welcome.js";
import { byName, contains, count, now, number } from "./words.js";
import { link } from "./address.js";

const FIRST_ROWS = 30;
const MOST_SKILLS = 150;
const FEW_COHORTS = 20;
const ORDERS = [
  ["name", "Name"],
  ["help", "Needs help first"],
  ["low", "Lowest mastery"],
  ["high", "Highest mastery"],
  ["recent", "Latest answer"],
];

/** Adds each learner's totals, and returns the skills with the most answered first. */
function tally(rows) {
  const skills = new Map();
  for (const row of rows) {
    const cells = row.skills.map((_, at) => cellAt(row, at));
    row.help = cells
      .filter((cell) => cell.struggling || cell.slipped)
      .sort((a, b) => a.mastery - b.mastery);
    row.mastered = cells.filter((cell) => cell.mastered).length;
    row.mean = cells.length
      ? cells.reduce((sum, cell) => sum + cell.mastery, 0) / cells.length
      : null;
    row.latest = cells.reduce((latest, cell) => Math.max(latest, cell.time ?? 0), 0);
    for (const skill of row.skills) skills.set(skill, (skills.get(skill) ?? 0) + 1);
  }
  return [...skills.keys()].sort((a, b) => skills.get(b) - skills.get(a) || byName(a, b));
}

/** Learners with no answers come last, whichever way round. */
function sorted(rows, order, reversed) {
  const value =
    {
      name: () => 0,
      help: (row) => (row.help.length ? row.help[0].mastery - row.help.length : row.mean),
      low: (row) => row.mean,
      high: (row) => row.mean && -row.mean,
      recent: (row) => -row.latest,
    }[order] ?? ((row) => cellOf(row, order.slice("skill:".length))?.mastery);
  const way = reversed ? -1 : 1;
  return rows
    .map((row) => [value(row), row])
    .sort(
      ([a, one], [b, other]) =>
        (a == null) - (b == null) || way * (a - b || byName(nameOf(one), nameOf(other))),
    )
    .map(([, row]) => row);
}

export function classView(query, page) {
  const state = { order: "name", reversed: false, search: "", rows: FIRST_ROWS, at: [0, 0] };
  const change = (changes) => page.render(Object.assign(state, changes));
  const welcome = sendView(query, page);
  let cursor = query.get("from");
  // "" is everyone. With nothing chosen yet, it is the first cohort if there is any.
  let cohort = query.get("cohort") ?? sessionStorage.getItem("ctm-cohort");
  let cohorts, found, skills, progress;
  if (query.has("cohort")) sessionStorage.setItem("ctm-cohort", cohort);

  async function loadClass() {
    cohort ??= (await get("v1/cohorts", { limit: FEW_COHORTS })).cohorts[0]?.cohort;
    const [asked, none] = [cohort, !cohort && page.pulse.is_limited];
    const reply = none
      ? { learners: [], news: [] }
      : await get("dashboard/api/class", { cohort: cohort || null, cursor });
    if (asked === cohort) [found, skills] = [{ ...reply, cohort }, tally(reply.learners)];
  }

  /** Within this view, so that the keyboard stays on the list. */
  function choose(chosen) {
    [cohort, cursor, progress] = [chosen, null, null];
    sessionStorage.setItem("ctm-cohort", cohort);
    history.replaceState(history.state, "", link("class", { cohort }));
    page.reload();
  }

  /** This reads every cohort's members, so it is repeated often only while there are few. */
  async function loadCohorts() {
    if (cohorts?.length > FEW_COHORTS) return;
    cohorts = (await getPages("v1/cohorts", {}, "cohorts", 20)).cohorts.map((each) => each.cohort);
  }

  async function loadProgress() {
    const asked = cohort;
    const reply = found?.learners.length
      ? await get("dashboard/api/progress", { cohort: cohort || null })
      : { lines: [] };
    if (asked === cohort) progress = reply;
  }

  function toolbar() {
    const named = [...new Set([...(cohorts ?? []), cohort].filter(Boolean))].sort(byName);
    const options = [
      ...named.map((name) => [name, name]),
      ...(page.pulse.is_limited ? [] : [["", "All learners"]]),
    ];
    const orders = state.order.startsWith("skill:")
      ? [...ORDERS, [state.order, state.order.slice("skill:".length)]]
      : ORDERS;
    const save = () =>
      page.attempt(() => download("v1/mastery.csv", { cohort: cohort || null }, "mastery.csv"));
    return h(
      "div.toolbar",
      h("h1", found.cohort || "All learners"),
      choice("Class", options, cohort ?? "", choose),
      choice("Sort by", orders, state.order, (order) => change({ order, reversed: false })),
      searchBox("Learner or skill", state.search, (search) => change({ search })),
      h("button", { onclick: save }, "Export CSV"),
    );
  }

  function summary({ learners }) {
    const sum = (of) => learners.reduce((total, row) => total + of(row), 0);
    return tiles(
      [
        "Learners",
        number(learners.length),
        found.next || cursor
          ? "on this page"
          : `${number(sum((row) => now() - row.latest < 600))} answering now`,
      ],
      ["Need help", number(sum((row) => row.help.length > 0)), "struggling or slipped"],
      [
        "Skills mastered",
        number(sum((row) => row.mastered)),
        `of ${number(sum((row) => row.skills.length))} begun`,
      ],
      [
        "Answers",
        number(sum((row) => row.figures.reduce((total, each) => total + each[4], 0))),
        `on ${count(skills.length, "skill")}`,
      ],
    );
  }

  function mapCard(rows, columns) {
    const sort = (skill) => {
      const order = skill === null ? "name" : `skill:${skill}`;
      change({ order, reversed: order === state.order && !state.reversed });
    };
    const onscroll = ({ target }) => {
      const nearEnd = target.scrollTop + 2 * target.clientHeight > target.scrollHeight;
      if (nearEnd && state.rows < rows.length) change({ rows: state.rows + FIRST_ROWS });
    };
    const shown = columns.slice(0, MOST_SKILLS).sort(byName);
    const wanted = state.search.trim();
    return card(
      "Mastery by skill",
      heatLegend(),
      h("div.map", { onscroll }, heatMap(rows, shown, state, sort)),
      h(
        "p.quiet",
        { id: "pointed" },
        state.pointed ?? "Mastery runs from 0 to 100. Choose a cell to see that learner.",
      ),
      !rows.length &&
        wanted &&
        h(
          "p",
          "Nothing here matches. ",
          h("a", { href: link("learner", { id: wanted }) }, `Look up the learner “${wanted}”`),
        ),
      columns.length > MOST_SKILLS &&
        h(
          "p.quiet",
          `These are the ${MOST_SKILLS} most answered of ${count(columns.length, "skill")}. Search to see another.`,
        ),
      found.next &&
        h(
          "p",
          h(
            "a",
            { href: link("class", { cohort: cohort ?? "", from: found.next }) },
            "Next page of learners",
          ),
        ),
    );
  }

  function render() {
    if (!found) return null;
    if (!found.learners.length && !found.cohort) return welcome.render(true);
    const named = found.learners.filter(
      (row) => contains(nameOf(row), state.search) || contains(row.learner, state.search),
    );
    const matched = skills.filter((skill) => contains(skill, state.search));
    const columns =
      matched.length && (!named.length || named.length === found.learners.length)
        ? matched
        : skills;
    const rows = sorted(
      named.length || !matched.length ? named : found.learners,
      state.order,
      state.reversed,
    );
    const showNeedy = () => {
      change({ order: "help", reversed: false });
      document.querySelector('.heat [tabindex="0"]').focus();
    };
    return [
      toolbar(),
      summary(found),
      h(
        "div.columns",
        h(
          "div.side",
          needsHelp(
            sorted(
              found.learners.filter((row) => row.help.length),
              "help",
            ),
            showNeedy,
          ),
          NEWS.map((kind) =>
            newsCard(kind, found, state[kind.type], () =>
              change({ [kind.type]: !state[kind.type] }),
            ),
          ),
        ),
        h("div.wide", mapCard(rows, columns), progressCard(progress, columns)),
      ),
    ];
  }

  return { title: "Class", sources: [loadClass, loadCohorts, loadProgress], render };
}
