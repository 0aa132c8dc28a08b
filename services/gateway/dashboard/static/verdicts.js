// Where a learner stands on a skill, as the service judged it, and how each view shows that.

import { h } from "./view.js";

/** In the order of the service's `Verdict`. `mark` is a class in class.css. */
const VERDICTS = [
  { word: "Too few answers to tell", tone: "plain", mark: "early", isEarly: true },
  { word: "Still learning", tone: "plain" },
  { word: "Mastered", tone: "good", mark: "mastered", isMastered: true },
  { word: "Mastered, due for review", tone: "good", mark: "due", isMastered: true, isDue: true },
  { word: "Needs help", tone: "bad", mark: "help", needsHelp: true },
  { word: "Has slipped", tone: "bad", mark: "help", needsHelp: true },
];

/** One of a row's cells, which the service sends as a list. */
export function cellFrom(sent) {
  const [skill, mastery, lower, upper, expected, answers, verdict, time, due] = sent;
  return { skill, mastery, lower, upper, expected, answers, verdict: VERDICTS[verdict], time, due };
}

/** A learner's row, with `cells` as a map by skill. */
export const rowFrom = (sent) => ({
  ...sent,
  cells: new Map(sent.cells.map(cellFrom).map((cell) => [cell.skill, cell])),
});

export const verdictChip = ({ verdict }) => h(`span.chip.${verdict.tone}`, verdict.word);

/** The class of one of the five colours. */
export const levelOf = (mastery) => `level-${Math.min(Math.floor(mastery / 20), 4)}`;
