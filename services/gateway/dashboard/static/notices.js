// Short messages that appear at the foot of the window and are read out by screen readers.

import { ref } from "./view.js";

const SHOWN_MS = 8000;
export const notice = ref("");
let hiding;

export function announce(text) {
  notice.value = text;
  clearTimeout(hiding);
  hiding = setTimeout(() => (notice.value = ""), SHOWN_MS);
}

/** For something that the user asked for, which must not fail in silence. */
export async function attempt(action) {
  try {
    await action();
  } catch (problem) {
    announce(problem.message);
  }
}
