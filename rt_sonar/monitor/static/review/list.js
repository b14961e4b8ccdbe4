// The trains one by one, a page at a time. This and groups.js are the two views that review.js switches between.

import { byId, dateAndTime, element, fileName, fill, fixed, joined, ratioText, write } from "../page.js";
import { reviewText, sizeOf, takeReviews, verdict } from "./entries.js";
import { at, FILTERS, go, queryOf } from "./place.js";

const [list, body] = ["list", "entries"].map(byId);
let page = { entries: [] };

export const path = () => `trains?${queryOf([...FILTERS, "after"])}`;
export const entries = () => page.entries;

/** Rows must not move while the operator is aiming at one, or working through them. */
export const held = () => Boolean(at("after") || at("train")) || body.matches(":hover, :has(:focus-visible)");

export function take(answer) {
  page = { entries: [], ...answer };
  show();
}

export function update(fresh) {
  takeReviews(page.entries, fresh);
  show();
}

export function show() {
  list.hidden = at("view") === "groups" || !(page.entries.length || at("after"));
  fill(body, page.entries, (all) => all.map(row));
  page.entries.forEach(({ key }, n) => body.rows[n].setAttribute("aria-current", key === at("train")));
  byId("earlier").disabled = page.before == null;
  byId("later").disabled = !page.more;
  write(byId("following"), held() ? "List held" : "");
}

/** The move to the train `by` rows from the open one, if that is on this page. */
export function beside(by) {
  const entry = page.entries[indexOf(at("train")) + by];
  return entry && { train: entry.key };
}

/** The move to the next or the previous page, if there is one. */
export function turn(by) {
  if (by > 0) return page.more && { after: page.entries.at(-1).key };
  return page.before != null && { after: page.before };
}

/** The move to the first or, going back, the last train. */
export const start = (by) => ({ train: page.entries.at(by > 0 ? 0 : -1)?.key });

export const focus = (key) => body.rows[indexOf(key)]?.querySelector("button").focus();

const indexOf = (key) => page.entries.findIndex((entry) => entry.key === key);

function row(entry) {
  const { train, filed_utc } = entry;
  const stored = joined(train.start_s != null && fixed(train.start_s, 1, " s"), `stored ${filed_utc.slice(0, 10)}`);
  const choose = element("button", "plain", train.utc ? dateAndTime(filed_utc) : stored);
  const source = element("bdi", "source", fileName(train.source));
  source.title = train.source;
  const place = joined(train.channel && `ch ${train.channel}`, `train ${train.train}`);
  const facts = train.decision ? `${ratioText(train.decision.confidence)} · ${train.decision.model}` : sizeOf(entry);
  const made = element(
    "tr",
    "",
    element("td", "", choose, element("p", "note", source, element("span", "", `\u00a0· ${place}`))),
    element("td", "", verdict(entry) || "–", element("p", "note", element("bdi", "", facts))),
    element("td", "", reviewText(entry)),
  );
  // On a narrow screen the first click of two scrolls the page, so the second lands elsewhere.
  made.onclick = ({ detail }) => detail < 2 && go({ train: entry.key });
  return made;
}

byId("earlier").onclick = () => go(turn(-1));
byId("later").onclick = () => go(turn(1));
body.onkeydown = (event) => {
  const side = { ArrowUp: "previousSibling", ArrowDown: "nextSibling" }[event.key];
  if (!side) return;
  event.preventDefault();
  event.target.closest("tr")[side]?.querySelector("button").focus();
};
