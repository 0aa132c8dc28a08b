// The Learner view: for each skill, where they stand, how they got there, and what to try next.

import { get, getPages } from "./api.js";
import { axis, BLUE, chart, escaped, GREY, ORANGE, PALE } from "./charts.js";
import { h, legend, tiles } from "./dom.js";
import { cellOf } from "./heatmap.js";
import {
  ago,
  byName,
  count,
  eventInWords,
  EVENTS,
  lastAnswer,
  number,
  percent,
  points,
} from "./words.js";

const MOST_PAGES = 10;
const SCALE = { range: [-9, 109], tickvals: [0, 25, 50, 75, 100] };

function verdict(row, events, current) {
  if (row.mastered) return ["good", "✓ Mastered"];
  if (row.struggling) return ["bad", "! Needs help"];
  if (current && cellOf(current.row, row.skill)?.slipped) return ["bad", "▼ Slipped"];
  const last = events.findLast(({ type }) => !["ctm.struggling", "ctm.guessing"].includes(type));
  if (last?.type === "ctm.growth") return ["good", "▲ Has grown"];
  return ["plain", row.upper - row.lower > 0.5 ? "Too early to tell" : "Working on it"];
}

function nextInWords(next) {
  if (!next.item) return "There is no item to suggest yet.";
  return [
    h("strong", next.name ?? next.item),
    next.calibrated
      ? `, with a ${percent(next.chance)} chance of success.`
      : ". It is too new to say how hard it is.",
    next.repeat && " Seen before.",
  ];
}

function trajectoryFigure(answers, events) {
  let place = 0;
  const placed = answers.map((point) => ({ ...point, x: point.retry ? place + 0.5 : ++place }));
  const line = [{ x: 0, mastery: answers[0].before }, ...placed.filter((point) => !point.retry)];
  const band = line.slice(1);
  const along = (rows, field) => ({
    x: rows.map((row) => row.x),
    y: rows.map((row) => row[field] * 100),
    mode: "lines",
    hoverinfo: "skip",
  });
  const about = (point) => {
    const result = point.score === 1 ? "right" : point.score === 0 ? "wrong" : percent(point.score);
    const when = point.time == null ? "" : `<br>${new Date(point.time * 1000).toLocaleString()}`;
    return `${escaped(point.item)}: ${result}${point.retry ? " (a retry)" : ""}<br>Mastery ${points(point.mastery)}${when}`;
  };
  const marks = {
    x: placed.map((point) => point.x),
    y: placed.map(({ score }) => (score === 1 ? 105 : score === 0 ? -5 : score * 100)),
    text: placed.map(about),
    hoverinfo: "text",
    mode: "markers",
    marker: {
      size: placed.length > 80 ? 5 : 7,
      color: placed.map(({ score }) => (score === 1 ? BLUE : score === 0 ? ORANGE : GREY)),
      symbol: placed.map(
        ({ score, retry }) =>
          (score === 1 ? "circle" : score === 0 ? "x" : "diamond") + (retry ? "-open" : ""),
      ),
    },
  };
  const notes = events.flatMap((event, number) => {
    const point = band.find(({ answers }) => answers === event.data.answers);
    if (!point) return [];
    const { mark, word, tone } = EVENTS[event.type];
    const color = tone === "good" ? BLUE : ORANGE;
    const ay = (point.mastery > 0.5 ? 1 : -1) * (30 + (number % 2) * 22);
    const xanchor = point.x > 0.85 * place ? "right" : point.x < 0.15 * place ? "left" : "center";
    return {
      x: point.x,
      y: point.mastery * 100,
      text: `${mark} ${word}`,
      font: { color },
      arrowcolor: color,
      arrowhead: 6,
      ax: 0,
      ay,
      xanchor,
      bgcolor: "white",
      bordercolor: color,
      borderpad: 2,
    };
  });
  return {
    data: [
      { ...along(band, "lower"), line: { width: 0 } },
      { ...along(band, "upper"), line: { width: 0 }, fill: "tonexty", fillcolor: PALE },
      { ...along(line, "mastery"), line: { color: BLUE, width: 2.5 } },
      marks,
    ],
    layout: {
      xaxis: axis("Answers", {
        showgrid: false,
        range: [0, place + 1],
        dtick: place < 8 ? 1 : undefined,
      }),
      yaxis: axis("Mastery", SCALE),
      margin: { l: 44, r: 2, t: 4, b: 42 },
      annotations: notes,
    },
  };
}

