// One item: its flags, its curve over how learners did, and its levels or options.

import { axis, BLUE, chart, GREY, ORANGE } from "./charts.js";
import { ItemActions } from "./item_actions.js";
import { h } from "./view.js";
import { count, number, percent, points } from "./words.js";

const NOTICEABLE = 0.005;
const NO_SKILL = "general";
const plain = (value) => value.toFixed(2);
/** Each parameter's name and how it is written. A logistic bank's difficulty is in logits. */
const PARAMETERS = {
  beta: ["Difficulty", (value) => `${points(value)}`],
  b: ["Difficulty", plain],
  alpha: ["Steepness", (value) => value.toFixed(1)],
  a: ["Steepness", plain],
  gamma: ["Guessing", percent],
  c: ["Guessing", percent],
  delta: ["Ceiling", percent],
  d: ["Ceiling", percent],
};

const scoreWords = ({ levels }, share) =>
  `${percent(share)} ${levels.length ? "of the marks" : "right"}`;

function figure(entry) {
  const { now, before, groups, levels } = entry;
  const curve = (version, line) =>
    version && {
      x: version.curve.map((_, at, all) => (100 * at) / (all.length - 1)),
      y: version.curve,
      mode: "lines",
      line,
      hoverinfo: "skip",
    };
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
        `${count(group.answers, "answer")} near mastery ${points(group.mastery)}<br>` +
        `${scoreWords(entry, group.score)}; ${percent(group.predicted)} was expected`,
    ),
    hoverinfo: "text",
    mode: "markers",
    marker: { color: ORANGE, size: 8 },
  };
  return {
    data: [
      curve(before, { color: GREY, width: 1.5, dash: "dash" }),
      curve(now, { color: BLUE, width: 2.5 }),
      observed,
    ].filter(Boolean),
    layout: {
      xaxis: axis("Mastery", { range: [-1, 101], dtick: 25, showgrid: false }),
      yaxis: axis(levels.length ? "Marks" : "Right", {
        range: [-0.04, 1.04],
        dtick: 0.25,
        tickformat: ".0%",
      }),
    },
  };
}

function figureInWords({ now, groups }) {
  const curve = now
    ? `The expected score goes from ${percent(now.curve[0])} to ${percent(now.curve.at(-1))}.`
    : "It has no curve yet.";
  const rates = groups.map((group) => `${percent(group.score)} at ${points(group.mastery)}`);
  return `${curve} Observed: ${rates.join(", ") || "nothing"}.`;
}

/** A table whose second column is a bar. `rows` are { label, share, tone, more }. */
const shares = (headings, rows) =>
  h(
    "table.shares",
    h(
      "thead",
      h(
        "tr",
        headings.map((text) => h("th", { scope: "col" }, text)),
      ),
    ),
    h(
      "tbody",
      rows.map(({ label, share, tone, more }) =>
        h(
          "tr",
          { class: tone },
          h("th", { scope: "row" }, label),
          h("td", h("div.share", { style: { "--share": share } }, percent(share))),
          h("td", more),
        ),
      ),
    ),
  );

function levelTable({ levels, top_level: top, answers }) {
  const marks = (share) => (top ? `${+(share * top).toFixed(1)}` : `${points(share)}`);
  const row = (level) => {
    const range = [...new Set([marks(level.lowest), marks(level.highest)])].join("–");
    return {
      label: top ? `${range} of ${top}` : `${range}%`,
      share: level.answers / answers,
      tone: level.lowest === 1 && "key",
      more: number(level.answers),
    };
  };
  return shares(["Marks", "Share", "Learners"], levels.map(row));
}

function optionTable({ options, other_choices: others }) {
  const total = options.reduce((sum, option) => sum + option.answers, others);
  const row = (option) => ({
    label: [
      option.name ?? "(text not found yet)",
      option.is_key && h("small", " ✓ key"),
      option.is_likely_key && h("small", " likely key"),
    ],
    share: option.answers / total,
    tone: option.is_key ? "key" : option.is_likely_key && "likely",
    more: points(option.mastery),
  });
  const rest = others ? [{ label: "Others", share: others / total }] : [];
  return shares(["Option", "Chosen by", "Their mastery"], [...options.map(row), ...rest]);
}

function parameters({ now, before, shift }) {
  const one = ([name, [meaning, written]]) => {
    if (!(name in now.parameters)) return null;
    const value = written(now.parameters[name]);
    const was =
      shift >= NOTICEABLE && name in before.parameters && written(before.parameters[name]);
    const change = was && was !== value && h("dd.quiet", `was ${was}`);
    return h("div", h("dt", meaning), h("dd", value), change);
  };
  return h("dl.parameters", Object.entries(PARAMETERS).map(one));
}

function change({ now, before, shift }, against) {
  if (!now || against == null) return null;
  if (!before) return `New since bank ${against}`;
  return shift < NOTICEABLE
    ? `As in bank ${against}`
    : `The curve has moved by up to ${count(points(shift), "point")} since bank ${against}`;
}

function findings({ flags, options }) {
  const likely = options.find((option) => option.is_likely_key);
  const evidence = `Stronger learners choose ${likely?.name ? `“${likely.name}”` : "another option"}.`;
  return flags.map(({ flag, reason }) =>
    h("p.finding", flag === "miskeyed" ? `${reason} ${evidence}` : reason),
  );
}

/** `report(item, words)` is called when the user has changed the item. */
export function itemCard(entry, against, report) {
  const { item, flags, answers } = entry;
  const flagged = !item.retired && flags.some((flag) => flag.serious);
  const skills = entry.skills.join(", ");
  const facts = [
    item.name && item.item,
    skills && skills !== NO_SKILL && `Skill: ${skills}`,
    answers
      ? `${scoreWords(entry, entry.mean_score)} in ${count(answers, "answer")}`
      : "No answers",
  ];
  return h(
    "section.card.item",
    { key: item.item, class: { flagged } },
    h(
      "div.heading",
      h("h2", entry.title),
      item.retired && h("span.chip.plain", "retired"),
      flags.map(({ words, serious }) => h(`span.chip.${serious ? "bad" : "plain"}`, words)),
    ),
    h("p.quiet", facts.filter(Boolean).join(" · ")),
    findings(entry),
    chart(figureInWords(entry), () => figure(entry)),
    entry.options.length > 0 && optionTable(entry),
    entry.levels.length > 0 && levelTable(entry),
    entry.now && parameters(entry),
    h("p.quiet", change(entry, against)),
    h(ItemActions, { entry, flagged, report }),
  );
}
