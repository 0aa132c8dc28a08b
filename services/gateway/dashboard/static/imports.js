// Files that have been sent: what counted, and undoing one.

import { link } from "./address.js";
import { getPages } from "./api.js";
import { live, service } from "./live.js";
import { announce, attempt } from "./notices.js";
import { undo, uploads } from "./uploads.js";
import { computed, h, nextTick, ref } from "./view.js";
import { card } from "./widgets.js";
import { ago, count, number } from "./words.js";

const PAGE = 10;
const FATES = {
  accepted: "Still to be scored",
  retries: "Kept as a further try, which leaves mastery alone",
  repeats: "Sent before, and not counted again",
  conflicts: "Not counted, as the same id came before with another item or score",
  voided: "Withdrawn earlier",
  erased: "Left out, as the learner was erased",
};
const STATES = {
  sending: "Being sent, or interrupted. Send the file again, and only the rest will count.",
  undoing: "Being undone.",
  undone: "Undone.",
};

/** Sentences that account for every row. The first says how many counted. */
export const countsInWords = (counts) => [
  `${count(counts.counted, "answer")} counted.`,
  ...Object.entries(FATES)
    .filter(([name]) => counts[name])
    .map(([name, fate]) => `${fate}: ${number(counts[name])}.`),
];

/** It asks first, since the file may no longer be at hand to send again. */
export const UndoButton = {
  props: ["record", "after"],
  setup(props) {
    const [step, frame] = [ref("closed"), ref()];

    async function goTo(next) {
      step.value = next;
      await nextTick();
      frame.value?.querySelector("button:last-child")?.focus();
    }

    async function confirm() {
      const { record, after } = props;
      step.value = "busy";
      await attempt(async () => {
        const { state } = await undo(record.id);
        announce(`${record.name} ${state === "undone" ? "is" : "is being"} undone.`);
        await after?.();
      });
      goTo("closed");
    }

    const button = (tag, text, onClick, more) =>
      h(tag, { disabled: step.value === "busy", onClick, ...more }, text);

    return () =>
      h(
        "div.buttons.undo",
        { ref: frame },
        step.value === "closed"
          ? button("button", "Undo", () => goTo("asking"), {
              "aria-label": `Undo ${props.record.name}`,
            })
          : [
              h("span", "Take out all the answers that it brought?"),
              button("button.primary", "Yes, undo it", confirm),
              button("button", "Keep them", () => goTo("closed")),
            ],
      );
  },
};

export const EarlierImports = {
  setup() {
    const pages = ref(1);
    const mayList = computed(() => service.pulse?.is_admin);
    const states = computed(() =>
      uploads
        .flatMap(({ stage, reply }) => (stage === "sent" ? reply.id + reply.state : []))
        .join(),
    );
    const source = live(() => {
      void states.value; // What this page sends or undoes shows at once.
      return mayList.value && getPages("v1/imports", { limit: PAGE }, "imports", pages.value);
    });

    function row(record) {
      const { id, name, time, cohort, learners, items, state, counts } = record;
      const facts = `${ago(time)} · ${count(learners, "learner")} · ${count(items, "item")}`;
      return h(
        "li",
        { key: id },
        h(
          "div",
          h("strong", name),
          cohort &&
            state !== "undone" && [" in ", h("a", { href: link("class", { cohort }) }, cohort)],
          h("p", STATES[state] ?? countsInWords(counts).join(" ")),
          h("p.quiet", `${facts} · import ${id}`),
        ),
        state !== "undone" && h(UndoButton, { record, after: source.reload }),
      );
    }

    return () => {
      if (!mayList.value)
        return card("Files sent", h("p.quiet", "Only an admin key may list everyone's files."));
      return (
        source.data?.imports?.length > 0 &&
        card(
          "Files sent",
          h("ul.imports", source.data.imports.map(row)),
          source.data.next && h("button", { onClick: () => pages.value++ }, "Show older files"),
        )
      );
    };
  },
};
