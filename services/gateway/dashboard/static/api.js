// Requests to the gateway. Every failure becomes a `Problem` whose message can be shown as it is.

import { session } from "./session.js";

/** `status` is 0 if the service never answered. `body` is its reply, and `detail` the reason there. */
export class Problem extends Error {
  constructor(status, body) {
    super(inWords(status, body?.detail));
    Object.assign(this, { status, body, detail: body?.detail });
  }

  /** Whether the same request would be refused again. */
  get isRefusal() {
    return this.status >= 400 && this.status < 500 && ![408, 429].includes(this.status);
  }
}

function inWords(status, reason) {
  if (reason) return /[.?!]$/.test(reason) ? reason : `${reason}.`;
  if (!status) return "The service cannot be reached.";
  if (status === 413) return "That is too large to send.";
  return status < 500 ? "The service would not do that." : "The service has a problem.";
}

const unreachable = () => Promise.reject(new Problem(0));

/** A query string without the entries that are null or undefined. An array repeats its name. */
export const queryOf = (query) =>
  new URLSearchParams(
    Object.entries(query).flatMap(([name, value]) =>
      [value ?? []].flat().map((each) => [name, each]),
    ),
  );

/** `options` are those of `fetch`. Returns the `Response`, if it is a success. */
export async function request(path, query = {}, { headers, ...options } = {}) {
  // A header holds bytes, and a key need not be ASCII.
  const secret = String.fromCharCode(...new TextEncoder().encode(session.key));
  const reply = await fetch(`${path}?${queryOf(query)}`, {
    headers: { Authorization: `Bearer ${secret}`, ...headers },
    cache: "no-store",
    ...options,
  }).catch(unreachable);
  if (!reply.ok) throw new Problem(reply.status, await reply.json().catch(() => null));
  return reply;
}

const READ_MS = 120000;

export async function get(path, query, patience = READ_MS) {
  const reply = await request(path, query, { signal: AbortSignal.timeout(patience) });
  return reply.json().catch(unreachable);
}

/** Sends `body` as JSON, and returns the reply's JSON, if it has any. */
export async function send(method, path, query, body) {
  const headers = { "Content-Type": "application/json" };
  const reply = await request(path, query, { method, headers, body: JSON.stringify(body) });
  return reply.status === 204 ? null : reply.json().catch(unreachable);
}

/** Follows `next` for up to `most` pages, joining the lists under `field`. */
export async function getPages(path, query, field, most) {
  const whole = await get(path, query);
  while (whole.next && --most) {
    const page = await get(path, { ...query, cursor: whole.next });
    Object.assign(whole, { next: page.next, [field]: whole[field].concat(page[field]) });
  }
  return whole;
}

export async function download(path, query, name) {
  const href = URL.createObjectURL(await (await request(path, query)).blob().catch(unreachable));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
