// How figures are put into words.

let skew = 0;
/** Ages go by the service's clock, since a classroom computer's may be wrong. */
export const setClock = (time) => (skew = time - Date.now() / 1000);
export const now = () => Date.now() / 1000 + skew;

const numbers = new Intl.NumberFormat("en");
export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const points = (share) => Math.round(share * 100);
export const percent = (share) => `${points(share)}%`;
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** Letters whose accent Unicode does not keep apart, as they are typed without it. */
const PLAIN = { ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", "’": "'" };
const plain = (text) =>
  text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/./gu, (letter) => PLAIN[letter] ?? letter);

/** Whether `text` has every word of `search`, in any order, whatever their case and accents. */
export function contains(text, search) {
  const whole = plain(text);
  return plain(search)
    .split(/\s+/)
    .every((word) => whole.includes(word));
}

const UNITS = { year: 31557600, month: 2629800, day: 86400, hour: 3600, minute: 60, second: 1 };

export function ago(time) {
  const age = now() - time;
  if (age < 5) return "just now";
  const [unit, seconds] = Object.entries(UNITS).find(([, seconds]) => age >= seconds);
  return `${count(Math.floor(age / seconds), unit)} ago`;
}

export const lastAnswer = (time) => (time == null ? "undated" : `last answered ${ago(time)}`);

export const clockTime = (time) =>
  new Date(time * 1000).toLocaleTimeString(undefined, { timeStyle: "short" });

export const day = (time) =>
  new Date(time * 1000).toLocaleDateString("en-GB", {
    day: "numeric",
    month: "short",
    year: "numeric",
  });

// A date is text such as "2026-09-30", in the browser's time zone. Anything else gives null.
const timeOn = (date, clock) =>
  (/^2\d{3}-/.test(date) && Date.parse(`${date}T${clock}`) / 1000) || null;
export const startOfDay = (date) => timeOn(date, "00:00:00");
export const endOfDay = (date) => timeOn(date, "23:59:59.999");

export function dateOf(time) {
  const moment = new Date(time * 1000);
  return new Date(moment - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
}

export const signed = (value) => `${value > 0 ? "+" : value < 0 ? "−" : ""}${Math.abs(value)}`;

/** "A, B and C", or "A, B and 3 more". Names that would run together get semicolons. */
export function inList(names, most = Infinity) {
  const all =
    names.length > most + 1
      ? [...names.slice(0, most), `${number(names.length - most)} more`]
      : names;
  if (names.some((name) => /[,:]| and |( \S+){3}/.test(name)))
    return all.join("; ").replace(/; (?=[\d,]+ more$)/, "; and ");
  return all.length < 2 ? all.join("") : `${all.slice(0, -1).join(", ")} and ${all.at(-1)}`;
}

/** A very long name loses its middle, since names that are alike differ at one end or the other. */
export function shortened(name) {
  const letters = [...name];
  return letters.length > 84
    ? `${letters.slice(0, 44).join("")}…${letters.slice(-36).join("")}`
    : name;
}
