// The Class view: the conclusions first, then the map that they come from, then progress.

import { addressState, link, visitState } from "../address.js";
import { download, get, getPages } from "../api.js";
import { gradebookCard } from "../gradebook.js";
import { live, service } from "../live.js";
import { attempt } from "../notices.js";
import { recall, remember, session } from "../session.js";
import { computed, h, nextTick, ref, watch } from "../view.js";
import { sendView } from "../send.js";
import { choice, dateBox, loading, searchBox } from "../widgets.js";
import { byName, count, dateOf, day, endOfDay, now, number } from "../words.js";
import { columnsOf } from "./columns.js";
import {
  gainsCard,
  learnerLink,
  needyCard,
  newsCard,
  reviewCard,
  weakestCard,
} from "./conclusions.js";
import { classQuery, loadClass, loadGains, ORDERS, searched, sorted } from "./data.js";
import { ACTIVE_SECONDS, ClassMap, focusMap, mapLegend, momentOf, ROWS_AT_ONCE } from "./map.js";
import { progressCard } from "./progress.js";

const MOST_COLUMNS = 150;
/** With more skills than this, groups start closed. */
const FEW_SKILLS = 14;
const FEW_COHORTS = 20;
const LAST_COHORT = "ctm-cohort";

export function summaryOf(shown) {
  const answers = shown.rows.reduce((sum, row) => sum + row.answers, 0);
  const active = shown.rows.filter((row) => now() - row.latest < ACTIVE_SECONDS).length;
  return [
    count(shown.rows.length, "learner") + (shown.isPaged ? " on this page" : ""),
    `${count(answers, "answer")} on ${count(shown.skills.length, "skill")}`,
    !shown.date && !shown.isPrinted && active && `${number(active)} answering now`,
    shown.archived && "archived",
  ]
    .filter(Boolean)
    .join(" · ");
}

/** The class last seen in this tab, or else the first. "" is all learners. */
async function firstCohort() {
  // A link's class opens even if it is empty or archived, and so in no list.
  if (session.isLink) return (await get("v1/key")).cohorts?.[0] ?? "";
  const last = recall(LAST_COHORT);
  return last ?? (await get("v1/cohorts", { limit: FEW_COHORTS })).cohorts[0]?.cohort ?? "";
}

/** What is under the pointer or the cursor. It is apart so that pointing does not redraw the map. */
const Pointed = {
  props: ["words"],
  setup: (props) => () => h("p.quiet", { id: "pointed" }, props.words.value),
};

