// Holds the review still under the pointer, by scrolling as far as whatever is above it grows or shrinks.

import { byId } from "../page.js";

const AIMING_MS = 30_000; // A pointer that has rested for longer was only left there.

const [review, listing] = ["past", "listing"].map(byId);
const { classList } = document.documentElement;
let top = review.offsetTop;
let resting;

// `pointerleave` would not do: it also comes when the list itself moves away.
addEventListener("pointermove", ({ target }) => {
  classList.toggle("aiming", listing.contains(target));
  clearTimeout(resting);
  resting = setTimeout(() => classList.remove("aiming"), AIMING_MS);
});

const above = new ResizeObserver(() => {
  if (classList.contains("aiming")) scrollBy(0, review.offsetTop - top);
  top = review.offsetTop;
});
for (const part of document.querySelectorAll("header, #alarms, main > :not(#past)")) above.observe(part);
