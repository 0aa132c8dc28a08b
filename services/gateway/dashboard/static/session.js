// The key that this tab is signed in with. It leaves the browser only in a header.
//
// It is never written to disk, since classroom computers are shared. A new tab asks the open ones
// for it instead. A framed page may be denied storage, and then holds the key in memory alone.

import { shallowReactive } from "./view.js";

const KEY = "ctm-key";
const ASKING_MS = 400;
const isFramed = window.parent !== window;
const tabs = isFramed ? null : new BroadcastChannel("ctm-session");

function inStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

/** What this tab remembers until it is closed or signed out. */
export const recall = (name) => inStorage((storage) => storage.getItem(name));
export const remember = (name, value) => inStorage((storage) => storage.setItem(name, value));

/** `reason` says why the last key was dropped. `asking` holds while other tabs may yet answer. */
export const session = shallowReactive({ key: recall(KEY), reason: null, asking: false, isFramed });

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
