// The controls for how one file is read: its columns, its options, and the ways out of a refusal.

import { service } from "./live.js";
import { choose, readAsRoster, useKeyFile } from "./uploads.js";
import { h } from "./view.js";
import { choice } from "./widgets.js";
import { count } from "./words.js";

const LEFT_OUT = "left out";
const MARKS = "marks";
/** What a column can be used as, by the service's names. */
const USES = {
  learner: "Learner",
  item: "Item",
  score: "Score",
  [MARKS]: "One item's marks",
  max_score: "Full marks",
  skills: "Skill",
  time: "Date or time",
  cohort: "Class",
  choice: "Option chosen",
  key: "Right option",
  quiz: "Quiz",
  sitting: "Sitting",
  attempt: "Attempt number",
  order: "Order of answers",
  id: "Answer's id",
  hints: "Hints used",
  seconds: "Seconds taken",
  family: "Item's family",
  version: "Quiz's version",
  [LEFT_OUT]: "Left out",
};
const DATES = {
  dmy: "Day, month, year",
  mdy: "Month, day, year",
  ymd: "Year, month, day",
  serial: "Spreadsheet days",
  seconds: "Seconds",
};
const LAYOUTS = { long: "A row for each answer", wide: "A column for each item" };
const ENCODINGS = { cp1252: "Windows (Western)", "utf-16": "Unicode Text (UTF-16)" };
const SWITCHES = {
  negative_marks: "Count marks below 0 as wrong",
  skill_as_item: "Take each row as a new question on its skill",
  same_items: "Use the same items as earlier files",
  again: "Count it even if it was sent before",
};
const MOST_COLUMNS = 300;

/** The changes to the options that give a column a use. An empty use leaves it to the service. */
function withUse({ column, ignore, marks }, heading, use) {
  const others = Object.entries(column).filter(([, named]) => named !== heading);
  const listed = (list, own) => [...list.filter((x) => x !== heading), ...(own ? [heading] : [])];
  const isField = use && use !== LEFT_OUT && use !== MARKS;
  return {
    column: Object.fromEntries(isField ? [...others, [use, heading]] : others),
    ignore: listed(ignore, use === LEFT_OUT),
    marks: listed(marks, use === MARKS),
  };
}

function chosenUse({ column, ignore, marks }, heading) {
  if (ignore.includes(heading)) return LEFT_OUT;
  if (marks.includes(heading)) return MARKS;
  return Object.keys(column).find((field) => column[field] === heading);
}

function columnChoices(upload) {
  const { options, reply, headings } = upload;
  const one = (heading) => {
    const use = chosenUse(options, heading) ?? reply?.read.columns[heading] ?? "";
    const other = use && !(use in USES) ? [[use, use[0].toUpperCase() + use.slice(1)]] : [];
    const uses = [["", "Work it out"], ...other, ...Object.entries(USES)];
    return choice(heading, uses, use, (wanted) =>
      choose(upload, withUse(options, heading, wanted)),
    );
  };
  return [
    h("div.fields.uses", headings.slice(0, MOST_COLUMNS).map(one)),
    headings.length > MOST_COLUMNS && h("p.quiet", `The first ${MOST_COLUMNS} are listed.`),
  ];
}

function typed(upload, label, name, settings = {}) {
  const onInput = ({ target }) =>
    choose(upload, { [name]: target.value || null }, { typing: true });
  const input = h("input", { type: "text", value: upload.options[name], onInput, ...settings });
  return h("label", h("span", label), input);
}

const picked = (upload, label, name, usual, values) =>
  choice(label, [["", usual], ...Object.entries(values)], upload.options[name] ?? "", (value) =>
    choose(upload, { [name]: value || null }),
  );

function keyFile(upload, label) {
  const onChange = ({ target }) => {
    if (target.files.length) useKeyFile(upload, target.files[0]);
    target.value = "";
  };
  return h(
    "label",
    h("span", label),
    h("span.picker", upload.keyName ?? "Choose a file…", h("input", { type: "file", onChange })),
  );
}

function noAnswerCodes(upload) {
  const onChange = ({ target }) => choose(upload, { no_answer: target.value.match(/\S+/g) ?? [] });
  const value = upload.options.no_answer.join(" ");
  return h(
    "label",
    h("span", "Codes for no answer"),
    // It is read when it is left, so a redraw meanwhile must not write over what is being typed.
    h("input", { type: "text", key: value, defaultValue: value, placeholder: "-1 99", onChange }),
  );
}

function toggle(upload, [name, label]) {
  const onChange = ({ target }) => choose(upload, { [name]: target.checked || null });
  const checked = Boolean(upload.options[name]);
  return h("label.tick", h("input", { type: "checkbox", checked, onChange }), label);
}

