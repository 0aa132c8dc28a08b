// A class's mean mastery of each skill, over time.

import { axis, chart, escaped, localTime } from "./charts.js";
import { card, h, legend } from "./dom.js";
import { byName, count, points } from "./words.js";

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

export function progressCard(progress, skills) {
  if (!progress?.lines.length)
    return card("Progress", h("p.quiet", progress ? "No answers yet." : "Loading…"));
  const rank = new Map(skills.map((skill, at) => [skill, at]));
  const lines = progress.lines
    .filter(({ skill }) => rank.has(skill))
    .sort((a, b) => rank.get(a.skill) - rank.get(b.skill));
  const shown = lines.slice(0, LINES.length).sort((a, b) => byName(a.skill, b.skill));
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
      yaxis: axis("Mean mastery", { range: [0, 102], dtick: 25 }),
    },
  });
  const said = shown.map(
    ({ skill, mastery }) =>
      `${skill} from ${points(mastery.find((mean) => mean != null))} to ${points(mastery.at(-1))}`,
  );
  const notes = [
    "Each line is the mean of those who had begun the skill.",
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
