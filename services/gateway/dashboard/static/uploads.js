// The files that the user has chosen to send, and what has become of each.
//
// They outlast the view, so that a look at the class loses neither a result nor a file's options.

import { request, send } from "./api.js";
import { session } from "./session.js";
import { reactive, watch } from "./view.js";

const MOST_BYTES = 16 * 1024 * 1024;
const TYPING_MS = 400;

/**
 * Each has its `file`; its `options`, by the names of the query parameters; and a `stage`, which is
 * reading, ready, refused, sending or sent. `reply` is the dry run's, and once sent the import's.
 * One that `isRoster` lists learners instead of answers, and its `reply` is the roster's change.
 */
export const uploads = reactive([]);
watch(
  () => session.key,
  () => uploads.splice(0),
);
let made = 0;

const pairs = (entries) => Object.entries(entries).map(([name, value]) => `${name}=${value}`);

async function post(upload, query) {
  const { file, options } = upload;
  const { cohort, sheet, encoding, column, answer_key: key } = options;
  const [path, given] = upload.isRoster
    ? ["v1/roster/file", { cohort, sheet, encoding }]
    : ["v1/imports", { ...options, column: pairs(column), answer_key: pairs(key) }];
  const reply = await request(
    path,
    { name: file.name, ...given, ...query },
    { method: "POST", body: file },
  );
  return reply.json();
}

/** Uses the parts of a refusal, since its `detail` is worded for the command line. */
export function whyRefused(error, file) {
  const { place, cause, fixes = [], headings = [] } = error.body?.problem ?? {};
  if (!cause) return { text: error.message, fixes, headings };
  const where = place.slice(file.name.length).replace(/^, /, "");
  const text = where ? `${where}: ${cause}` : cause;
  return { text: text[0].toUpperCase() + text.slice(1), fixes, headings };
}

function refuse(upload, error) {
  const problem = whyRefused(error, upload.isRoster ? { name: "The file" } : upload.file);
  Object.assign(upload, { stage: "refused", problem, reply: null });
  if (problem.headings.length) upload.headings = problem.headings;
  // A file that was edited or moved after it was chosen fails just as an outage does.
  if (!error.status)
    problem.text += " If the file has changed since you chose it, choose it again.";
}

/** Asks how the file would be read, which changes nothing. A later call overtakes this one. */
export async function preview(upload, wait = 0) {
  const turn = ++upload.turn;
  upload.stage = "reading";
  await new Promise((resolve) => setTimeout(resolve, wait));
  if (turn !== upload.turn) return;
  try {
    const reply = await post(upload, { dry_run: true });
    if (turn !== upload.turn) return;
    const headings = Object.keys(reply.read?.columns ?? {});
    Object.assign(upload, { stage: "ready", problem: null, reply, headings });
  } catch (error) {
    if (turn === upload.turn) refuse(upload, error);
  }
}

export function add(files) {
  for (const file of files) {
    const options = { column: {}, answer_key: {}, ignore: [], marks: [], no_answer: [] };
    uploads.push({ id: ++made, file, options, turn: 0, headings: [], reply: null, problem: null });
    const upload = uploads.at(-1);
    const tooLarge = {
      message: "This file is over 16 MiB. Split it, and send the parts.",
      status: 413,
    };
    if (file.size > MOST_BYTES) refuse(upload, tooLarge);
    else preview(upload);
  }
}

export function remove(upload) {
  upload.turn++;
  uploads.splice(uploads.indexOf(upload), 1);
}

/** Changes some options, and reads the file again. */
export function choose(upload, changes, { typing = false } = {}) {
  Object.assign(upload.options, changes);
  preview(upload, typing ? TYPING_MS : 0);
}

export function readAsRoster(upload) {
  Object.assign(upload, { isRoster: true, problem: null });
  preview(upload);
}

/** What a waiting file repeats, or clashes with, depends on the imports that stand. */
function previewWaiting() {
  const waiting = uploads.filter(({ stage }) => stage === "ready" || stage === "refused");
  for (const upload of waiting) if (upload.file.size <= MOST_BYTES) preview(upload);
}

export async function submit(upload) {
  upload.turn++;
  upload.stage = "sending";
  try {
    Object.assign(upload, { reply: await post(upload), stage: "sent" });
    previewWaiting();
  } catch (error) {
    refuse(upload, error);
  }
}

/** Takes an import's answers out again, and returns its record. */
export async function undo(id) {
  const record = await send("DELETE", `v1/imports/${id}`);
  const upload = uploads.find(({ stage, reply }) => stage === "sent" && reply.id === id);
  if (upload) upload.reply.state = record.state;
  previewWaiting();
  return record;
}

/** Reads a file of items and their right options, and marks the upload's answers with it. */
export async function useKeyFile(upload, file) {
  try {
    const body = { method: "POST", body: file };
    const reply = await request("dashboard/api/answer-key", { name: file.name }, body);
    Object.assign(upload, { keyName: file.name, keyProblem: null });
    choose(upload, { answer_key: await reply.json() });
  } catch (error) {
    upload.keyProblem = `${file.name} is no answer key. ${whyRefused(error, file).text}`;
  }
}
