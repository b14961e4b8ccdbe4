// Stores reviews, says what became of each, and remembers them so that they can be undone.

import { byId, request, write } from "../page.js";

const READING_MS = 5000;

let saidAt = 0;
const done = []; // Each is {name, changes, place}.

export function say(text, failed = false) {
  byId("stored").classList.toggle("caution", failed);
  write(byId("stored"), text);
  saidAt = Date.now();
}

/** Clears a message once there has been time to read it, so that it does not linger under later trains. */
export function dropOldNews() {
  if (Date.now() > saidAt + READING_MS) say("");
}

/**
 * Stores `changes`, each {key, was, label}, on what is called `name` at `place`.
 * Gives whether they were stored, and their trains as the log has them now.
 */
export async function store(name, changes, place) {
  const outcome = await send(changes, name);
  if (!outcome.stored) return outcome;
  const now = new Map(outcome.fresh.map(({ key, train }) => [key, train.reviewed_label]));
  done.push({ name, place, changes: changes.map(({ key, was }) => ({ key, was: now.get(key), label: was })) });
  const labels = [...new Set(now.values())];
  say(labels[0] == null ? `Withdrew the label of ${name}.` : `Stored “${labels.join("”, “")}” on ${name}.`);
  return outcome;
}

/** Gives what `store` does, and the place where the review was made; or null if there is none to undo. */
export async function undo() {
  const last = done.pop();
  if (!last) return null;
  const outcome = await send(last.changes, last.name);
  if (outcome.stored) say(`Undid the review of ${last.name}.`);
  else if (last.changes.every((change) => isPending(change, outcome.fresh))) done.push(last);
  return { ...outcome, place: last.place };
}

/** Whether a change that failed could be tried again, as no one else has reviewed its train. */
const isPending = ({ key, was }, fresh) =>
  !fresh.some((entry) => entry.key === key && entry.train.reviewed_label !== was);

async function send(changes, name) {
  say(`Storing the review of ${name}…`);
  try {
    return { stored: true, fresh: await (await request("reviews", { changes })).json() };
  } catch ({ message }) {
    say(`Not stored on ${name}: ${message}.`, true);
    const query = new URLSearchParams(changes.map(({ key }) => ["train", key]));
    const fresh = await request(`reviews?${query}`).then(
      (answer) => answer.json(),
      () => [],
    );
    return { stored: false, fresh };
  }
}