const ZONES = Object.fromEntries(Intl.supportedValuesOf("timeZone").map((zone) => [zone, zone]));
const MARK = { type: "number", min: 0, step: "any" };

export const classControl = (upload) => typed(upload, "Class, if the file names none", "cohort");

export const optionControls = (upload) => [
  h(
    "div.fields",
    classControl(upload),
    typed(upload, "Quiz's name", "quiz"),
    typed(upload, "Full marks", "max_score", MARK),
    keyFile(upload, "Answer key, to mark options"),
  ),
  upload.keyProblem && h("p.problem", { role: "alert" }, upload.keyProblem),
  upload.headings.length > 0 &&
    h(
      "details",
      h("summary", `Choose what each column is (${count(upload.headings.length, "column")})`),
      columnChoices(upload),
    ),
  h(
    "details",
    h("summary", "More options"),
    h(
      "div.fields",
      picked(upload, "Layout", "layout", "Work it out", LAYOUTS),
      picked(upload, "Dates", "dates", "Work it out", DATES),
      picked(upload, "Time zone", "timezone", "UTC", ZONES),
      picked(upload, "Encoding", "encoding", "UTF-8", ENCODINGS),
      typed(upload, "Sheet of the workbook", "sheet"),
      noAnswerCodes(upload),
      typed(upload, "Learner, if it is one learner's log", "learner"),
      typed(upload, "What joins several skills", "skill_separator"),
    ),
    Object.entries(SWITCHES).map((each) => toggle(upload, each)),
  ),
];

/** The changes to the options that one of a refusal's fixes stands for. */
function withFix(options, option, value) {
  if (option === "ignore") return withUse(options, value, LEFT_OUT);
  if (option === "column") {
    const [, field, heading] = /^(.*?)=(.*)$/s.exec(value);
    return withUse(options, heading, field);
  }
  return { [option]: Array.isArray(options[option]) ? [...options[option], value] : value || true };
}

function fixInWords({ option, value }) {
  const [field, heading] = value.split(/=(.*)/s);
  const words = {
    column: `Use “${heading}” as: ${USES[field] ?? field}`,
    ignore: `Leave out “${value}”`,
    marks: value === "*" ? "Read them as marks" : `Read “${value}” as marks`,
    no_answer: `Read “${value}” as no answer`,
    max_score: `Set full marks to ${value}`,
    dates: `Read as: ${DATES[value]}`,
    layout: `Read as: ${LAYOUTS[value]}`,
    encoding: `Read as: ${ENCODINGS[value]}`,
  };
  return words[option] ?? SWITCHES[option] ?? "Read it that way";
}

const ASKED = { quiz: "name the quiz", sheet: "name the sheet", learner: "name the learner" };

function fixControl(upload, fix) {
  const { when, option, value, ask } = fix;
  const apply = (more) => choose(upload, withFix(upload.options, option, value + more));
  if (!ask)
    return [h("span", `${when}:`), h("button", { onClick: () => apply("") }, fixInWords(fix))];
  if (ask === "FILE") return keyFile(upload, `${when}, choose the key's file:`);
  const among = { HEADING: upload.headings, ZONE: Object.keys(ZONES) }[ask];
  if (among) {
    const choices = [["", "Choose…"], ...among.map((each) => [each, each])];
    const use = option === "column" && USES[value.split("=")[0]];
    const what = ask === "ZONE" ? "it" : use ? `the column for “${use}”` : "the column";
    return choice(`${when}, choose ${what}:`, choices, "", (chosen) => chosen && apply(chosen));
  }
  const onSubmit = (event) => {
    event.preventDefault();
    apply(event.target.elements[0].value.trim());
  };
  const label =
    ask === "N"
      ? `${when.replace(/(one )?N$/, "the same number")}, give it:`
      : `${when}, ${ASKED[option] ?? "name it"}:`;
  const input = h("input", { required: true, ...(ask === "N" ? MARK : { type: "text" }) });
  return h("form", { onSubmit }, h("label", h("span", label), input), h("button", "Apply"));
}

/** A file in which no item was found may be a roster. */
const rosterFix = (upload) =>
  upload.problem.fixes.some(({ option, value }) => option === "column" && value === "item=") &&
  h(
    "li",
    h("span", "If it lists a class's learners and their names:"),
    service.pulse?.is_admin
      ? h("button", { onClick: () => readAsRoster(upload) }, "Read it as a class list")
      : h("span", "that takes an admin key."),
  );

/** A control for each of a refusal's fixes. */
export const fixControls = (upload) =>
  upload.problem.fixes.length > 0 &&
  h(
    "ul.fixes",
    rosterFix(upload),
    upload.problem.fixes.map((fix) =>
      h("li", { key: JSON.stringify(fix) }, fixControl(upload, fix)),
    ),
  );
