// A button and a digit for each label. Neither moves while the page is open: new labels go to the end.

import { byId, element, fill } from "../page.js";
import { labelled } from "./entries.js";

const DIGITS = 10;
const labels = new Set(["unknown"]);

/** The label of a digit key, if it has one. */
export const labelFor = (key) => (/^\d$/.test(key) ? [...labels][key] : undefined);

export function addLabels(more) {
  for (const label of more) if (label != null) labels.add(label);
  fill(byId("labels"), [...labels], (all) => all.map(button));
}

/** Presses the button of the label that all these entries have, if there is one. */
export function showChosen(entries) {
  for (const each of byId("labels").children) {
    const everyone = entries.length > 0 && entries.every(({ train }) => train.reviewed_label === each.value);
    each.setAttribute("aria-pressed", everyone);
  }
}

function button(label, number) {
  const made = element("button", "", labelled(label), " ", number < DIGITS ? element("kbd", "", `${number}`) : "");
  return Object.assign(made, { type: "button", value: label });
}
