// The address says which view is shown and how: "#class?cohort=7B&order=low". So Back, a reload
// and a copied link all bring the same page. Back also brings the scrolling and the focus.

import { queryOf } from "./api.js";
import { session, signIn } from "./session.js";
import { h, onUnmounted, reactive, shallowReactive, watch } from "./view.js";

export function link(view, query = {}) {
  const given = String(queryOf(query));
  return `#${view}${given && `?${given}`}`;
}

/** `visit` changes whenever the user goes somewhere, but not when a view rewrites its address. */
export const address = shallowReactive({ view: "", query: new URLSearchParams(), visit: 0 });

/** For each entry of the browser's history, what was in view when it was left. */
const entries = new Map();
let entry;

/**
 * A view's state, as reactive text fields that are kept in the address. A field that is absent
 * from the address has its default. Changing one adds nothing to the browser's history.
 */
export function addressState(defaults) {
  const { view, query, visit } = address;
  const names = Object.keys(defaults);
  const state = reactive(Object.fromEntries(names.map((n) => [n, query.get(n) ?? defaults[n]])));
  const write = () => {
    if (visit !== address.visit) return;
    for (const name of names) {
      if (state[name] == null || state[name] === defaults[name]) query.delete(name);
      else query.set(name, state[name]);
    }
    history.replaceState(history.state, "", link(view, Object.fromEntries(query)));
  };
  onUnmounted(watch(state, write));
  return state;
}

/** Reactive state that comes back with Back but is no part of a link, such as rows drawn so far. */
export const visitState = (name, initial) => (entry.states[name] ??= reactive(initial));

/** Besides the window, elements with an id and the class "scrolls" keep their place. */
function leave() {
  const boxes = [...document.querySelectorAll(".scrolls[id]")];
  entry.place = {
    page: [scrollX, scrollY],
    boxes: boxes.map((box) => [box.id, box.scrollLeft, box.scrollTop]),
    focused: document.activeElement?.id,
  };
}

/** Puts back what was in view when this entry was left. Call it as each part of the view is drawn. */
export function restorePlace() {
  const { place } = entry;
  if (!place) return;
  for (const [id, left, top] of place.boxes) document.getElementById(id)?.scrollTo(left, top);
  if (place.focused) document.getElementById(place.focused)?.focus({ preventScroll: true });
  scrollTo(...place.page);
}

/** From here on the user, not `restorePlace`, decides what is in view. */
export const settlePlace = () => (entry.place = null);

/** A link to `href`. If the user came from that view, it acts as Back and so keeps their place. */
export function backLink(href, text) {
  const onClick = (event) => {
    if (event.ctrlKey || event.metaKey || entry.from !== /^#([^?]*)/.exec(href)[1]) return;
    event.preventDefault();
    history.back();
  };
  return h("p.back", h("a", { href, onClick }, `← ${text}`));
}

/**
 * A link may carry a key, as "#key=…" or "#class?cohort=7B&key=…", and a short-lived link has
 * "#token=…". Browsers never send what follows the #, and the key leaves the address at once.
 */
function read() {
  const [, view, text] = /^#?([^?]*)\??(.*)/.exec(
    location.hash.replace(/^#(key|token)=/, "#?key="),
  );
  const query = new URLSearchParams(
    text.replace(/(?<=^|&)key=[^&]*/, (key) => key.replaceAll("+", "%2B")),
  );
  if (query.get("key")) signIn(query.get("key"));
  query.delete("key");
  const from = entry && (address.view || "class");
  if (entry) leave();
  const id = history.state?.id ?? Math.random();
  if (!entries.has(id)) entries.set(id, { states: {}, from });
  entry = entries.get(id);
  history.replaceState(
    { id, token: session.isLink ? session.key : null },
    "",
    link(view, Object.fromEntries(query)),
  );
  Object.assign(address, { view, query, visit: address.visit + 1 });
}

history.scrollRestoration = "manual";
addEventListener("hashchange", read);
for (const type of ["wheel", "touchmove", "keydown", "pointerdown"]) {
  addEventListener(type, settlePlace, { passive: true });
}
read();
