// The Learner view, for their teacher: what to do next, then each skill with its answers.

import { addressState, backLink, link } from "../address.js";
import { live } from "../live.js";
import { verdictChip } from "../verdicts.js";
import { h, ref } from "../view.js";
import { card, loading, table } from "../widgets.js";
import { count, day, endOfDay, inList, lastAnswer, percent, points } from "../words.js";
import { resultInWords, resultMark, trajectory, trajectoryLegend } from "./chart.js";
import { loadLearner, namesOf } from "./data.js";
import { stepList } from "./steps.js";

export const summaryOf = ({ learner, name, answers, skills, latest }) =>
  [
    name !== learner && `ID ${learner}`,
    `${count(answers, "answer")} on ${count(skills.length, "skill")}`,
    latest && `last on ${day(latest)}`,
  ]
    .filter(Boolean)
    .join(" · ");

/** `most` is how many skills a line may name. */
export function standingCard({ skills, guessing }, most) {
  const having = (flag) => skills.filter(({ verdict }) => verdict[flag]);
  const lines = [
    ["Guessing rapidly on", guessing, "bad"],
    ["Needs help with", having("needsHelp"), "bad"],
    ["Due for review", having("isDue"), "plain"],
    ["Has mastered", having("isMastered"), "good"],
    ["Has grown in", skills.filter(({ hasGrown }) => hasGrown), "good"],
    ["Still learning", skills.filter(({ verdict }) => !verdict.mark), "plain"],
    ["Too few answers to tell", having("isEarly"), "plain"],
  ];
  const line = ([title, listed, tone]) =>
    listed.length > 0 &&
    h("div", h("dt", h(`span.chip.${tone}`, title)), h("dd", inList(namesOf(listed), most)));
  return card("Where they stand", h("dl.standing", lines.map(line)));
}

export const stepsCard = (shown) =>
  card(
    "What comes next",
    shown.steps.length
      ? stepList(shown, "teacher")
      : h("p", "Nothing is left to learn or review among the skills that are known here."),
  );

/** Its rows are made only once it is opened, since a history may be long. */
const Answers = {
  props: ["title", "answers"],
  setup(props) {
    const isOpen = ref(false);
    const row = (answer) => [
      `${answer.place}. ${answer.item}`,
      [resultMark(answer), " ", resultInWords(answer)],
      points(answer.mastery),
      ...(props.answers.some(({ time }) => time) ? [answer.time && day(answer.time)] : []),
    ];
    return () => {
      const rows = isOpen.value ? props.answers.map(row) : [];
      const headings = ["Question", "Result", "Mastery after", "Date"].slice(0, rows[0]?.length);
      return h(
        "details.answers",
        { onToggle: ({ target }) => (isOpen.value = target.open) },
        h("summary", props.title),
        isOpen.value && table(props.title, headings, rows),
      );
    };
  },
};

function changeInWords({ isGrowth, from, to, first, last }) {
  const on = first === last ? `answer ${last}` : `answers ${first} to ${last}`;
  return `${isGrowth ? "Grew" : "Slipped"} from about ${from} to ${to}, on ${on}`;
}

function suggestionInWords({ item, name, calibrated, chance, repeat }) {
  const odds = calibrated
    ? `. Their chance of success is ${percent(chance)}.`
    : ". It is too new to say how hard it is.";
  return ["To try next: question ", h("strong", name ?? item), odds, repeat && " Seen before."];
}

function skillCard(skill, isChosen) {
  const { name, mastery, lower, upper, expected, history, time, due, missing, suggestion } = skill;
  const facts = [time && lastAnswer(time), due && `review on ${day(due)}`].filter(Boolean);
  return h(
    "section.card.skill",
    { key: skill.skill, class: { chosen: isChosen } },
    h("div.heading", h("h2", name), verdictChip(skill)),
    h(
      "p",
      "Mastery ",
      h("strong.figure", mastery),
      `, likely ${lower} to ${upper}. They would get about ${expected}% of its questions right.`,
    ),
    missing.length > 0 && h("p.quiet", `It builds on ${inList(missing, 3)}, not yet mastered.`),
    trajectory(skill),
    skill.changes.map((change) =>
      h(Answers, { title: changeInWords(change), answers: change.answers, class: "change" }),
    ),
    h(Answers, {
      title: [
        `All ${count(history.length, "answer")}`.replace(/^All 1 /, "The one "),
        ...facts,
      ].join(" · "),
      answers: history,
    }),
    suggestion?.item && h("p.next", suggestionInWords(suggestion)),
  );
}

function setup() {
  const state = addressState({ id: "", skill: null, date: "" });
  const found = live(() => loadLearner(state));
  return () => {
    const shown = found.data;
    if (!shown) return loading(found);
    const { learner: id, date } = shown;
    const isChosen = ({ skill }) => skill === state.skill;
    const skills = shown.skills.toSorted((a, b) => isChosen(b) - isChosen(a));
    const top = [
      backLink("#class", "Class"),
      h(
        "div.toolbar",
        h("div.title", h("h1", shown.name), h("p.quiet", summaryOf(shown))),
        h("a.action", { href: link("own", { id }) }, "Their own page"),
        h("a.action", { href: link("learner-report", { id, date }) }, "Report"),
      ),
      date &&
        h(
          "p.past",
          `This is the learner as they stood at the end of ${day(endOfDay(date))}. `,
          h("button.bare", { onClick: () => (state.date = "") }, "Back to today"),
        ),
    ];
    if (!skills.length && !shown.guessing.length)
      return [top, h("p", "No answer of this learner has counted yet.")];
    return [
      top,
      h("div.cards.two", standingCard(shown, 4), stepsCard(shown)),
      skills.length > 0 && trajectoryLegend(),
      h(
        "div.cards.two.uneven",
        skills.map((skill) => skillCard(skill, isChosen(skill))),
      ),
      shown.isCut && h("p.quiet", "The charts and lists stop at the first 100,000 answers."),
    ];
  };
}

export const learnerView = { setup };
