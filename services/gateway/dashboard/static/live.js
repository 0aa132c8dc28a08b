// Keeps a view's data up to date, and knows when it is not.
//
// Once a second the page asks for the pulse, a few bytes whose `stamp` changes whenever any data
// may have. Only then do a view's sources fetch again.

import { get } from "./api.js";
import { session, signOut } from "./session.js";
import { onUnmounted, shallowReactive, watch, watchEffect } from "./view.js";
import { setClock } from "./words.js";

const PULSE_MS = 1000;
/** A frozen service never refuses a request, so silence for this long is an outage too. */
const SILENCE_MS = 4000;
const PULSE_PATIENCE_MS = 20000;
const OLDEST_MS = 30000;
const LONGEST_REST_MS = 60000;
/** Each gateway has a stamp of its own, and a proxy may take them in turn. */
const KEPT_STAMPS = 16;

/** `pulse` is the latest reply. `trouble` says why there is no newer one, and `heard` when it came. */
export const service = shallowReactive({ pulse: null, trouble: null, heard: null });
/** The sources of the view that is shown. */
export const sources = shallowReactive(new Set());

async function beat() {
  const { key } = session;
  const silence = setTimeout(() => (service.trouble = "The service does not answer."), SILENCE_MS);
  try {
    const pulse = await get("dashboard/api/pulse", {}, PULSE_PATIENCE_MS);
    if (key !== session.key) return;
    setClock(pulse.time);
    Object.assign(service, { pulse, trouble: null, heard: pulse.time });
    for (const source of sources) source.refresh();
  } catch (problem) {
    if (key !== session.key) return;
    if (problem.status === 401)
      signOut("That key is not known. It may have run out or been revoked.");
    else if (problem.status === 403) signOut("That key may not read.");
    else service.trouble = problem.message;
  } finally {
    clearTimeout(silence);
  }
}

/** Follows the pulse for as long as a key is signed in. */
export function followPulse() {
  const follow = async (key, _, onChange) => {
    Object.assign(service, { pulse: null, trouble: null, heard: null });
    let following = Boolean(key);
    onChange(() => (following = false));
    while (following) {
      if (!document.hidden || !service.pulse) await beat();
      await new Promise((resolve) => setTimeout(resolve, PULSE_MS));
    }
  };
  watch(() => session.key, follow, { immediate: true });
}

/**
 * A source of data for a component: `live(() => get("v1/things", { search: state.search }))`.
 *
 * `fetcher` runs at once, again when reactive state that it reads before its first `await`
 * changes, and again when the service has news. A slow one rests for five times as long as it took.
 * A `restless` one runs on every pulse. While `fetcher` returns undefined, there is no data yet.
 *
 * The source has `data`; `pending`, true while `data` belongs to an earlier question; `problem`,
 * which the page's frame shows; and `reload()`. A refusal drops the data, and an outage keeps it.
 */
export function live(fetcher, { restless = false } = {}) {
  const source = shallowReactive({
    data: undefined,
    pending: true,
    problem: null,
    reload,
    refresh,
  });
  let [turn, busy, stamps, fetchedAt, restUntil] = [0, false, [], 0, 0];

  async function reload() {
    const [mine, began] = [++turn, performance.now()];
    busy = true;
    try {
      const asked = fetcher();
      await null; // What is read from here on is no input of the fetcher's.
      stamps = [service.pulse?.stamp, ...stamps].slice(0, KEPT_STAMPS);
      const data = await asked;
      if (mine === turn) Object.assign(source, { data, pending: false, problem: null });
    } catch (problem) {
      if (problem.status === undefined) throw problem;
      if (mine !== turn) return;
      source.problem = problem;
      if (problem.isRefusal) Object.assign(source, { data: undefined, pending: false });
    } finally {
      if (mine === turn) {
        [busy, fetchedAt] = [false, performance.now()];
        restUntil =
          fetchedAt + (source.problem ? 0 : Math.min(5 * (fetchedAt - began), LONGEST_REST_MS));
      }
    }
  }

  function refresh() {
    const time = performance.now();
    const failed = source.problem && !source.problem.isRefusal;
    const stale =
      restless || failed || !stamps.includes(service.pulse.stamp) || time > fetchedAt + OLDEST_MS;
    if (stale && !busy && time >= restUntil) reload();
  }

  watchEffect(() => {
    source.pending = true;
    reload();
  });
  sources.add(source);
  onUnmounted(() => {
    turn++;
    sources.delete(source);
  });
  return source;
}
