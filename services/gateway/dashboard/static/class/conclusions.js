// The service's conclusions about a class, in a teacher's words. The page and the report share them.

import { link } from "../address.js";
import { h, ref } from "../view.js";
import { card } from "../widgets.js";
import { ago, count, day, inList, number, signed } from "../words.js";

export const learnerLink = (shown, learner, skill) =>
  link("learner", { id: learner, skill, date: shown.date });

const nameLink = (shown, learner, skill) =>
  h("a", { href: learnerLink(shown, learner, skill) }, shown.rowOf.get(learner)?.name ?? learner);

const skillName = (shown, skill) => shown.skillOf.get(skill)?.name ?? skill;
const skillNames = (shown, skills, most) =>
  inList(
    skills.map((skill) => skillName(shown, skill)),
    shown.isPrinted ? 12 : most,
  );

/** A list that shows its first few entries until the rest are asked for. */
const Few = {
  props: ["tag", "entries", "first", "entry"],
  setup(props) {
    const isWhole = ref(false);
    return () => {
      const { tag, entries, first, entry } = props;
      const isLong = entries.length > first + 1;
      const toggle = {
        "aria-expanded": isWhole.value,
        onClick: () => (isWhole.value = !isWhole.value),
      };
      return [
        h(tag, (isLong && !isWhole.value ? entries.slice(0, first) : entries).map(entry)),
        isLong &&
          h(
            "button.bare",
            toggle,
            isWhole.value ? "Show fewer" : `Show all ${number(entries.length)}`,
          ),
      ];
    };
  },
};

const few = (shown, tag, entries, first, entry) =>
  entries.length > 0 && h(Few, { tag, entries, first: shown.isPrinted ? Infinity : first, entry });

const names = (shown, learners, skill, first = 5) =>
  few(shown, "ul.names", learners, first, (id) => h("li", { key: id }, nameLink(shown, id, skill)));

const ofThem = (some, all) =>
  some < all
    ? `${number(some)} of them`
    : all === 1
      ? "This learner"
      : all === 2
        ? "Both"
        : `All ${number(all)}`;

function weakSkill(shown, { skill, reteach, low, prerequisite, wrong_option: wrong }, showInMap) {
  const { name, mean, begun, mastered } = shown.skillOf.get(skill);
  const lookLow = `${number(low)} ${reteach.length ? `other${low === 1 ? "" : "s"}` : `of ${number(begun)}`} ${low === 1 ? "looks" : "look"} low`;
  const advice = low > reteach.length ? " A few more questions would settle it." : "";
  return h(
    "div.weak",
    { key: skill },
    h("h3", name),
    h("p.quiet", `Class average ${mean} · ${number(mastered)} of ${number(begun)} mastered`),
    h(
      "p.conclusion",
      reteach.length
        ? `Reteach to ${count(reteach.length, "learner")}`
        : "Check with the whole class",
    ),
    names(shown, reteach, skill),
    prerequisite &&
      h(
        "p.cause",
        `${ofThem(prerequisite.learners, reteach.length)} ${prerequisite.learners === 1 ? "is" : "are"} also low on `,
        h("strong", skillName(shown, prerequisite.skill)),
        ", which it builds on. Start there.",
      ),
    wrong &&
      h(
        "p.cause",
        `${ofThem(wrong.learners, reteach.length)} chose the same wrong answer`,
        wrong.option && [", ", h("strong", wrong.option), ","],
        " to ",
        h("strong", wrong.item),
        !/[.?!]$/.test(wrong.item) && ".",
      ),
    low > 0 &&
      h(
        "p",
        `${lookLow}, but it is too early to be sure.${advice} `,
        showInMap && h("button.bare", { onClick: () => showInMap(skill) }, "See who"),
      ),
  );
}

/** `showInMap(skill)` brings up that skill's column. Paper has none. */
export function weakestCard(shown, showInMap) {
  const { weakest, too_few: tooFew } = shown.conclusions;
  const judged = shown.skills.filter(({ skill, begun }) => begun && !tooFew.includes(skill));
  const others = shown.skills.filter(
    (s) => s.need_help && !weakest.some((w) => w.skill === s.skill),
  );
  const none = judged.length
    ? `Nothing needs reteaching among the ${count(judged.length, "skill")} with enough answers.`
    : "Too few answers to tell yet.";
  const unsure = tooFew.filter((skill) => !weakest.some((weak) => weak.skill === skill));
  const [lowest] = judged.toSorted((a, b) => a.mean - b.mean);
  return card(
    "What to reteach",
    weakest.length
      ? h(
          "div.weakest",
          weakest.map((weak) => weakSkill(shown, weak, showInMap)),
        )
      : h("p.conclusion", none),
    !weakest.length &&
      judged.length > 1 &&
      h(
        "p",
        "The lowest is ",
        h("strong", lowest.name),
        `, with a class average of ${lowest.mean}.`,
      ),
    others.length > 0 &&
      h(
        "p.quiet",
        `Some also need help with ${skillNames(
          shown,
          others.map(({ skill }) => skill),
          3,
        )}.`,
      ),
    unsure.length > 0 &&
      h(
        "p.quiet",
        `Most learners have too few answers to tell on ${skillNames(shown, unsure, 3)}.`,
      ),
  );
}

