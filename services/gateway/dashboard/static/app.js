// Signs in, chooses the view from the address, and keeps it up to date.
//
// A view is made from the address's query and `page`. It has a `title`, `sources` (functions that
// fetch its data, in order of importance) and `render`.

import { get, key, Refusal } from "./api.js";
import { drawCharts } from "./charts.js";
import { classView } from "./class.js";
import { h, patch } from "./dom.js";
import { itemsView } from "./items.js";
import { learnerView } from "./learner.js";
import { systemView } from "./system.js";
import { sendView, signIn } from "./welcome.js";
import { setClock } from "./words.js";

const VIEWS = {
  class: classView,
  learner: learnerView,
  items: itemsView,
  system: systemView,
  send: sendView,
};
const PULSE_MS = 1000;
const OLDEST_MS = 30000;
const [top, notice, main] = ["top", "notice", "view"].map((id) => document.getElementById(id));

let name, view, trouble, refused, announcing;
const page = { pulse: null, render, reload, announce, attempt };

function header() {
  const tabs = [
    ["class", "Class"],
    ["items", "Items"],
    ["system", "System"],
  ];
  if (page.pulse?.may_send) tabs.push(["send", "Send"]);
  const current = (tab) => tab === (name === "learner" ? "class" : name) && "page";
  const state = trouble
    ? "Reconnecting"
    : page.pulse
      ? `Live · bank ${page.pulse.bank_version}`
      : "";
  return [
    h("span.brand", "ctm-stream"),
    key.get() && [
      h(
        "nav",
        { "aria-label": "Views" },
        tabs.map(([tab, text]) => h("a", { href: `#${tab}`, "aria-current": current(tab) }, text)),
      ),
      h(`span.live${trouble ? ".lost" : ""}`, state),
      h("button.bare", { onclick: () => signOut() }, "Sign out"),
    ],
  ];
}

function render() {
  patch(top, header());
  const problem = trouble ?? view?.refusal;
  document.title = `${key.get() ? view.title : "Sign in"} · ctm-stream`;
  if (!key.get()) return patch(main, signIn(refused, open));
  patch(main, [
    h("p.problem", { role: "alert", hidden: !problem }, problem),
    h("div", { id: `${name}-view` }, !view.refusal && (view.render() ?? h("p.quiet", "Loading…"))),
  ]);
  drawCharts();
}

function announce(text) {
  patch(notice, h("p", text));
  clearTimeout(announcing);
  announcing = setTimeout(() => patch(notice, []), 6000);
}

/** For something that the user asked for, which must not fail in silence. */
async function attempt(action) {
  try {
    await action();
  } catch (error) {
    announce(error.message);
  }
}

function signOut(reason) {
  key.forget();
  [refused, trouble, page.pulse, view] = [reason, null, null, null];
  render();
}

function fail(error) {
  if (error.status === 401) return signOut("That key is not known, or has been revoked.");
  if (!page.pulse && error.status === 403) return signOut("That key may not read.");
  if (error instanceof Refusal && error.status < 500) view.refusal = error.message;
  else
    trouble = `${error instanceof Refusal ? error.message : "The service does not answer"}. Trying again; what you see may be out of date.`;
}

/** Fetches whatever may have changed. A slow source rests for five times as long as it took. */
async function refresh(shown, { force = false } = {}) {
  for (const source of shown.sources) {
    const began = performance.now();
    const { stamp } = page.pulse;
    const stale = shown.restless || source.stamp !== stamp || began > source.at + OLDEST_MS;
    if (!force && (!stale || began < source.restUntil)) continue;
    await source();
    if (shown !== view) return;
    [trouble, shown.refusal] = [null, null];
    render();
    const ended = performance.now();
    Object.assign(source, {
      stamp,
      at: ended,
      restUntil: ended + Math.min(5 * (ended - began), 15000),
    });
    await new Promise((resolve) => setTimeout(resolve));
  }
}

async function beat(shown, options) {
  try {
    if (!options?.force || !page.pulse) {
      const pulse = await get("dashboard/api/pulse");
      if (shown !== view) return;
      if (page.pulse && pulse.bank_version !== page.pulse.bank_version) {
        announce(`Bank ${pulse.bank_version} has just gone live.`);
      }
      page.pulse = pulse;
      setClock(pulse.time);
    }
    await refresh(shown, { force: options?.force || Boolean(trouble) });
    patch(top, header());
  } catch (error) {
    if (shown !== view) return;
    fail(error);
    render();
  }
}

function reload() {
  return beat(view, { force: true });
}

async function open() {
  // A sign-in link has its key after the #, which browsers never send. It leaves the address now.
  const given = /^#key=.+/.exec(location.hash);
  if (given) {
    key.forget();
    key.set(new URLSearchParams(given[0].replaceAll("+", "%2B")).get("#key"));
    page.pulse = null;
    history.replaceState(null, "", "#class");
  }
  if (!key.get()) return render();
  const [, wanted, query] = /^#?([^?]*)\??(.*)/.exec(location.hash);
  const moved = view && name !== wanted;
  name = Object.hasOwn(VIEWS, wanted) ? wanted : "class";
  const shown = (view = VIEWS[name](new URLSearchParams(query), page));
  render();
  if (moved) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  await reload();
  while (shown === view) {
    await new Promise((resolve) => setTimeout(resolve, PULSE_MS));
    if (shown === view && !document.hidden) await beat(shown);
  }
}

addEventListener("hashchange", open);
open();
