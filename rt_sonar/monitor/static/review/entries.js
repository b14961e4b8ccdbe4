// How a stored train is named and summed up, alike in the list, on a card and in its review.

import { lookOf, named, verdictOf } from "../labels.js";
import { element, fileName, fixed, joined } from "../page.js";

export const amount = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export const nameOf = ({ train }) => `train ${train.train} of ${fileName(train.source)}`;

/** The label that confirms the model, or null if there is no decision. */
export const modelLabel = ({ train: { decision } }) => decision && (decision.label ?? "unknown");

export const labelled = (label) => named({ name: label, look: lookOf(label) });

export const sizeOf = ({ train: { echoes, interval_s } }) =>
  joined(
    echoes == null ? "not ended" : amount(echoes, "echo", "echoes"),
    interval_s != null && `${fixed(1000 * interval_s, interval_s < 0.01 ? 1 : 0)}\u00a0ms apart`,
  );

export function verdict({ train: { decision } }) {
  if (!decision) return "";
  const guess = decision.outcome === "undecided" ? element("bdi", "note", ` ${decision.label}?`) : "";
  return element("span", "", named(verdictOf(decision)), guess);
}

export function reviewText(entry) {
  const label = entry.train.reviewed_label;
  if (label == null) return "";
  return `${entry.train.decision && label !== modelLabel(entry) ? "→" : "✓"} ${label}`;
}

/** Gives each of the `shown` entries that is among the `fresh` ones its new review, and returns those. */
export function takeReviews(shown, fresh) {
  const byKey = new Map(fresh.map((entry) => [entry.key, entry]));
  return shown.filter(({ key }) => byKey.has(key)).map((entry) => Object.assign(entry, byKey.get(entry.key)));
}
