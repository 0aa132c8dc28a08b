// Requests to the gateway. The key stays in this tab, and leaves it only in a header.

export class Refusal extends Error {
  constructor(status, detail) {
    super(typeof detail === "string" ? detail : (detail?.[0]?.msg ?? `The service said ${status}`));
    this.status = status;
  }
}

export const key = {
  get: () => sessionStorage.getItem("ctm-key"),
  set: (secret) => sessionStorage.setItem("ctm-key", secret),
  forget: () => sessionStorage.clear(),
};

export async function request(path, query = {}, options = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  // A header holds bytes, and a key need not be ASCII.
  const secret = String.fromCharCode(...new TextEncoder().encode(key.get()));
  const headers = { Authorization: `Bearer ${secret}` };
  const reply = await fetch(`${path}?${given}`, { headers, cache: "no-store", ...options });
  if (!reply.ok) throw new Refusal(reply.status, (await reply.json().catch(() => ({}))).detail);
  return reply;
}

export const get = async (path, query) => (await request(path, query)).json();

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
  const href = URL.createObjectURL(await (await request(path, query)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
