// The map's columns. An open group has one for each skill, and a closed group one for them all.

import { count } from "../words.js";
import { mean } from "./data.js";

const skillColumn = ({ skill, name, group, mean }) => ({
  key: `skill:${skill}`,
  skill,
  name,
  group,
  mean,
  cellOf: (row) => row.cells.get(skill),
  isGuessed: (row) => row.guessing.includes(skill),
});

/** Its figure is the average of those that it hides, and it needs help if any of them does. */
function groupColumn(group, skills, rows) {
  function cellOf(row) {
    const cells = skills.map(({ skill }) => row.cells.get(skill)).filter(Boolean);
    if (!cells.length) return undefined;
    const having = (flag) => cells.filter(({ verdict }) => verdict[flag]).length;
    const [mastered, needy] = [having("isMastered"), having("needsHelp")];
    const isEarly = having("isEarly") === cells.length;
    const word = `average of ${count(cells.length, "skill")}, ${mastered} mastered`;
    return {
      mastery: mean(cells.map((cell) => cell.mastery)),
      answers: cells.reduce((sum, cell) => sum + cell.answers, 0),
      time: Math.max(...cells.map((cell) => cell.time ?? 0)) || null,
      verdict: {
        word: needy ? `${word}, needs help with ${needy}` : word,
        mark: needy ? "help" : mastered === skills.length ? "mastered" : isEarly ? "early" : null,
      },
    };
  }
  return {
    key: `group:${group}`,
    name: group,
    heading: `Average of ${count(skills.length, "skill")}`,
    group,
    isClosed: true,
    mean: mean(rows.map((row) => cellOf(row)?.mastery).filter((value) => value != null)),
    cellOf,
    isGuessed: (row) => skills.some(({ skill }) => row.guessing.includes(skill)),
  };
}

/** Neighbours that have the same `group`, as lists. */
export function inGroups(entries) {
  const runs = [];
  for (const entry of entries) {
    if (runs.length && runs.at(-1)[0].group === entry.group) runs.at(-1).push(entry);
    else runs.push([entry]);
  }
  return runs;
}

export const columnsOf = (skills, rows, isOpen = () => true) =>
  inGroups(skills).flatMap((run) => {
    const [{ group }] = run;
    return group === null || isOpen(group) ? run.map(skillColumn) : groupColumn(group, run, rows);
  });
