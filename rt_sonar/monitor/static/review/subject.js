// What is open for review: a train, a group, or nothing. A label can go only to what has been drawn.

import { byId, dateAndTime, joined, write } from "../page.js";
import { takeReviews } from "./entries.js";
import * as groups from "./groups.js";
import { addLabels, showChosen } from "./label_buttons.js";
import { Latest } from "./latest.js";
import { at } from "./place.js";
import { closeTrain, openTrain } from "./train.js";

const NOTHING = {
  title: "Nothing is open",
  place: "Choose a train. To label many at once, put like trains together.",
};

const asking = new Latest();
let current = null;

/** It is {title, name, place, shown, chosen}: the last two are all its entries, and those that are to be labelled. */
export const subject = () => current;

export function closeSubject() {
  asking.cancel();
  closeTrain();
  byId("group").hidden = true;
  present(null, NOTHING);
}

/** Opens what the address names. */
export async function openSubject() {
  closeSubject();
  if (!at("train")) {
    const group = at("view") === "groups" && groups.open();
    byId("group").hidden = !group;
    if (group) present(group, group, true);
    return;
  }
  present(null, { title: "Opening…", place: "" }, true);
  const answer = await asking.ask(`trains/${encodeURIComponent(at("train"))}`);
  if (answer?.problem) present(null, { title: "It cannot be shown", place: `The reason: ${answer.problem}.` });
  else if (answer) present(openTrain(answer));
}

export function updateSubject(fresh) {
  takeReviews(current?.shown ?? [], fresh);
  addLabels(fresh.map(({ train }) => train.reviewed_label));
  if (current) present(current);
}

function present(opened, { title, place, shown = [] } = opened, focused = false) {
  current = opened;
  const [{ train, reviewed_utc } = {}, ...others] = shown;
  const review =
    !others.length && reviewed_utc && `labelled “${train.reviewed_label}” ${dateAndTime(reviewed_utc)} UTC`;
  byId("review-title").replaceChildren(title);
  write(byId("review-place"), joined(place, review));
  showChosen(shown);
  byId("review").dataset.open = Boolean(opened);
  if (!focused) return;
  byId("review-title").focus({ preventScroll: true }); // The keys work only while the focus is in the review.
  const { top } = byId("review").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("review").scrollIntoView();
}
