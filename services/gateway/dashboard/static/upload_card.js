// One chosen file: how it was read, and then what came of sending it.

import { link } from "./address.js";
import { countsInWords, UndoButton } from "./imports.js";
import { classControl, fixControls, optionControls } from "./upload_options.js";
import { preview, remove, submit } from "./uploads.js";
import { h, nextTick } from "./view.js";
import { count, number, percent } from "./words.js";

/** Smaller times are seconds from a start of the file's own, and no dates. */
const EARLIEST_DATE = Date.UTC(2000, 0) / 1000;
const STAGES = {
  reading: ["plain", "Reading…"],
  ready: ["plain", "Not sent yet"],
  refused: ["bad", "Not sent"],
  sending: ["plain", "Sending…"],
  sent: ["good", "Sent"],
};

function when(time, timeZone) {
  if (time < EARLIEST_DATE) return `${number(time)} s`;
  const style = { dateStyle: "medium", timeStyle: "short", timeZone };
  return new Date(time * 1000).toLocaleString(undefined, style);
}

function firstRows({ file, reply, options }) {
  const rows = reply.read.first_rows;
  const columns = Object.entries({
    Learner: (row) => (reply.learner_prefix ?? "") + row.learner,
    Item: (row) => row.item,
    Option: (row) => row.choice,
    Score: (row) => percent(row.score),
    Skill: (row) => row.skills.join(", "),
    Class: (row) => row.cohort,
    Time: (row) => row.time != null && when(row.time, options.timezone ?? "UTC"),
  }).filter(([, cell]) => rows.some(cell));
  const head = columns.map(([name]) => h("th", { scope: "col" }, name));
  const line = (row) => columns.map(([, cell]) => h("td", cell(row)));
  return h(
    "div.first-rows",
    { tabindex: 0, role: "group", "aria-label": `The first answers of ${file.name}` },
    h(
      "table",
      h("thead", h("tr", head)),
      h(
        "tbody",
        rows.map((row) => h("tr", line(row))),
      ),
    ),
  );
}

const list = (kind, texts) =>
  texts.length > 0 &&
  h(
    `ul.${kind}`,
    texts.map((text) => h("li", text)),
  );

function reading(upload) {
  const { rows, learners, items, counts, read, notes } = upload.reply;
  const skills = read.skills ? ` and ${count(read.skills, "skill")}` : "";
  const cautions = [
    counts.repeats > 0 &&
      `${count(counts.repeats, "answer")} came before, and will not count again.`,
    ...notes,
    !read.cohorts.length && "It names no class. Give one below to see these learners together.",
  ];
  return [
    h(
      "p.reading",
      h("strong", `${count(rows, "answer")} from ${count(learners, "learner")}`),
      `, on ${count(items, "item")}${skills}. The mean score is ${percent(read.mean_score)}.`,
    ),
    firstRows(upload),
    list("notes.quiet", read.notes),
    list("notes", cautions.filter(Boolean)),
  ];
}

const rosterInWords = ({ entries, cohorts, added, notes }) => [
  h(
    "p.reading",
    { role: "status" },
    h("strong", `A list of ${count(entries, "learner")}`),
    cohorts > 1 ? ` in ${number(cohorts)} classes. ` : ". ",
    `New to the class: ${number(added.length)}. Names in it replace earlier ones, and nobody is taken out.`,
  ),
  list("notes", notes),
];

function beforeSending(upload) {
  const { stage, reply, problem, file, isRoster } = upload;
  const what = isRoster ? "the list" : reply && count(reply.rows, "answer");
  async function onClick() {
    await submit(upload);
    await nextTick();
    document.getElementById(`upload-${upload.id}`)?.focus();
  }
  return h(
    "fieldset",
    { disabled: stage === "sending", "aria-label": `How to read ${file.name}` },
    problem && [h("p.problem", { role: "alert" }, problem.text), fixControls(upload)],
    reply &&
      h("div", { "aria-busy": stage === "reading" }, isRoster ? rosterInWords(reply) : reading(upload)),
    isRoster ? h("div.fields", classControl(upload)) : optionControls(upload),
    h(
      "div.buttons",
      stage === "refused"
        ? h("button", { onClick: () => preview(upload) }, "Read it again")
        : h(
            "button.primary",
            { disabled: stage !== "ready", onClick },
            what ? `Send ${what}` : "Send",
          ),
      h("button", { onClick: () => remove(upload) }, "Remove"),
    ),
  );
}

function afterSending(upload, undone) {
  const { reply } = upload;
  const close = h("button", { onClick: () => remove(upload) }, "Close");
  const go = (text, ...place) => h("a.button", { href: link(...place) }, text);
  if (upload.isRoster) {
    const cohort = reply.added[0]?.cohort ?? upload.options.cohort;
    const see = go(cohort ? `See ${cohort}` : "See your classes", "class", { cohort });
    return [rosterInWords(reply), h("div.buttons", see, close)];
  }
  if (undone) {
    const state = reply.state === "undone" ? "no longer count" : "are being taken out";
    const again = h(
      "button",
      { onClick: () => preview(upload) },
      "Change the options and send again",
    );
    return [h("p", { role: "status" }, `Its answers ${state}.`), h("div.buttons", again, close)];
  }
  const { cohorts } = reply.read;
  const [first, ...others] = countsInWords(reply.counts);
  return [
    h("p.reading", { role: "status" }, h("strong", first), ` ${others.join(" ")}`),
    list("notes", reply.notes),
    h(
      "div.buttons",
      cohorts.length
        ? cohorts.map((cohort) => go(`See ${cohort}`, "class", { cohort }))
        : go("See the learners", "class", { cohort: "" }),
      reply.counts.counted + reply.counts.accepted > 0 &&
        go("See the items", "items", { file: reply.id }),
      close,
      h(UndoButton, { record: reply }),
    ),
  ];
}

export function uploadCard(upload) {
  const isSent = upload.stage === "sent";
  const undone = isSent && upload.reply.state?.startsWith("undo");
  const [tone, state] = undone ? ["plain", "Undone"] : STAGES[upload.stage];
  return h(
    "section.card.upload",
    { key: upload.id },
    h(
      "div.heading",
      h("h2", { id: `upload-${upload.id}`, tabindex: -1 }, upload.file.name),
      h(`span.chip.${tone}`, state),
    ),
    isSent ? afterSending(upload, undone) : beforeSending(upload),
  );
}
