// The browser's part of an LTI launch: it keeps the login's verifier until the launch comes back.
//
// In a frame, each browser denies some kinds of storage. So it uses the first that works. If none
// does, it offers a tab of its own.

const main = document.querySelector("main");
const step = JSON.parse(main.dataset.step);
const key = `ctm-lti-${step.nonce}`;
const COOKIE = "Secure; SameSite=None; Partitioned";
const KEEP_SECONDS = 600;
const PLATFORM_MS = 3000;

const say = (text) => (main.querySelector("p").textContent = text);

/** The LMS's own page keeps values for a tool, if it supports LTI Platform Storage. */
function askPlatform(subject, value) {
  if (!step.storage || parent === window) return null;
  const { frame, origin } = step.storage;
  const target = frame === "_parent" ? parent : parent.frames[frame];
  const id = `${subject}-${Math.random()}`;
  target.postMessage({ subject, message_id: id, key, value }, origin);
  return new Promise((resolve) => {
    setTimeout(resolve, PLATFORM_MS);
    addEventListener("message", ({ data, origin: from }) => {
      if (from === origin && data?.message_id === id) resolve(data.error ? null : data.value);
    });
  });
}

const cookie = () => document.cookie.match(`(?:^|; )${key}=([^;]+)`)?.[1];
const setCookie = (value, seconds) =>
  (document.cookie = `${key}=${value}; Max-Age=${seconds}; ${COOKIE}`);

/** `put` returns the value if it was kept. `take` returns it, and deletes it. */
const PLACES = [
  {
    put: (value) => (sessionStorage.setItem(key, value), sessionStorage.getItem(key)),
    take: () => [sessionStorage.getItem(key), sessionStorage.removeItem(key)][0],
  },
  {
    put: (value) => (setCookie(value, KEEP_SECONDS), cookie()),
    take: () => [cookie(), setCookie("", 0)][0],
  },
  {
    put: (value) => askPlatform("lti.put_data", value),
    async take() {
      const value = await askPlatform("lti.get_data");
      askPlatform("lti.put_data", null);
      return value;
    },
  },
];

/** The first value that any place gives. A place that is denied throws. */
async function firstOf(use) {
  for (const place of PLACES) {
    try {
      const value = await use(place);
      if (value) return value;
    } catch {
      continue;
    }
  }
  return null;
}

async function login() {
  if (await firstOf((place) => place.put(step.verifier))) return location.replace(step.url);
  if (parent === window) return say("Allow this site to keep cookies, then open it again.");
  say("Your browser does not let this page open inside your course.");
  const href = `login?${new URLSearchParams(step.fields)}`;
  const textContent = "Open it in a new tab";
  main.append(Object.assign(document.createElement("a"), { href, textContent, target: "_blank" }));
}

async function launch() {
  const verifier = (await firstOf((place) => place.take())) ?? "";
  try {
    const body = JSON.stringify({ ...step.proof, verifier });
    const reply = await fetch("open", { method: "POST", body });
    const { url, detail } = await reply.json();
    if (reply.ok) location.replace(url);
    else say(detail);
  } catch {
    say("The service cannot be reached. Open the link in your course again.");
  }
}

/** The message holds nothing, and only a registered site can be the parent. */
const registered = () => (opener ?? parent).postMessage({ subject: "org.imsglobal.lti.close" }, "*");

({ login, launch, registered })[step.name]?.();
