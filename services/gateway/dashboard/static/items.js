// The Items view: flagged items first, each curve over its observed rates and an earlier bank's.

import { get } from "./api.js";
import { axis, BLUE, chart, GREY, ORANGE } from "./charts.js";
import { choice, h, legend, searchBox, tiles } from "./dom.js";
import { count, number, percent, points } from "./words.js";

const ORDERS = [
  ["flagged", "Flagged first"],
  ["changed", "Most changed"],
  ["name", "Name"],
];
const MEANINGS = {
  alpha: "Steepness",
  a: "Steepness",
  beta: "Difficulty",
  b: "Difficulty",
  gamma: "Guessing",
  c: "Guessing",
  delta: "Ceiling",
  d: "Ceiling",
};
const NOTICEABLE = 0.005;
const WAITING = ["few_answers", "uncalibrated"];

function figure({ now, before, groups }) {
  const curve = (version, line) =>
    version
      ? [
          {
            x: version.curve.map((_, at, all) => (100 * at) / (all.length - 1)),
            y: version.curve,
            mode: "lines",
            line,
            hoverinfo: "skip",
          },
        ]
      : [];
  const of = (value) => groups.map(value);
  const observed = {
    x: of((group) => group.mastery * 100),
    y: of((group) => group.score),
    error_y: {
      array: of((group) => group.upper - group.score),
      arrayminus: of((group) => group.score - group.lower),
      color: ORANGE,
      thickness: 1.2,
      width: 0,
    },
    text: of(
      (group) =>
        `${count(group.answers, "answer")} near mastery ${points(group.mastery)}<br>${percent(group.score)} right; ${percent(group.predicted)} was predicted`,
    ),
    hoverinfo: "text",
    mode: "markers",
    marker: { color: ORANGE, size: 8 },
  };
  return {
    data: [
      ...curve(before, { color: GREY, width: 1.5, dash: "dash" }),
      ...curve(now, { color: BLUE, width: 2.5 }),
      observed,
    ],
    layout: {
      xaxis: axis("Mastery", { range: [-1, 101], dtick: 25, showgrid: false }),
      yaxis: axis("Right", { range: [-0.04, 1.04], dtick: 0.25, tickformat: ".0%" }),
    },
  };
}

function change({ now, before, shift }, against) {
  if (!now || against == null) return null;
  if (!before) return `New since bank ${against}`;
  return shift < NOTICEABLE
    ? `As in bank ${against}`
    : `Moved by up to ${count(points(shift), "point")} since bank ${against}`;
}

function itemCard(entry, against) {
  const { item, findings, now, before, groups } = entry;
  const serious = findings.some(([flag]) => !WAITING.includes(flag));
  const rates = groups
    .map((group) => `${percent(group.score)} at ${points(group.mastery)}`)
    .join(", ");
  const curve = now
    ? `The chance of success goes from ${percent(now.curve[0])} to ${percent(now.curve.at(-1))}.`
    : "It has no curve yet.";
  const parameter = ([name, value]) => {
    const was = entry.shift >= NOTICEABLE && before.parameters[name]?.toFixed(2);
    return h(
      "div",
      h("dt", { title: name }, MEANINGS[name]),
      h("dd", value.toFixed(2)),
      was && was !== value.toFixed(2) && h("dd.quiet", `was ${was}`),
    );
  };
  const facts = [
    item.name && item.item,
    item.skills.join(", "),
    item.answers != null && `fitted to ${count(item.answers, "answer")}`,
  ];
  return h(
    `section.card.item${serious ? ".flagged" : ""}`,
    h(
      "div.heading",
      h("h2", item.name ?? item.item),
      findings.map(([flag]) =>
        h(`span.chip.${WAITING.includes(flag) ? "plain" : "bad"}`, flag.replaceAll("_", " ")),
      ),
    ),
    h("p.quiet", facts.filter(Boolean).join(" · ")),
    chart(`${curve} Observed: ${rates || "nothing"}.`, () => figure(entry)),
    findings.map(([, reason]) => h("p.finding", reason)),
    now && h("dl.parameters", Object.entries(now.parameters).map(parameter)),
    h("p.quiet", change(entry, against)),
  );
}

export function itemsView(_, page) {
  const asked = { search: "", order: "flagged", against: null, page: 0 };
  let found, typing;
  let latest = 0;

  async function load() {
    const turn = ++latest;
    const reply = await get("dashboard/api/items", asked);
    if (turn === latest) found = reply;
  }

  function ask(changes, wait = 0) {
    Object.assign(asked, { page: 0 }, changes);
    clearTimeout(typing);
    typing = setTimeout(page.reload, wait);
  }

  function turnTo(number) {
    ask({ page: number });
    scrollTo(0, 0);
  }

  function render() {
    if (!found) return null;
    const { against, versions } = found;
    const banks = [
      ["", "The bank before"],
      ...versions.map((version) => [`${version}`, `Bank ${version}`]),
    ];
    return [
      h(
        "div.toolbar",
        h("h1", "Items"),
        choice("Sort by", ORDERS, asked.order, (order) => ask({ order })),
        choice("Compare with", banks, asked.against ?? "", (version) =>
          ask({ against: version || null }),
        ),
        searchBox("Item, skill or flag", asked.search, (search) => ask({ search }, 200)),
      ),
      tiles(
        ["Items", number(found.items)],
        ["Flagged", number(found.flagged), "worth a look"],
        ["Not calibrated", number(found.waiting), "need more answers"],
        ["Live bank", found.bank_version, against != null && `compared with bank ${against}`],
      ),
      legend(
        ["line", "The live bank's curve"],
        ["line.earlier", "The earlier bank's"],
        [
          "glyph",
          `Share right, with its 90% range, among ${found.sampled ? "a sample of " : ""}${count(found.learners, "learner")}`,
          `color:${ORANGE};--glyph:"●"`,
        ],
      ),
      h(
        "div.cards",
        found.cards.map((entry) => itemCard(entry, against)),
      ),
      !found.matching &&
        h(
          "p",
          found.items ? "No item matches." : "Items appear here as soon as they are answered.",
        ),
      found.pages > 1 &&
        h(
          "div.pager",
          h("button", { disabled: !found.page, onclick: () => turnTo(found.page - 1) }, "Previous"),
          h("span", `Page ${found.page + 1} of ${number(found.pages)}`),
          h(
            "button",
            { disabled: found.page + 1 === found.pages, onclick: () => turnTo(found.page + 1) },
            "Next",
          ),
        ),
    ];
  }

  return { title: "Items", sources: [load], render };
}
