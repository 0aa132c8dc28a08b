// For a class that came from an LMS: trouble with its roster, and what goes to its gradebook.

import { get, send } from "./api.js";
import { live } from "./live.js";
import { announce } from "./notices.js";
import { h, reactive } from "./view.js";
import { clockTime, count } from "./words.js";

function setup({ cohort }) {
  const source = live(() => get("v1/lti/course", { cohort }));
  const form = reactive({ found: null, chosen: [], problem: null, busy: false });

  async function attempt(action) {
    Object.assign(form, { busy: true, problem: null });
    try {
      await action();
    } catch (problem) {
      form.problem = problem.message;
    }
    form.busy = false;
  }

  const open = () =>
    attempt(async () => {
      form.found = await get("v1/lti/gradebook", { cohort });
      form.chosen = [...form.found.skills];
    });

  const save = (skills) =>
    attempt(async () => {
      await send("PUT", "v1/lti/gradebook", { cohort }, { skills });
      form.found = null;
      announce(skills.length ? "Mastery will go to the gradebook." : "No more grades will be sent.");
      await source.reload();
    });

  function box({ skill, name }) {
    const onChange = ({ target }) => {
      form.chosen = form.chosen.filter((each) => each !== skill);
      if (target.checked) form.chosen.push(skill);
    };
    const checked = form.chosen.includes(skill);
    const input = h("input", { type: "checkbox", checked, onChange });
    return h("label.tick", { key: skill }, input, name);
  }

  function choices({ options, unavailable, skills }) {
    const button = (tag, text, onClick, disabled = false) =>
      h(tag, { onClick, disabled: disabled || form.busy }, text);
    return h(
      "section.card",
      h("h2", "Send mastery to the gradebook"),
      h(
        "p.quiet",
        unavailable
          ? `${unavailable}.`
          : options.length
            ? "Each skill that you tick becomes a column, marked out of 100. It follows new answers " +
              "and regrades, and counts towards the course's total unless you give it no weight."
            : "Skills are listed here once somebody in the class has answered.",
      ),
      !unavailable && h("div.toolbar", { role: "group", "aria-label": "Skills" }, options.map(box)),
      h(
        "div.toolbar",
        button("button.primary", "Send these", () => save(form.chosen), !form.chosen.length),
        skills.length > 0 && button("button", "Stop sending", () => save([])),
        button("button.bare", "Cancel", () => (form.found = null)),
      ),
    );
  }

  function summary({ skills, grades_sent: sent, may_change: mayChange }) {
    const state = skills.length
      ? `Mastery of ${count(skills.length, "skill")} goes to the gradebook.` +
        (sent ? ` Last sent at ${clockTime(sent)}.` : "")
      : "Nothing goes to the gradebook.";
    return h(
      "p.quiet",
      `${state} `,
      mayChange && h("button", { onClick: open, disabled: form.busy }, "Gradebook…"),
    );
  }

  return () => {
    const course = source.data?.course;
    if (!course) return null;
    const problems = [...course.problems.map((text) => `${text}.`), form.problem].filter(Boolean);
    return h(
      "div.gradebook",
      problems.map((text) => h("p.problem", { role: "alert" }, text)),
      form.found ? choices(form.found) : summary(course),
    );
  };
}

/** Give it the cohort as its `key` too. It shows nothing for a cohort that is no LMS's course. */
export const gradebookCard = { props: ["cohort"], setup };
