// Views describe their page with `h`, and `patch` changes the live one to match, so that focus,
// scrolling and typing survive each update. Text only ever becomes text nodes.

const flatten = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

/** `tag` may carry classes, as in "p.quiet". Functions become properties, all else attributes. */
export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  const settings = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(settings)) {
    if (typeof value === "function") (element.calls ??= {})[key] = element[key] = value;
    else if (value != null && value !== false)
      element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...flatten(children));
  return element;
}

function update(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const key in { ...old.calls, ...fresh.calls }) old[key] = fresh.calls?.[key] ?? null;
  old.calls = fresh.calls;
  const chosen = fresh.tagName === "SELECT" ? fresh.value : null;
  if (!fresh.figure) patch(old, [...fresh.childNodes]);
  if (chosen !== null && old.value !== chosen) old.value = chosen;
}

export function patch(parent, children) {
  const olds = [...parent.childNodes];
  const wanted = flatten([children]);
  wanted.forEach((fresh, at) => {
    const old = olds[at];
    if (!old) parent.append(fresh);
    else if (
      old.nodeName !== fresh.nodeName ||
      old.id !== fresh.id ||
      !old.figure !== !fresh.figure
    ) {
      old.replaceWith(fresh);
    } else if (old.nodeType !== Node.TEXT_NODE) update(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  });
  for (const old of olds.slice(wanted.length)) old.remove();
}

export const card = (title, ...children) => h("section.card", h("h2", title), children);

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
      { onchange: (event) => choose(event.target.value) },
      options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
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
      oninput: (event) => search(event.target.value),
    }),
  );

/** A key to a chart: [classes of the mark, its meaning] pairs. */
export const legend = (...entries) =>
  h(
    "ul.legend",
    entries.map(([mark, text, style]) => h("li", h(`i.${mark}`, { style }), text)),
  );

export const table = (label, headings, rows) =>
  h(
    "table.plain",
    { "aria-label": label },
    h(
      "thead",
      h(
        "tr",
        headings.map((text) => h("th", { scope: "col" }, text)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          row.map((cell) => h("td", cell)),
        ),
      ),
    ),
  );