function setup() {
  // `toggled` lists, a line each, the groups that are not as they start.
  const state = addressState({
    cohort: null,
    date: "",
    since: "",
    from: "",
    order: "name",
    reversed: "",
    search: "",
    toggled: "",
  });
  const place = visitState("map", { rows: ROWS_AT_ONCE, row: "skills", column: "name" });
  const pointed = ref("Mastery runs from 0 to 100. Choose a cell to see that learner's answers.");

  const found = live(async () => {
    const asked = { cohort: state.cohort, date: state.date, from: state.from };
    const isGiven = asked.cohort !== null;
    asked.cohort ??= await firstCohort();
    if (!isGiven && !asked.cohort && service.pulse.is_limited) return null;
    const shown = await loadClass(asked);
    if (asked.cohort || isGiven) remember(LAST_COHORT, asked.cohort);
    return shown;
  });

  // The rest waits until the map is painted, and is asked for again only when its question changes.
  const isPainted = ref(false);
  watch(
    () => found.data,
    () => requestAnimationFrame(() => setTimeout(() => (isPainted.value = true))),
  );
  const cohort = computed(() =>
    isPainted.value && found.data?.rows.length ? found.data.cohort : null,
  );
  const isWhole = computed(() => found.data && !found.data.isPaged);
  let listed;
  // This reads every cohort's members, so it is repeated only while there are few.
  const cohorts = live(async () => {
    if (!isPainted.value) return undefined;
    if (!(listed?.length > FEW_COHORTS))
      listed = (await getPages("v1/cohorts", {}, "cohorts", 20)).cohorts;
    return listed;
  });
  const gains = live(() => {
    const asked = { cohort: cohort.value, date: state.date, since: state.since };
    return asked.cohort !== null && isWhole.value ? loadGains(asked) : undefined;
  });
  const progress = live(() =>
    cohort.value === null
      ? undefined
      : get("dashboard/api/progress", { cohort: cohort.value || null }),
  );
  const settled = (source) => (source.pending ? undefined : source.data);

  const matching = computed(() => searched(found.data, state.search));
  const toggled = computed(() => state.toggled.split("\n").filter(Boolean));
  const everyColumn = computed(() => {
    const [{ rows, skills }, narrowed] = [found.data, matching.value.skills];
    const startsOpen = skills.length <= FEW_SKILLS || narrowed !== skills;
    return columnsOf(narrowed, rows, (group) => startsOpen !== toggled.value.includes(group));
  });
  const columns = computed(() => everyColumn.value.slice(0, MOST_COLUMNS));
  const rows = computed(() =>
    sorted(matching.value.rows, state, columns.value, found.data.conclusions),
  );
  const time = computed(() => momentOf(endOfDay(found.data.date)));

  const actions = {
    linkTo: (row, column) => learnerLink(found.data, row.learner, column?.skill),
    point: (words) => (pointed.value = words),
    sort: (order) =>
      Object.assign(state, {
        order,
        reversed: order === state.order && !state.reversed ? "yes" : "",
      }),
    toggle(group) {
      const others = toggled.value.filter((each) => each !== group);
      state.toggled = (toggled.value.includes(group) ? others : [...others, group]).join("\n");
    },
  };

  async function showInMap(skill) {
    const column = `skill:${skill}`;
    Object.assign(state, { search: "", toggled: "" });
    if (!columns.value.some(({ key }) => key === column))
      state.search = found.data.skillOf.get(skill).name;
    Object.assign(state, { order: column, reversed: "" });
    Object.assign(place, { row: "skills", column });
    await nextTick();
    focusMap();
  }

  function toolbar(shown) {
    const named = new Map((cohorts.data ?? []).map(({ cohort, name }) => [cohort, name ?? cohort]));
    if (shown.cohort) named.set(shown.cohort, shown.title);
    const options = [...named].sort(([, a], [, b]) => byName(a, b));
    if (!service.pulse.is_limited) options.push(["", "All learners"]);
    const choose = (cohort) => Object.assign(state, { cohort, from: "", search: "" });
    const file = `${shown.title} mastery ${shown.date ?? dateOf(now())}.csv`;
    const save = () => attempt(() => download("dashboard/api/class.csv", classQuery(shown), file));
    const { date, from } = shown;
    const report = link("class-report", {
      cohort: shown.cohort,
      date,
      from: from || null,
      since: state.since || null,
    });
    return h(
      "div.toolbar",
      h("div.title", h("h1", shown.title), h("p.quiet", { id: "summary" }, summaryOf(shown))),
      options.length > 1 && choice("Class", options, state.cohort ?? shown.cohort, choose),
      (shown.isDated || state.date) && dateBox("As of", state.date, (date) => (state.date = date)),
      h("button", { onClick: save }, "Export CSV"),
      h("a.action", { href: report }, "Report"),
    );
  }

  function mapCard(shown) {
    const column = columns.value.find(({ key }) => key === state.order);
    const orders = column ? [...ORDERS, [column.key, column.name]] : ORDERS;
    const chosen = orders.some(([key]) => key === state.order) ? state.order : "name";
    const order = { key: chosen, reversed: Boolean(state.reversed) };
    const wanted = state.search.trim();
    const hidden = everyColumn.value.length - columns.value.length;
    return h(
      "section.card",
      h(
        "div.toolbar",
        h("h2", "Mastery by skill"),
        choice("Sort by", orders, chosen, (order) => Object.assign(state, { order, reversed: "" })),
        searchBox("Learner or skill", state.search, (search) => (state.search = search)),
      ),
      h(ClassMap, {
        rows: rows.value,
        columns: columns.value,
        place,
        order,
        time: time.value,
        ...actions,
      }),
      h(Pointed, { words: pointed }),
      !rows.value.length &&
        wanted &&
        h(
          "p",
          "Nothing here matches. ",
          h("a", { href: link("learner", { id: wanted }) }, `Look up the learner “${wanted}”`),
        ),
      hidden > 0 && h("p.quiet", `${count(hidden, "more skill")} did not fit. Search to see one.`),
      shown.next &&
        h(
          "p",
          h(
            "a",
            { href: link("class", { cohort: shown.cohort, date: shown.date, from: shown.next }) },
            "Next page of learners",
          ),
        ),
      mapLegend({ withRecency: shown.isDated }),
    );
  }

  const pastNotice = ({ date }) =>
    h(
      "p.past",
      `This is the class as it stood at the end of ${day(endOfDay(date))}. `,
      h("button.bare", { onClick: () => (state.date = "") }, "Back to today"),
    );

  function cards(shown) {
    const since = shown.isDated && dateBox("Since", state.since, (date) => (state.since = date));
    const lines = progressCard(settled(progress), matching.value.skills, endOfDay(shown.date));
    return [
      weakestCard(shown, showInMap),
      h("div.three", needyCard(shown), gainsCard(shown, settled(gains), since), reviewCard(shown)),
      mapCard(shown),
      shown.skills.length > 0 && h("div.with-aside", lines, newsCard(shown)),
    ];
  }

  return () => {
    const shown = found.data;
    if (shown === undefined) return loading(found);
    if (shown === null) return [h("h1", "No class yet"), h("p", "Nobody is in your classes yet.")];
    if (!shown.rows.length && !shown.cohort) return h(sendView, { empty: true });
    return h(
      "div",
      { "aria-busy": found.pending },
      toolbar(shown),
      shown.cohort && h(gradebookCard, { key: shown.cohort, cohort: shown.cohort }),
      shown.date && pastNotice(shown),
      shown.rows.length ? cards(shown) : h("p.card", "Nobody is in this class yet."),
    );
  };
}

export const classView = { setup };
