// The key that this tab is signed in with. It leaves the browser only in a header.
//
// It is never put in lasting storage, since classroom computers are shared. A new tab asks the open
// ones for it instead.
//
// A short-lived link opens the page at /embed, perhaps in another site's frame. There it uses no
// storage, which may be blocked, and no key but the link's own, which a reload finds in the history.
// The page's own links never hold that token, since a teacher may copy one for a pupil. So a new tab
// asks for it too or, if a frame opened the tab, takes it from that frame.

import { shallowReactive } from "./view.js";

const KEY = "ctm-key";
const ASKING_MS = 400;
const isLink = location.pathname.endsWith("/embed");
/** Browsers keep a frame's channels apart from a tab's, or forbid them. */
const isFramed = window !== top;
const tabs = isFramed ? null : new BroadcastChannel(isLink ? "ctm-link" : "ctm-session");

function openersToken() {
  try {
    return opener?.history.state?.token;
  } catch {
    return null; // The opener is another site.
  }
}

function inStorage(use) {
  try {
    return isLink ? null : use(sessionStorage);
  } catch {
    return null;
  }
}

/** What this tab remembers until it is closed or signed out. Remembering null forgets. */
export const recall = (name) => inStorage((storage) => storage.getItem(name));
export const remember = (name, value) =>
  inStorage((storage) =>
    value === null ? storage.removeItem(name) : storage.setItem(name, value),
  );

/** `reason` says why the last key was dropped. `asking` holds while other tabs may yet answer. */
export const session = shallowReactive({
  key: isLink ? (history.state?.token ?? openersToken()) : recall(KEY),
  reason: null,
  asking: false,
  isLink,
});

export function signIn(key) {
  if (key !== session.key) inStorage((storage) => storage.clear());
  remember(KEY, key);
  if (isLink) history.replaceState({ ...history.state, token: key }, "");
  Object.assign(session, { key, reason: null, asking: false });
}

function forget(reason) {
  inStorage((storage) => storage.clear());
  Object.assign(session, { key: null, reason });
}

/** Signs out every tab that holds this key. */
export function signOut(reason = null) {
  tabs?.postMessage({ leaving: session.key, reason });
  forget(reason);
}

let askedFor;

export function askOtherTabs() {
  if (session.key || !tabs) return;
  session.asking = true;
  askedFor = location.hash;
  tabs.postMessage({ asking: askedFor });
  setTimeout(() => (session.asking = false), ASKING_MS);
}

/** Tabs may hold links to different classes, so a token goes only where its own page leads. */
const mayOffer = (hash) => !isLink || [...document.links].some((each) => each.hash === hash);

tabs?.addEventListener("message", ({ data }) => {
  if ("asking" in data && session.key && mayOffer(data.asking))
    tabs.postMessage({ offered: session.key, to: data.asking });
  if (data.offered && data.to === askedFor && !session.key && !session.reason) signIn(data.offered);
  if (data.leaving && data.leaving === session.key) forget(isLink ? data.reason : null);
});

/** A tab that the browser opens for a link has no opener, so a frame opens its own. */
function openTab(event) {
  const href = event.target.closest("a[href^='#']")?.href;
  const isModified = event.button === 0 && (event.ctrlKey || event.metaKey || event.shiftKey);
  if (!href || !(isModified || event.button === 1)) return;
  event.preventDefault();
  open(href);
}

if (isFramed) for (const type of ["click", "auxclick"]) addEventListener(type, openTab);
