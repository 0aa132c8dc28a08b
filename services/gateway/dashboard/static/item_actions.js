// The next step on an item: correct its key, retire it, or bring it back.

import { send } from "./api.js";
import { service } from "./live.js";
import { h, nextTick, reactive, ref, watch } from "./view.js";
import { count } from "./words.js";

const TYPING_MS = 300;
const NO_CHOICES =
  "Its answers came as marks, without the option chosen, so they cannot be marked again here. " +
  "If they came in a file, undo that under Send, and send it again with the right marks.";
const REFIT = "Its curve, and the flags that come from it, change at the next calibration.";
const SHARED = "Others use this item too, so only whoever runs the service can";

const effect = ({ raised, lowered }, tense) =>
  `${count(raised, "answer")} ${tense} from wrong to right, and ${count(lowered, "answer")} from right to wrong.`;

export const ItemActions = {
  props: ["entry", "flagged", "report"],
  setup(props) {
    /** `step` is the form that is open: "key", "retire" or null. `tally` is the key's dry run. */
    const state = reactive({ step: null, ticked: [], typed: "", tally: null, busy: false });
    const [problem, frame] = [ref(null), ref()];
    const id = () => props.entry.item.item;
    const title = () => props.entry.title;
    const chosen = () => [...state.ticked, state.typed.trim()].filter(Boolean);

    /** The page shows the effect before it is confirmed, so the service need not doubt the key. */
    const regrade = (query) =>
      send("POST", "v1/corrections/key", { force: true, ...query }, { [id()]: chosen() });

    watch(
      () => state.step === "key" && JSON.stringify(chosen()),
      (wanted, _, onChange) => {
        let current = true;
        onChange(() => (current = false));
        state.tally = problem.value = null;
        if (!wanted || !chosen().length) return;
        setTimeout(async () => {
          try {
            const reply = current && (await regrade({ dry_run: true }));
            if (current) state.tally = reply.items[id()];
          } catch (refusal) {
            if (current) problem.value = refusal.message;
          }
        }, TYPING_MS);
      },
    );

    async function open(step) {
      const { options } = props.entry;
      const likely = options.filter((option) => option.is_likely_key);
      const start = likely.length ? likely : options.filter((option) => option.is_key);
      Object.assign(state, { step, typed: "", ticked: start.flatMap(({ name }) => name ?? []) });
      await nextTick();
      frame.value.querySelector("input, button").focus();
    }

    /** `action` returns what to tell the user. The card may have left the page by then. */
    const doing = (action) => async (event) => {
      event.preventDefault();
      const [item, { report }] = [id(), props];
      [state.busy, problem.value] = [true, null];
      try {
        report(item, await action());
        state.step = null;
      } catch (refusal) {
        problem.value = refusal.message;
      }
      state.busy = false;
    };

    const correct = doing(async () => {
      const key = chosen().join(" or ");
      const { items, done } = await regrade();
      const after = done ? "Mastery is up to date." : "Mastery will follow shortly.";
      return `The key of ${title()} is now ${key}. ${effect(items[id()], "went")} ${after} ${REFIT}`;
    });
    const retire = doing(async () => {
      await send("DELETE", "v1/catalogue", { item: id() });
      return `${title()} is retired.`;
    });
    const restore = doing(async () => {
      await send("POST", "dashboard/api/bring-back", { item: id() });
      return `${title()} is in use again.`;
    });

    const buttons = (text, disabled) =>
      h(
        "div.buttons",
        h("button.primary", { disabled: disabled || state.busy }, text),
        h("button", { type: "button", onClick: () => open(null) }, "Cancel"),
      );

    function tick(name) {
      const others = state.ticked.filter((each) => each !== name);
      const onChange = ({ target }) => (state.ticked = target.checked ? [...others, name] : others);
      const checked = state.ticked.includes(name);
      return h("label.tick", h("input", { type: "checkbox", checked, onChange }), name);
    }

    function keyForm() {
      const { tally } = state;
      const changes = tally && tally.raised + tally.lowered;
      const forecast = !tally
        ? chosen().length
          ? "Counting…"
          : "Choose at least one."
        : changes
          ? `${effect(tally, "will go")} Correct it in your quiz too, for answers still to come.`
          : "No mark would change.";
      const onInput = ({ target }) => (state.typed = target.value);
      return h(
        "form.step",
        { onSubmit: correct },
        h(
          "fieldset",
          h("legend", "Which options are right?"),
          props.entry.options.map(({ name }) => name && tick(name)),
        ),
        h(
          "label",
          h("span", "Another, as learners saw it"),
          h("input", { type: "text", value: state.typed, onInput }),
        ),
        props.entry.is_shared && h("p.quiet", "Only your own learners' answers are marked again."),
        h("p", { role: "status" }, !problem.value && forecast),
        buttons("Mark again", !changes),
      );
    }

    const retireForm = () =>
      h(
        "form.step",
        { onSubmit: retire },
        h(
          "p",
          "It will no longer be suggested to any learner. Its answers so far stay as they are, and you can bring it back.",
        ),
        buttons("Retire it"),
      );

    function offer() {
      const { flagged, entry } = props;
      const { is_shared: isShared } = entry;
      if (entry.item.retired)
        return isShared
          ? h("p.quiet", `${SHARED} bring it back.`)
          : h("div.buttons", h("button", { onClick: restore }, "Bring it back"));
      const hasOptions = entry.options.length > 0;
      const button = (step, text, style) =>
        h(`button${style}`, { onClick: () => open(step) }, text);
      return [
        flagged &&
          !hasOptions &&
          entry.answers > 0 &&
          h("details", h("summary", "If its key is wrong"), h("p.quiet", NO_CHOICES)),
        h(
          "div.buttons",
          hasOptions && button("key", "Correct the key", flagged ? ".primary" : ".link"),
          !isShared && button("retire", "Retire", flagged ? "" : ".link"),
        ),
        isShared && flagged && h("p.quiet", `${SHARED} retire it.`),
      ];
    }

    return () => {
      if (!service.pulse?.is_admin)
        return props.flagged && h("p.quiet", "To act on it, sign in with an admin key.");
      return h(
        "div.actions",
        { ref: frame },
        state.step === "key" ? keyForm() : state.step === "retire" ? retireForm() : offer(),
        problem.value && h("p.problem", { role: "alert" }, problem.value),
      );
    };
  },
};
