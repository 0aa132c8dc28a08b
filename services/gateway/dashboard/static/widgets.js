// The small parts that views share. Their styles are in page.css.

import { backLink } from "./address.js";
import { h } from "./view.js";
import { dateOf, day, endOfDay, now } from "./words.js";

export const card = (title, ...children) => h("section.card", h("h2", title), children);

/** What a view shows until its source has data. The page's frame shows a refusal. */
export const loading = (source) => !source.problem?.isRefusal && h("p.quiet", "Loading…");

/** `rows` are [name, value, note]. */
export const tiles = (...rows) =>
  h(
    "dl.tiles",
    rows.map(([name, value, note]) =>
      h("div", h("dt", name), h("dd.figure", value), note && h("dd.quiet", note)),
    ),
  );

/** `options` are [value, text] pairs. */
export const choice = (label, options, chosen, choose) =>
  h(
    "label",
    h("span", label),
    h(
      "select",
      { value: chosen, onChange: (event) => choose(event.target.value) },
      options.map(([value, text]) => h("option", { key: value, value }, text)),
    ),
  );

export const searchBox = (placeholder, value, search) =>
  h(
    "label.search",
    h("span", "Search"),
    h("input", {
      type: "search",
      placeholder,
      value,
      onInput: ({ target }) => search(target.value),
    }),
  );

/** A date up to today, or "". One that is still being typed, such as the year 20, is not chosen. */
export function dateBox(label, value, choose) {
  const onChange = ({ target }) => target.validity.valid && choose(target.value);
  // A redraw must not overwrite what is being typed.
  const show = (input) => input && input !== document.activeElement && (input.value = value);
  const limits = { min: "2000-01-01", max: dateOf(now()) };
  return h(
    "label.date",
    h("span", label),
    h("input", { type: "date", ...limits, ref: show, onChange }),
  );
}

/** The top of a page that is meant for paper. `date` is null for today. */
export const reportHead = ({ title, about, date, back, isReady }) => [
  backLink(back, "Back"),
  h(
    "div.toolbar",
    h(
      "div.title",
      h("h1", title),
      h("p.quiet", `Report as of ${day(endOfDay(date) ?? now())} · ${about}`),
    ),
    h("button.primary", { disabled: !isReady, onClick: () => print() }, "Print"),
  ),
];

/** A key to a chart: [classes of the mark, its meaning, the mark's style] entries. */
export const legend = (...entries) =>
  h(
    "ul.legend",
    entries.map(([mark, text, style]) => h("li", h(`i.${mark}`, { style }), text)),
  );

export function table(label, headings, rows) {
  const head = headings.map((text) => h("th", { scope: "col" }, text));
  const line = (row) => row.map((cell) => h("td", cell));
  return h(
    "table.plain",
    { "aria-label": label },
    h("thead", h("tr", head)),
    h(
      "tbody",
      rows.map((row) => h("tr", line(row))),
    ),
  );
}
