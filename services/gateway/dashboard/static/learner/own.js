// A learner's own page. It speaks to them, compares them with nobody, and uses no figure that would
// need explaining. It says nothing kinder than is true.

import { addressState, backLink, link } from "../address.js";
import { live, service } from "../live.js";
import { h } from "../view.js";
import { card, loading } from "../widgets.js";
import { count, inList } from "../words.js";
import { resultMark, resultOf, sparkline } from "./chart.js";
import { loadLearner, namesOf } from "./data.js";
import { stepList } from "./steps.js";

const NEARLY = 70;
const ON_THE_WAY = 45;
const LATEST_SHOWN = 12;

function stageOf({ verdict, mastery }) {
  if (verdict.isDue) return ["good", "Time for a refresher"];
  if (verdict.isMastered) return ["good", "✓ You've got this"];
  if (verdict.needsHelp) return ["plain", "Worth asking for help"];
  if (verdict.isEarly) return ["plain", "Early days"];
  return [
    "plain",
    mastery >= NEARLY ? "Nearly there" : mastery >= ON_THE_WAY ? "On your way" : "Keep practising",
  ];
}

function opening({ skills, answers }) {
  const mastered = skills.filter(({ verdict }) => verdict.isMastered).length;
  if (!answers) return "Once you have answered a few questions, you will see your progress here.";
  if (mastered)
    return `You have answered ${count(answers, "question")} and mastered ${count(mastered, "skill")}. Well done!`;
  return `You have answered ${count(answers, "question")} so far. Every one helps you learn.`;
}

function growthCard({ skills }) {
  const grown = skills.filter(({ hasGrown }) => hasGrown);
  const entry = (skill) => {
    const latest = skill.history.filter(({ retry }) => !retry).slice(-5);
    const right = latest.filter((answer) => resultOf(answer) === "right").length;
    const lately =
      2 * right > latest.length && ` You got ${right} of your last ${latest.length} right.`;
    return h(
      "li",
      h(
        "div",
        h("strong", skill.name),
        h("p.quiet", "You are clearly better at this than you were.", lately),
      ),
      sparkline(skill),
    );
  };
  const best = skills
    .filter(({ verdict }) => !verdict.isEarly && !verdict.needsHelp)
    .toSorted((a, b) => b.mastery - a.mastery)[0];
  return card(
    "How you have grown",
    grown.length
      ? h("ul.grown", grown.map(entry))
      : h(
          "p",
          best && ["Your strongest skill so far is ", h("strong", best.name), ". "],
          "Growth takes a few more questions to show. Keep going, and look here again.",
        ),
  );
}

function skillLine(skill) {
  const [tone, stage] = stageOf(skill);
  const latest = skill.history.slice(-LATEST_SHOWN);
  const [right, part] = ["right", "part"].map(
    (result) => latest.filter((answer) => resultOf(answer) === result).length,
  );
  return h(
    "li",
    { key: skill.skill },
    h("div.heading", h("h3", skill.name), h(`span.chip.${tone}`, stage)),
    h(
      "div.meter",
      { class: { done: skill.verdict.isMastered, early: skill.verdict.isEarly } },
      h("i", { style: `width:${skill.mastery}%` }),
    ),
    h(
      "p.quiet.latest",
      latest.map((answer) => resultMark(answer)),
      ` ${right} of your last ${latest.length} right`,
      part > 0 && `, and ${part} partly right`,
    ),
  );
}

function setup() {
  const state = addressState({ id: "" });
  const { learner } = service.pulse;
  const found = live(() => loadLearner({ id: learner ?? state.id }));
  return () => {
    const shown = found.data;
    if (!shown) return loading(found);
    const { skills, steps, guessing } = shown;
    return h(
      "div.own",
      !learner && backLink(link("learner", { id: state.id }), "The teacher's view"),
      h(
        "div.hello",
        h("h1", shown.name === shown.learner ? "Your progress" : `Hello, ${shown.name}`),
        h("p", opening(shown)),
      ),
      guessing.length > 0 &&
        h(
          "p.past",
          `Some of your answers on ${inList(namesOf(guessing), 2)} were very quick. Take your time, so that they show what you can do.`,
        ),
      steps.length > 0 && card("What to do next", stepList(shown, "learner")),
      skills.length > 0 && [
        growthCard(shown),
        card("Where you are", h("ul.ladder", skills.map(skillLine))),
      ],
    );
  };
}

export const ownView = { setup };
