// Getting started: sending the first answer, and dropping a file.

import { request } from "./api.js";
import { card, choice, h } from "./dom.js";
import { count } from "./words.js";

const MOST_BYTES = 16 * 1024 * 1024;
const DATES = [
  ["", "Work it out"],
  ["dmy", "Day, month, year"],
  ["mdy", "Month, day, year"],
  ["ymd", "Year, month, day"],
  ["serial", "Spreadsheet days"],
  ["seconds", "Unix seconds"],
];

const example = (label, text) =>
  h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);

export function sendView(_, page) {
  const options = { cohort: null, max_score: null, dates: null };
  let outcome, failed, over;

  function show(text, isFailure) {
    [outcome, failed] = [text, isFailure];
    page.render();
  }

  async function send(file) {
    over = false;
    if (!file) return page.render();
    if (file.size > MOST_BYTES)
      return show(`${file.name} is over 16 MiB. Use ctm-stream send.`, true);
    show(`Reading ${file.name}…`);
    try {
      const reply = await request(
        "v1/imports",
        { name: file.name, ...options },
        { method: "POST", body: file },
      );
      const { id, rows, learners, counts, read, notes } = await reply.json();
      const sent = `Sent ${count(rows, "response")} of ${count(learners, "learner")}.`;
      const repeats = counts.repeats
        ? [`${count(counts.repeats, "repeat")} did not count again.`]
        : [];
      show([sent, ...repeats, ...read.notes, ...notes, `This is import ${id}.`].join(" "));
      page.announce(outcome);
    } catch (error) {
      show(error.message, true);
    }
  }

  function dropZone() {
    const hover = (state) => (event) => {
      event.preventDefault();
      if (event.type === "drop") send(event.dataTransfer.files[0]);
      else if (over !== state) page.render((over = state));
    };
    const onchange = ({ target }) => {
      send(target.files[0]);
      target.value = "";
    };
    const field = (label, name, settings) =>
      h(
        "label",
        h("span", label),
        h("input", {
          ...settings,
          oninput: ({ target }) => (options[name] = target.value || null),
        }),
      );
    return [
      h(
        `label.drop${over ? ".over" : ""}`,
        { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
        h("strong", "Drop a file here, or choose one"),
        h("span", "CSV, Excel, JSON Lines or Parquet, up to 16 MiB"),
        h("input", { type: "file", onchange }),
      ),
      h(failed ? "p.problem" : "p", { role: "status" }, outcome),
      h(
        "div.fields",
        field("Class, if the file names none", "cohort", { type: "text" }),
        field("Full marks (--max-score)", "max_score", {
          type: "number",
          min: 0,
          step: "any",
          placeholder: 1,
        }),
        choice(
          "Dates (--dates)",
          DATES,
          options.dates ?? "",
          (dates) => (options.dates = dates || null),
        ),
      ),
      h(
        "p.quiet",
        "One row for each answer, as below, or one column for each item. Sending a file twice changes nothing.",
      ),
      example(
        "An example file",
        "learner,item,skill,score\ns-01,q1,Fractions,1\ns-01,q2,Fractions,0",
      ),
    ];
  }

  function render(empty) {
    if (!page.pulse) return null;
    const address = new URL("v1/responses?wait=true", location.href);
    const answer = '{"learner": "s-01", "item": "q1",\n       "skill": "Fractions", "score": 1}';
    return [
      h("h1", empty ? "No answers yet" : "Send answers"),
      h(
        "p.lead",
        "Nothing needs setting up: learners, items and skills appear as they are answered, and items calibrate themselves.",
      ),
      h(
        "div.cards.two",
        card(
          "From a file",
          page.pulse.may_send
            ? dropZone()
            : h("p", "This key may only read. Sending needs one with the scope send."),
        ),
        card(
          "From your platform",
          h("p", "Post each answer as it is given, with your key in CTM_API_KEY:"),
          example(
            "An example request",
            `curl '${address}' \\\n  -H "Authorization: Bearer $CTM_API_KEY" \\\n  -d '${answer}'`,
          ),
          h(
            "p",
            "Platforms that speak xAPI can send to ",
            h("code", new URL("xapi/", location.href).href),
            ", and Caliper sensors to ",
            h("code", new URL("caliper", location.href).href),
            ".",
          ),
          h("p", "To see a simulated class instead, run ", h("code", "ctm-stream demo"), "."),
        ),
      ),
    ];
  }

  return { title: "Send", sources: [async () => {}], render };
}
