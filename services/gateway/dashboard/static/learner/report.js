// One learner on paper, for a parent or a colleague. It names no other learner.

import { addressState, link } from "../address.js";
import { live } from "../live.js";
import { verdictChip } from "../verdicts.js";
import { h } from "../view.js";
import { card, loading, reportHead, table } from "../widgets.js";
import { count } from "../words.js";
import { sparkline } from "./chart.js";
import { loadLearner } from "./data.js";
import { standingCard, stepsCard, summaryOf } from "./view.js";

const HEADINGS = ["Skill", "Mastery", "From", "Over time", "Where they stand"];

const row = (skill) => [
  skill.name,
  [h("strong", skill.mastery), h("span.quiet", ` (${skill.lower}–${skill.upper})`)],
  count(skill.answers, "answer"),
  sparkline(skill),
  verdictChip(skill),
];

function setup() {
  const state = addressState({ id: "", date: "" });
  const found = live(() => loadLearner(state));
  return () => {
    const shown = found.data;
    if (!shown) return loading(found);
    const { learner: id, name: title, date, skills } = shown;
    const back = link("learner", { id, date });
    return h(
      "div.report",
      reportHead({ title, about: summaryOf(shown), date, back, isReady: true }),
      skills.length
        ? [
            standingCard(shown, 12),
            stepsCard(shown),
            card(
              "Skill by skill",
              table("Skills", HEADINGS, skills.map(row)),
              h(
                "p.quiet",
                "Mastery runs from 0 to 100, and is estimated from the learner's answers and how hard the questions were. The true figure very likely lies in the range beside it, which narrows as they answer more.",
              ),
            ),
          ]
        : h("p", "No answer of this learner has counted yet."),
    );
  };
}

export const learnerReport = { setup };
