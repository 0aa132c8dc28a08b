// The short lists beside the heat map: who needs help, who grew, and who mastered a skill.

import { card, h } from "./dom.js";
import { nameOf } from "./heatmap.js";
import { ago, EVENTS, number, percent, points } from "./words.js";
import { link } from "./address.js";

const LISTED = 4;
export const NEWS = [
  {
    type: "ctm.growth",
    title: "Just grew",
    none: "Growth shows here once the answers leave little doubt of it.",
  },
  { type: "ctm.mastered", title: "Just mastered", none: "Nobody has mastered a skill yet." },
];

const person = (row, skill, tone, mark, ...detail) =>
  h(
    "li",
    h(`span.mark.${tone}`, { "aria-hidden": "true" }, mark),
    h(
      "div",
      h("a", { href: link("learner", { id: row.learner, skill }) }, nameOf(row)),
      h("p.quiet", detail),
    ),
  );

/** `needy` are in order of need. */
export function needsHelp(needy, showAll) {
  const entry = (row) => {
    const named = row.help
      .slice(0, 3)
      .map(
        (cell) =>
          `${cell.skill} (${cell.struggling ? "" : "slipped to "}${percent(cell.expected)})`,
      );
    const rest = row.help.length > 3 ? ` and ${row.help.length - 3} more` : "";
    return person(row, row.help[0].skill, "bad", "!", named.join(", "), rest);
  };
  return card(
    "Needs help now",
    h(
      "p.quiet",
      needy.length
        ? "With the share they would get right."
        : "Nobody is struggling or has slipped.",
    ),
    needy.length > 0 && h("ul.people", needy.slice(0, LISTED).map(entry)),
    needy.length > LISTED &&
      h("button.bare", { onclick: showAll }, `Show all ${number(needy.length)} in the map`),
  );
}

export function newsCard({ type, title, none }, found, all, toggle) {
  const rows = new Map(found.learners.map((row) => [row.learner, row]));
  const news = found.news.filter(({ event }) => event.type === type);
  const entry = ({ time, event }) => {
    const { data } = event;
    // Of a backfill with no date, only its arrival is known, and not when it happened.
    const when = event.backfill && !event.time ? "undated" : ago(time);
    const change =
      data.from_mastery == null
        ? ""
        : `: from ${points(data.from_mastery)} to ${points(data.to_mastery)}`;
    return person(
      rows.get(data.learner),
      data.skill,
      "good",
      EVENTS[type].mark,
      `${data.skill}${change} · ${when}`,
    );
  };
  return card(
    title,
    news.length
      ? h("ul.people", news.slice(0, all ? undefined : LISTED - 1).map(entry))
      : h("p.quiet", none),
    news.length >= LISTED &&
      h("button.bare", { onclick: toggle }, all ? "Show fewer" : "Show more"),
  );
}
