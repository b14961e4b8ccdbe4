// The filters' form, which mirrors the address.

import { byId, fill } from "../page.js";
import { at, FILTERS, go } from "./place.js";

const form = byId("filters");
const REVIEWS = [
  ["left", "Not yet reviewed"],
  ["done", "Reviewed"],
  ["corrected", "Corrected"],
];
let offered = { models: [], model_labels: [], teachable: [] };

export function showFilters(progress = offered) {
  offered = progress;
  const plain = (values) => values.map((value) => [value, value]);
  offer("review", [...REVIEWS, ...offered.teachable.map(([label]) => [`as:${label}`, `Labelled ${label}`])]);
  offer("model", plain(offered.models));
  offer("label", plain([...offered.model_labels, "unknown"]));
  for (const name of FILTERS) {
    // Setting an equal value would wipe a date that is being typed.
    if (form.elements[name].value !== at(name)) form.elements[name].value = at(name);
  }
}

function offer(name, choices) {
  const texts = new Map([["", "Any"], ...choices]);
  if (!texts.has(at(name))) texts.set(at(name), at(name).replace(/^as:/, "Labelled "));
  fill(form.elements[name], [...texts], (all) => all.map(([value, text]) => new Option(text, value)));
}

form.onchange = ({ target }) =>
  go({ [target.name]: target.value, after: "", group: "", train: "" }, { passing: target.matches("input") });
form.onsubmit = (event) => event.preventDefault();

// A browser gives no value for a half-typed date or time, so that would filter nothing without a word.
form.addEventListener("focusout", ({ target }) => target.setAttribute("aria-invalid", target.validity.badInput));
form.addEventListener("input", ({ target }) => target.removeAttribute("aria-invalid"));
