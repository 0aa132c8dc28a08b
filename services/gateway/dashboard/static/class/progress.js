// A class's mean mastery of each skill, over time.

import { axis, chart, escaped, localTime } from "../charts.js";
import { h } from "../view.js";
import { card, legend } from "../widgets.js";
import { count, points } from "../words.js";

/** A line starts once this many have begun its skill, or all who will. */
const FEWEST = 4;
// Okabe and Ito's colours. Each line has its own marker too.
const LINES = [
  ["#0072b2", "circle", "●"],
  ["#d55e00", "square", "■"],
  ["#009e73", "diamond", "◆"],
  ["#cc79a7", "triangle-up", "▲"],
  ["#e69f00", "triangle-down", "▼"],
  ["#333333", "x", "✖"],
];

/** The lines up to `at`, if that is given and the steps are times. */
function upTo(whole, at) {
  const steps = whole.steps.filter((step) => !(at && whole.timed) || step <= at);
  const cut = ({ skill, mastery, learners }) => ({
    skill,
    mastery: mastery.slice(0, steps.length),
    learners: learners.slice(0, steps.length),
  });
  return { ...whole, steps, lines: whole.lines.map(cut).filter(({ learners }) => learners.at(-1)) };
}

export function progressCard(whole, skills, at) {
  if (!whole) return card("Progress", h("p.quiet", "Loading…"));
  const progress = upTo(whole, at);
  const lineOf = new Map(progress.lines.map((line) => [line.skill, line]));
  const lines = skills.filter(({ skill }) => lineOf.has(skill));
  if (!lines.length) return card("Progress", h("p.quiet", "No answers yet."));
  const most = lines.toSorted((a, b) => b.answers - a.answers).slice(0, LINES.length);
  const shown = lines
    .filter((line) => most.includes(line))
    .map(({ skill, name }) => ({ ...lineOf.get(skill), skill: name }));
  const trace = ({ skill, mastery, learners }, at) => ({
    x: progress.timed ? progress.steps.map(localTime) : progress.steps,
    y: mastery.map((mean, step) =>
      learners[step] >= Math.min(FEWEST, learners.at(-1)) ? mean * 100 : null,
    ),
    text: mastery.map(
      (mean, step) =>
        `${escaped(skill)}: ${points(mean)}, over ${count(learners[step], "learner")}`,
    ),
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color: LINES[at][0], width: 2.5 },
    marker: { symbol: LINES[at][1], size: 8, maxdisplayed: 6 },
  });
  const figure = () => ({
    data: shown.map(trace),
    layout: {
      xaxis: axis(progress.timed ? "" : "Answers so far", { showgrid: false, nticks: 6 }),
      yaxis: axis("Class average", { range: [0, 102], dtick: 25 }),
    },
  });
  const said = shown.map(
    ({ skill, mastery }) =>
      `${skill} from ${points(mastery.find((mean) => mean != null))} to ${points(mastery.at(-1))}`,
  );
  const notes = [
    "Each line is the average of those who had begun the skill.",
    progress.sampled && ` From a sample of ${count(progress.learners, "learner")}.`,
    lines.length > shown.length &&
      ` These are the ${shown.length} most answered skills: search to see another.`,
  ];
  return card(
    "Progress",
    legend(
      ...shown.map(({ skill }, at) => [
        "glyph",
        skill,
        `color:${LINES[at][0]};--glyph:"${LINES[at][2]}"`,
      ]),
    ),
    chart(`Mean mastery over time: ${said.join("; ")}`, figure, ".tall"),
    h("p.quiet", notes),
  );
}
