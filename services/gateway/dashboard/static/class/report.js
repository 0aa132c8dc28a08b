// A class on paper: the conclusions with every name, then the map in pieces that fit a page.

import { addressState, link } from "../address.js";
import { live } from "../live.js";
import { levelOf } from "../verdicts.js";
import { computed, h } from "../view.js";
import { loading, reportHead } from "../widgets.js";
import { byName, day, startOfDay } from "../words.js";
import { columnsOf } from "./columns.js";
import { gainsCard, needyCard, reviewCard, weakestCard } from "./conclusions.js";
import { loadClass, loadGains } from "./data.js";
import { mapLegend, square } from "./map.js";
import { summaryOf } from "./view.js";

const COLUMNS_A_PAGE = 7;

function sheet(rows, columns) {
  const average = ({ mean }) => h("td", { class: mean === null ? "none" : levelOf(mean) }, mean);
  const line = (row) =>
    h(
      "tr",
      h("th", { scope: "row" }, row.name),
      columns.map((column) => square(row, column)),
    );
  const names = columns.map(({ name }) => name);
  return h(
    "div.sheet",
    { tabindex: 0, role: "group", "aria-label": `Mastery of ${names.join(", ")}` },
    h(
      "table.heat",
      h(
        "thead",
        h(
          "tr.skills",
          ["Learner", ...names].map((name) => h("th", { scope: "col" }, name)),
        ),
        h("tr.means", h("th", { scope: "row" }, "Class average"), columns.map(average)),
      ),
      h("tbody", rows.map(line)),
    ),
  );
}

function sheets(shown) {
  const rows = shown.rows.toSorted((a, b) => byName(a.name, b.name));
  const columns = columnsOf(shown.skills, rows);
  const pieces = Math.ceil(columns.length / COLUMNS_A_PAGE);
  const each = Math.ceil(columns.length / pieces);
  return Array.from({ length: pieces }, (_, at) =>
    h(
      "section.card.new-page",
      h("h2", `Mastery by skill, from 0 to 100${pieces > 1 ? ` (${at + 1} of ${pieces})` : ""}`),
      mapLegend({ withRecency: false }),
      sheet(rows, columns.slice(at * each, (at + 1) * each)),
    ),
  );
}

function setup() {
  const state = addressState({ cohort: "", date: "", since: "", from: "" });
  const found = live(() => loadClass(state));
  const isWhole = computed(() => found.data && !found.data.isPaged);
  const gains = live(() => (isWhole.value ? loadGains(state) : undefined));
  return () => {
    if (!found.data) return loading(found);
    const shown = { ...found.data, isPrinted: true };
    const first = startOfDay(state.since);
    const since = h("span.quiet", first ? `since ${day(first)}` : "since its first answers");
    return h(
      "div.report",
      reportHead({
        title: shown.title,
        about: summaryOf(shown),
        date: shown.date,
        back: link("class", { cohort: shown.cohort, date: shown.date }),
        isReady: shown.isPaged || gains.data !== undefined,
      }),
      weakestCard(shown),
      needyCard(shown),
      h("div.cards", gainsCard(shown, gains.data, since), reviewCard(shown)),
      sheets(shown),
    );
  };
}

export const classReport = { setup };
