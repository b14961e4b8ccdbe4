// The logbook's newest entries, and the form for a note.

import { byId, dateAndTime, element, fill, joined, request, write } from "../page.js";
import { described } from "./wording.js";

const form = byId("note");

export function showLogbook(entries, several) {
  fill(byId("logbook-entries"), entries, () => entries.map((entry) => itemOf(entry, several)));
  byId("logbook-entries").hidden = !entries.length;
}

function itemOf(entry, several) {
  const [title, text] = described(entry);
  const acknowledged = entry.acknowledged_utc && `acknowledged ${dateAndTime(entry.acknowledged_utc)}`;
  const what = element("p", "", element("strong", "", title), " ", element("bdi", "", text), " ");
  what.append(element("span", "note", joined(several && entry.station, acknowledged)));
  return element("li", "", element("time", "note", dateAndTime(entry.utc)), what);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const { text, add } = form.elements;
  const written = text.value;
  add.disabled = true;
  try {
    await request("logbook/notes", { text: written });
    if (text.value === written) text.value = "";
    write(byId("note-problem"), "");
  } catch ({ message }) {
    write(byId("note-problem"), `Not added: ${message}.`);
  }
  add.disabled = false;
  text.focus();
};