const posteriorFigure = (cells) => ({
  data: [
    {
      x: cells,
      y: cells.map((_, at) => ((at + 0.5) * 100) / cells.length),
      mode: "lines",
      fill: "tozerox",
      fillcolor: "rgba(31, 95, 153, 0.4)",
      line: { color: BLUE, width: 1.5 },
      hoverinfo: "skip",
    },
  ],
  layout: {
    xaxis: axis("Now", { showgrid: false, rangemode: "tozero", tickvals: [0], ticktext: [" "] }),
    yaxis: axis("", { ...SCALE, showticklabels: false }),
    margin: { l: 2, r: 2, t: 4, b: 42 },
  },
});

function skillCard(row, found, current) {
  const own = (rows, of) => rows.filter((each) => of(each).skill === row.skill);
  const answers = own(found.points, (point) => point);
  // A mastery that was sent under an earlier bank or rules may be none under the live ones.
  const events = own(found.events, (event) => event.data).filter(
    ({ type }) => type !== "ctm.mastered" || row.mastered_once,
  );
  const [tone, word] = verdict(row, events, current);
  const [cells, next] = [current?.posteriors.get(row.skill), current?.suggestions.get(row.skill)];
  const range = `likely ${points(row.lower)} to ${points(row.upper)}`;
  const last = answers.at(-1);
  const story = events
    .slice(-3)
    .map(
      (event) =>
        eventInWords(event) + (event.time ? `, ${ago(Date.parse(event.time) / 1000)}` : ""),
    );
  return h(
    "section.card.skill",
    h("div.heading", h("h2", row.skill), h(`span.chip.${tone}`, word)),
    h(
      "p",
      "Mastery ",
      h("strong.figure", points(row.mastery)),
      `, ${range}. They would get about ${percent(row.expected_score)} of its items right.`,
    ),
    h(
      "div.pair",
      last &&
        chart(
          `${row.skill}: mastery went from ${points(answers[0].before)} to ${points(last.mastery)}`,
          () => trajectoryFigure(answers, events),
        ),
      cells && chart(`Where mastery may be now: ${range}`, () => posteriorFigure(cells)),
    ),
    h(
      "p.quiet",
      [`${count(row.answers, "answer")}, ${lastAnswer(row.time)}`, ...story].join(" · "),
    ),
    next && h("p.next", next.item && "Next: ", nextInWords(next)),
  );
}

export function learnerView(query) {
  const [learner, first] = [query.get("id"), query.get("skill")];
  let found, current;

  async function loadHistory() {
    found = await getPages("v1/trajectory", { learner, limit: 10000 }, "points", MOST_PAGES);
  }

  async function loadCurrent() {
    const { posteriors, suggestions, ...rest } = await get("dashboard/api/learner", { learner });
    current = { ...rest, posteriors: new Map(posteriors), suggestions: new Map(suggestions) };
  }

  function render() {
    if (!found) return null;
    const skills = found.skills
      .filter((row) => row.answers)
      .sort((a, b) => (b.skill === first) - (a.skill === first) || byName(a.skill, b.skill));
    const top = [
      h("p.back", h("a", { href: "#class" }, "← Class")),
      h("h1", found.name ?? learner, found.name && h("small.quiet", ` ${learner}`)),
    ];
    if (!skills.length) return [top, h("p", "No answer of this learner has counted yet.")];
    const names = (rows) =>
      rows
        .slice(0, 3)
        .map((row) => row.skill)
        .join(", ") + (rows.length > 3 ? "…" : "");
    const mastered = skills.filter((row) => row.mastered);
    const needy = skills.filter((row) => verdict(row, [], current)[0] === "bad");
    const next = current?.suggestion;
    return [
      top,
      tiles(
        ["Mastered", `${mastered.length} of ${skills.length}`, names(mastered)],
        ["Needs help with", number(needy.length), names(needy)],
        [
          "Answers",
          number(skills.reduce((sum, row) => sum + row.answers, 0)),
          lastAnswer(Math.max(...skills.map((row) => row.time ?? 0)) || null),
        ],
        [
          "Suggested next",
          next?.item ? (next.name ?? next.item) : "None yet",
          next?.item && `to practise ${next.skill}`,
        ],
      ),
      legend(
        ["line", "Best estimate"],
        ["swatch.band", "Likely range (90%)"],
        ["glyph", "Right", `color:${BLUE};--glyph:"●"`],
        ["glyph", "Wrong", `color:${ORANGE};--glyph:"✖"`],
        ["swatch.cloud", "Now: wider where more likely"],
      ),
      h(
        "div.cards.two",
        skills.map((row) => skillCard(row, found, current)),
      ),
      found.next &&
        h(
          "p.quiet",
          `The charts show the first ${number(found.points.length)} of ${count(found.total, "answer")}.`,
        ),
    ];
  }

  return { title: "Learner", sources: [loadHistory, loadCurrent], render };
}
