// The Items view: which questions need a look, why, and what to do about each.

import { addressState } from "./address.js";
import { get } from "./api.js";
import { ORANGE } from "./charts.js";
import { itemCard } from "./item_card.js";
import { live } from "./live.js";
import { h, nextTick, onUnmounted, ref } from "./view.js";
import { choice, legend, loading, searchBox, tiles } from "./widgets.js";
import { count, number } from "./words.js";

const ORDERS = [
  ["flagged", "Flagged first"],
  ["name", "Name"],
  ["hardest", "Lowest score"],
  ["changed", "Most changed"],
];
const TYPING_MS = 200;
const TERMS = [
  ["Item", "A question, or any other task that gets a mark."],
  ["Mastery", "How well a learner knows a skill, from 0 to 100."],
  [
    "Curve",
    "The score that a learner can expect at each mastery. On a sound item it rises from left to right.",
  ],
  [
    "Dots",
    "How learners really did at their first try, in groups of like mastery. That mastery comes from their other answers, just before and after this one. The whisker is the 90% range.",
  ],
  ["Difficulty", "Where the curve rises. The higher it is, the harder the item."],
  ["Steepness", "How sharply the item tells those who know from those who do not."],
  ["Guessing", "The chance of a right answer with no mastery at all."],
  ["Ceiling", "The chance of a right answer with full mastery. Slips keep it under 100%."],
  ["Marks", "On an item with part marks, how many learners reached each level."],
  ["Their mastery", "The mean of those who chose an option. The key's should be the highest."],
  ["Retired", "No longer suggested to learners. Its answers still count."],
  ["Key", "The option that is marked right."],
  [
    "Bank",
    "All the items' curves. Calibration fits them again as answers come in, and each new bank gets the next number.",
  ],
];

const glossary = () =>
  h(
    "details.card.glossary",
    h("summary", "What the terms mean"),
    h(
      "dl",
      TERMS.map(([term, meaning]) => h("div", h("dt", term), h("dd", meaning))),
    ),
  );

const summary = (found) =>
  tiles(
    ["Items", number(found.items), found.retired > 0 && `${number(found.retired)} retired`],
    ["Flagged", number(found.flagged), found.flagged ? "worth a look" : "none needs a look"],
    ["Too early to tell", number(found.waiting), found.waiting > 0 && "need more answers"],
    [
      "Live bank",
      found.bank_version || "None yet",
      found.against != null && `compared with bank ${found.against}`,
    ],
  );

const chartKey = (found) =>
  legend(
    ["line", "What the bank expects"],
    ...(found.against == null ? [] : [["line.earlier", `What bank ${found.against} expected`]]),
    [
      "glyph",
      `How ${found.sampled ? "a sample of " : ""}${count(found.learners, "learner")} really did`,
      `color:${ORANGE};--glyph:"●"`,
    ],
  );

export const itemsView = {
  setup() {
    const asked = addressState({ search: "", order: "flagged", against: "", page: "1", file: "" });
    const typed = ref(asked.search);
    /** What the user last did to an item. The item itself may have moved to another page. */
    const done = ref(null);
    let typing;
    onUnmounted(() => clearTimeout(typing));

    const source = live(() =>
      get("dashboard/api/items", {
        search: asked.search,
        order: asked.order,
        against: asked.against || null,
        file: asked.file || null,
        page: Math.max(0, parseInt(asked.page) - 1 || 0),
      }),
    );

    const ask = (changes) => Object.assign(asked, { page: "1" }, changes);

    function search(text, wait = TYPING_MS) {
      typed.value = text;
      clearTimeout(typing);
      typing = setTimeout(() => ask({ search: text }), wait);
    }

    function turnTo(page) {
      ask({ page: `${page + 1}` });
      scrollTo(0, 0);
    }

    async function report(item, words) {
      done.value = { item, words };
      source.reload();
      await nextTick();
      document.getElementById("item-done")?.focus();
    }

    const outcome = ({ item, words }) =>
      h(
        "p.outcome",
        { id: "item-done", role: "status", tabindex: -1 },
        `${words} `,
        h("button.link", { onClick: () => search(item, 0) }, "Show this item"),
      );

    function toolbar({ versions }) {
      const banks = [["", "The bank before"], ...versions.map((n) => [`${n}`, `Bank ${n}`])];
      return h(
        "div.toolbar",
        h("h1", "Items"),
        choice("Sort by", ORDERS, asked.order, (order) => ask({ order })),
        versions.length > 1 &&
          choice("Compare with", banks, asked.against, (against) => ask({ against })),
        searchBox("Item, skill or flag", typed.value, search),
      );
    }

    function pager({ page, pages }) {
      const step = (text, to) =>
        h("button", { disabled: to < 0 || to >= pages, onClick: () => turnTo(to) }, text);
      const place = h("span", `Page ${page + 1} of ${number(pages)}`);
      return pages > 1 && h("div.pager", step("Previous", page - 1), place, step("Next", page + 1));
    }

    return () => {
      const found = source.data;
      if (!found) return loading(source);
      if (!found.items && !asked.file)
        return [h("h1", "Items"), h("p.lead", "Items appear here as soon as they are answered.")];
      return [
        toolbar(found),
        asked.file &&
          h("p", "Only the items of one file are shown. ", h("a", { href: "#items" }, "Show all")),
        done.value && outcome(done.value),
        summary(found),
        glossary(),
        found.matching ? chartKey(found) : h("p", "No item matches."),
        h(
          "div.cards.items",
          found.cards.map((entry) => itemCard(entry, found.against, report)),
        ),
        pager(found),
      ];
    };
  },
};
