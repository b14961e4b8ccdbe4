// Like trains together: the list of groups, and one group's cards. It is a view as list.js is.

import { byId, element, fixed, joined, write } from "../page.js";
import { amount, nameOf, reviewText, sizeOf, takeReviews, verdict } from "./entries.js";
import { at, FILTERS, go, queryOf } from "./place.js";
import { sketch } from "./sketch.js";

const DECIBELS = [-30, 0];

let groups = []; // Each is {cards, button, note}, and each card {entry, item, box, note}.

export const path = () => `groups?${queryOf(FILTERS)}`;
export const entries = () => groups.flatMap(({ cards }) => cards.map(({ entry }) => entry));
export const held = () => true;

/** Whether the address names none of the groups that there are. */
export const astray = () => groups.length > 0 && index() < 0;

export function take({ groups: found = [], top_hz = 0, soundless = 0 }) {
  groups = found.map(groupOf);
  byId("groups").replaceChildren(...groups.map(({ button }) => element("li", "", button)));
  const left = soundless ? `Not grouped, as the log holds no sound of them: ${amount(soundless, "train")}.` : "";
  write(byId("ungrouped"), left);
  const spectrum = `Spectrum from 0 to ${fixed(top_hz / 1000, 0, " kHz")}, over the group’s; envelope below.`;
  write(byId("card-key"), `${spectrum} The oddest are last.`);
  show();
}

export function update(fresh) {
  const changed = takeReviews(entries(), fresh);
  for (const card of groups.flatMap(({ cards }) => cards)) if (changed.includes(card.entry)) showReview(card);
  show();
}

export function show() {
  byId("grouping").hidden = at("view") !== "groups";
  for (const group of groups) {
    const labels = group.cards.map(({ entry }) => entry.train.reviewed_label);
    const left = labels.filter((label) => label == null).length;
    const given = [...new Set(labels)].filter(Boolean).join(", ");
    write(group.note, joined(given && `✓ ${given}`, given && left > 0 && `${left} left`));
    group.button.setAttribute("aria-current", group === groups[index()]);
  }
}

export function beside(by) {
  return at("train") ? { train: "" } : groups[index() + by] && moveTo(groups[index() + by]);
}

/** Past the last group, what is left is grouped anew. */
export const turn = (by) => by > 0 && {};
export const start = () => moveTo(groups[0]);
export const focus = (key) => groups[index(key)]?.button.focus();

/** Shows the cards of the group in the address, and gives its title and what a label would be stored on. */
export function open() {
  const { cards } = groups[index()] ?? {};
  if (!cards) return null;
  byId("cards").replaceChildren(...cards.map(({ item }) => item));
  const title = `Group ${index() + 1} of ${groups.length}`;
  return {
    title,
    name: title.toLowerCase(),
    place: `${amount(cards.length, "train")}. Untick any that does not belong: a label goes to those that are ticked.`,
    shown: cards.map(({ entry }) => entry),
    chosen: () => cards.filter(({ box }) => box.checked).map(({ entry }) => entry),
  };
}

/** The address names a group by one of its trains, since groups change as they are labelled. */
const moveTo = (group) => ({ group: group?.cards[0].entry.key, train: "" });
const index = (key = at("group")) => groups.findIndex(({ cards }) => cards.some(({ entry }) => entry.key === key));

function groupOf(members, number) {
  const middle = (values) => values.sort((a, b) => a - b)[values.length >> 1];
  const usual = members[0].spectrum_db.map((_, band) => middle(members.map(({ spectrum_db }) => spectrum_db[band])));
  const note = element("bdi", "note");
  const title = element("span", "", element("strong", "", `${number + 1}`), ` · ${amount(members.length, "train")}`);
  const button = element("button", "", sketch("spectrum", DECIBELS, ["own", usual]), title, note);
  const group = { cards: members.map((member) => cardOf(member, usual)), button, note };
  button.onclick = ({ detail }) => detail < 2 && go(moveTo(group));
  return group;
}

function cardOf({ entry, spectrum_db, envelope }, usual) {
  const box = Object.assign(element("input"), { type: "checkbox", value: entry.key });
  const look = element("button", "plain", "Open");
  look.setAttribute("aria-label", `Open ${nameOf(entry)}`);
  look.onclick = () => go({ train: entry.key });
  const note = element("bdi", "note");
  const label = element(
    "label",
    "",
    element("span", "", box, ` Train ${entry.train.train}`),
    sketch("spectrum", DECIBELS, ["usual", usual], ["own", spectrum_db]),
    sketch("envelope", [0, 1], ["own", envelope]),
    element("span", "note", sizeOf(entry)),
    verdict(entry),
    note,
  );
  label.title = entry.train.source;
  const card = { entry, item: element("li", "", label, look), box, note };
  showReview(card);
  return card;
}

/** A train that has a label is not ticked, so that no key overwrites it by accident. */
function showReview({ entry, box, note }) {
  box.checked = entry.train.reviewed_label == null;
  write(note, reviewText(entry));
}

for (const [id, checked] of Object.entries({ "tick-all": true, "tick-none": false })) {
  byId(id).onclick = () => groups[index()].cards.forEach(({ box }) => Object.assign(box, { checked }));
}
