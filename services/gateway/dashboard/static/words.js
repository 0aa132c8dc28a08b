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

export const EVENTS = {
  "ctm.growth": { mark: "▲", word: "Grew", tone: "good" },
  "ctm.mastered": { mark: "✓", word: "Mastered", tone: "good" },
  "ctm.struggling": { mark: "!", word: "Struggling", tone: "bad" },
  "ctm.guessing": { mark: "?", word: "Guessing", tone: "bad" },
  "ctm.decline": { mark: "▼", word: "Slipped", tone: "bad" },
};

export function eventInWords({ type, data }) {
  const { word } = EVENTS[type];
  if (data.from_mastery == null) return `${word} after ${count(data.answers, "answer")}`;
  return `${word} from ${points(data.from_mastery)} to ${points(data.to_mastery)}`;
}
