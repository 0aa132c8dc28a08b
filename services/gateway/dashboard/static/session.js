// The key that this tab is signed in with. It leaves the browser only in a header.
//
// It is never put in lasting storage, since classroom computers are shared. A new tab asks the open
// ones for it instead.
//
// A short-lived link opens the page at /embed, perhaps in another site's frame. There it uses no
// storage, which may be blocked, and no key but the link's own, which a reload finds in the history.

import { shallowReactive } from "./view.js";

const KEY = "ctm-key";
const ASKING_MS = 400;
const isLink = location.pathname.endsWith("/embed");
const tabs = isLink ? null : new BroadcastChannel("ctm-session");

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
  key: isLink ? history.state?.token : recall(KEY),
  reason: null,
  asking: false,
  isLink,
});

export function signIn(key) {
  if (key !== session.key) inStorage((storage) => storage.clear());
  remember(KEY, key);
  Object.assign(session, { key, reason: null, asking: false });
}

function forget(reason) {
  inStorage((storage) => storage.clear());
  Object.assign(session, { key: null, reason });
}

/** Signs out every tab that holds this key. */
export function signOut(reason = null) {
  tabs?.postMessage({ leaving: session.key });
  forget(reason);
}

export function askOtherTabs() {
  if (session.key || !tabs) return;
  session.asking = true;
  tabs.postMessage({ asking: true });
  setTimeout(() => (session.asking = false), ASKING_MS);
}

tabs?.addEventListener("message", ({ data }) => {
  if (data.asking && session.key) tabs.postMessage({ offered: session.key });
  if (data.offered && !session.key && !session.reason) signIn(data.offered);
  if (data.leaving && data.leaving === session.key) forget(null);
});