export function needyCard(shown) {
  const { needy, judged, not_begun: notBegun } = shown.conclusions;
  const unsure = shown.rows.length - notBegun.length - judged;
  const entry = ({ learner, skills, guessing }) =>
    h(
      "li",
      { key: learner },
      nameLink(shown, learner, skills[0] ?? guessing[0]),
      guessing.length > 0 &&
        h("p.warning", `Answering too fast to have read it: ${skillNames(shown, guessing, 2)}`),
      skills.length > 0 && h("p.quiet", skillNames(shown, skills, 2)),
    );
  const verdict = needy.length
    ? `${number(needy.length)} of ${count(shown.rows.length, "learner")}`
    : !judged
      ? "Too few answers to tell yet."
      : unsure
        ? `None of the ${number(judged)} with enough answers.`
        : "Nobody, on the skills with enough answers.";
  const silent = notBegun.map((learner) => shown.rowOf.get(learner).name);
  return card(
    "Who needs help",
    h("p.conclusion", verdict),
    few(shown, "ul.people", needy, 3, entry),
    judged > 0 &&
      unsure > 0 &&
      h("p.quiet", `Too few answers to tell for ${count(unsure, "learner")}.`),
    silent.length > 0 &&
      h("p.quiet", `No answers yet from ${inList(silent, shown.isPrinted ? 40 : 3)}.`),
  );
}

function gainsInWords(shown, gains) {
  if (shown.isPaged) return h("p.quiet", "Choose a class to see what it gained.");
  if (gains === undefined) return h("p.quiet", "Working it out…");
  if (gains === null) return h("p.quiet", "Choose a date before the one that the page shows.");
  const { overall, skills } = gains;
  if (!overall) return h("p.conclusion", "Too few answers in this time to tell.");
  const size = count(Math.abs(overall.gain), "point");
  const verdict = {
    rose: `Up by about ${size}`,
    fell: `Down by about ${size}`,
    unclear: "No clear change overall",
  };
  const how = overall.change === "unclear" ? "It could be anything from" : "Likely";
  const range = `${how} ${signed(overall.lower)} to ${signed(overall.upper)}`;
  const entry = ({ skill, gain, change }) =>
    h(
      "li",
      { key: skill },
      h("span", skillName(shown, skill)),
      h(`span.chip.${change === "rose" ? "good" : "bad"}`, signed(gain)),
    );
  return [
    h("p.conclusion", verdict[overall.change]),
    h("p.quiet", `${range}, over ${count(overall.learners, "learner")}.`),
    few(shown, "ul.amounts", skills, 3, entry),
  ];
}

/** `since` is the control for choosing a date, or words that say which was chosen. */
export const gainsCard = (shown, gains, since) =>
  h(
    "section.card",
    h("div.heading", h("h2", "What the class gained"), since),
    gainsInWords(shown, gains),
  );

export function reviewCard(shown) {
  const { review, next_due: next } = shown.conclusions;
  const due = review.filter(({ learners }) => learners.length);
  const entry = ({ skill, learners, soon }) => {
    const who = learners.map((learner) => shown.rowOf.get(learner).name);
    const later = soon ? `${count(soon, who.length ? "other" : "learner")} within a week` : "";
    const now = who.length ? `Now for ${inList(who, shown.isPrinted ? 40 : 2)}` : "";
    return h(
      "li",
      { key: skill },
      h("strong", skillName(shown, skill)),
      h("p.quiet", [now, later].filter(Boolean).join("; ")),
    );
  };
  const why = !shown.skills.some(({ mastered }) => mastered)
    ? "A skill comes up for review some time after it is mastered."
    : !shown.isDated
      ? "These answers have no dates, so nothing can fall due."
      : !next && !review.length
        ? "None is planned, since no forgetting has been measured on these skills."
        : !review.length && `The first review falls due on ${day(next)}.`;
  return card(
    "Due for review",
    h("p.conclusion", due.length ? `${count(due.length, "skill")} to go over` : "Nothing is due."),
    few(shown, "ul.people", review, 3, entry),
    why && h("p.quiet", why),
  );
}

export function newsCard(shown) {
  const entry = ({ learner, skill, is_mastery: isMastery, time }) =>
    h(
      "li",
      { key: JSON.stringify([learner, skill]) },
      nameLink(shown, learner, skill),
      h(
        "p.quiet",
        `${isMastery ? "Mastered" : "Grew in"} ${skillName(shown, skill)}`,
        time && ` · ${ago(time)}`,
      ),
    );
  return card(
    "Worth a word of praise",
    few(shown, "ul.people", shown.news, 6, entry) ||
      h("p.quiet", "Growth and mastery show here once the answers leave little doubt of them."),
  );
}
