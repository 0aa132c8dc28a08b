// The learner who is shown: their figures, which are the map's own, and the answers behind them.

import { get, getPages } from "../api.js";
import { rowFrom } from "../verdicts.js";
import { endOfDay, points } from "../words.js";

const MOST_PAGES = 10;

function bySkill(entries, skillOf) {
  const found = new Map();
  for (const entry of entries) {
    if (!found.has(skillOf(entry))) found.set(skillOf(entry), []);
    found.get(skillOf(entry)).push(entry);
  }
  return found;
}

/** A growth or a decline, with the answers on which it happened. */
function changeFrom({ type, data }, answers) {
  const placeOf = (count) => answers.find((each) => each.answers >= count)?.place;
  const [first, last] = [placeOf(data.first_answer ?? data.answers), placeOf(data.answers)];
  return {
    isGrowth: type === "ctm.growth",
    from: points(data.from_mastery),
    to: points(data.to_mastery),
    first,
    last,
    answers: answers.slice(first - 1, last),
  };
}

/** Each of `skills` is a cell of the map with its `name`, `answers` as `history`, and more. */
export async function loadLearner({ id: learner, date }) {
  const at = endOfDay(date);
  const [sent, path] = await Promise.all([
    get("dashboard/api/learner", { learner, at }),
    getPages("v1/trajectory", { learner, limit: 10000 }, "points", MOST_PAGES),
  ]);
  const row = rowFrom(sent.row);
  const answers = bySkill(path.points, (point) => point.skill);
  const events = bySkill(path.events, (event) => event.data.skill);
  const [posteriors, suggestions, inTheWay] = [
    sent.posteriors,
    sent.suggestions,
    sent.in_the_way,
  ].map((pairs) => new Map(pairs));
  const skillFrom = ({ skill, name, group }) => {
    const cell = row.cells.get(skill);
    // The history must end where the figure was read: at the date, or before a newer answer.
    const history = (answers.get(skill) ?? [])
      .filter((each) => each.answers <= cell.answers && !(at && each.time > at))
      .map((each, place) => ({ ...each, place: place + 1 }));
    const changes = (events.get(skill) ?? [])
      .filter(({ type }) => ["ctm.growth", "ctm.decline"].includes(type))
      .filter(({ data }) => data.from_mastery != null)
      .sort((a, b) => a.data.answers - b.data.answers)
      .map((event) => changeFrom(event, history))
      .filter(({ last }) => last);
    return {
      ...cell,
      name,
      group,
      history,
      changes,
      hasGrown: Boolean(changes.at(-1)?.isGrowth) && !cell.verdict.needsHelp,
      posterior: posteriors.get(skill),
      suggestion: suggestions.get(skill),
      missing: inTheWay.get(skill) ?? [],
    };
  };
  const skills = sent.skills.filter(({ skill }) => row.cells.has(skill)).map(skillFrom);
  return {
    learner,
    name: row.name,
    date: at ? date : null,
    skills,
    guessing: sent.skills.filter(({ skill }) => row.guessing.includes(skill)),
    steps: sent.steps,
    answers: row.answers,
    latest: Math.max(0, ...skills.map((skill) => skill.time ?? 0)),
    isCut: Boolean(path.next),
  };
}

export const namesOf = (skills) => skills.map(({ name }) => name);
