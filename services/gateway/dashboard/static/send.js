// The Send view: files to check and send, those that were sent, and how a platform sends.

import { EarlierImports } from "./imports.js";
import { service } from "./live.js";
import { uploadCard } from "./upload_card.js";
import { add, uploads } from "./uploads.js";
import { h, ref } from "./view.js";
import { card } from "./widgets.js";

const EXAMPLES = [
  ["A row for each answer", "learner,item,skill,score\ns-01,q1,Fractions,1\ns-01,q2,Fractions,0"],
  ["A column for each item", "learner,q1,q2,q3 /4\ns-01,1,0,3\ns-02,1,1,4"],
  ["A class list, to show names", "learner,name,class\ns-01,Zoë Müller,7B\ns-02,José Álvarez,7B"],
];

const example = (label, text) =>
  h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);
const addressOf = (path) => new URL(path, location.href).href;

const fromFile = () =>
  card(
    "What a file can look like",
    h(
      "p",
      "Exports from Moodle, Canvas, Google Forms and others are read as they are. So are these:",
    ),
    EXAMPLES.map(([label, text]) => [h("p.quiet", label), example(label, text)]),
  );

function fromPlatform() {
  const answer = '{"learner": "s-01", "item": "q1",\n       "skill": "Fractions", "score": 1}';
  const curl = `curl '${addressOf("v1/responses?wait=true")}' \\\n  -H "Authorization: Bearer YOUR_KEY" \\\n  -d '${answer}'`;
  return card(
    "From your platform",
    h("p", "A platform can post each answer as it is given:"),
    example("An example request", curl),
    h(
      "p",
      "One that speaks xAPI can send to ",
      h("code", addressOf("xapi/")),
      ", and a Caliper sensor to ",
      h("code", addressOf("caliper")),
      ". ",
      h("a", { href: "docs" }, "Try every request"),
      ".",
    ),
  );
}

export const sendView = {
  /** `empty` is for a service with no answers, which opens here. */
  props: ["empty"],
  setup(props) {
    const over = ref(false);

    function dropZone() {
      const hover = (state) => (event) => {
        event.preventDefault();
        over.value = state;
        if (event.type === "drop") add(event.dataTransfer.files);
      };
      const onChange = ({ target }) => {
        add(target.files);
        target.value = "";
      };
      return h(
        "label.drop",
        {
          class: { over: over.value, small: uploads.length },
          onDragover: hover(true),
          onDragleave: hover(false),
          onDrop: hover(false),
        },
        h("strong", "Drop files here, or choose them"),
        h("span", "CSV, Excel, JSON Lines or Parquet, up to 16 MiB each"),
        h("input", { type: "file", multiple: true, onChange }),
      );
    }

    return () => [
      h("h1", props.empty ? "No answers yet" : "Send answers"),
      h(
        "p.lead",
        "You see how each file was read before anything counts, and you can undo it after.",
      ),
      service.pulse?.may_send
        ? [dropZone(), h("div", uploads.map(uploadCard)), h(EarlierImports)]
        : h("p.card", "This key may only read. To send files, sign in with one that may send."),
      h("div.cards.two", fromFile(), fromPlatform()),
    ];
  },
};
