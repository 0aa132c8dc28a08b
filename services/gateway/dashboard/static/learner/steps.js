// What a learner should take next, in words for their teacher and for themselves.

import { h } from "../view.js";

/** For each kind of step and each reader: a verb, and a reason. */
const WORDS = {
  review: {
    teacher: ["Review", "It was mastered a while ago, and may be fading."],
    learner: ["Refresh", "You learned this a while ago. A few questions will help it stick."],
  },
  start: {
    teacher: ["Start", "Nothing stands in the way."],
    learner: ["Start", "You are ready for this one."],
  },
  help: {
    teacher: ["Reteach", "Their answers show that they need help with it."],
    learner: [
      "Get a hand with",
      "This one is tricky for now. Ask your teacher to go through an example.",
    ],
  },
  early: {
    teacher: ["Ask more on", "There are too few answers to tell."],
    learner: ["Try more of", "A few more questions will show what you can do."],
  },
  practise: {
    teacher: ["Practise", "Begun, and not yet mastered."],
    learner: ["Keep going with", "You have made a start. More practice will move you on."],
  },
};

function kindOf({ skill, is_review: isReview }, skills) {
  const verdict = skills.find((each) => each.skill === skill)?.verdict;
  if (isReview) return "review";
  if (!verdict) return "start";
  return verdict.needsHelp ? "help" : verdict.isEarly ? "early" : "practise";
}

/** `reader` is "teacher" or "learner". Each reason is given once. */
export function stepList({ steps, skills }, reader) {
  const kinds = steps.map((step) => kindOf(step, skills));
  const entry = ({ name }, at) => {
    const [verb, reason] = WORDS[kinds[at]][reader];
    return h(
      "li",
      `${verb} `,
      h("strong", name),
      kinds.indexOf(kinds[at]) === at && h("p.quiet", reason),
    );
  };
  return h("ol.steps", steps.map(entry));
}
