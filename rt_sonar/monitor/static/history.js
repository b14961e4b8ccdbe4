// The list of past decisions, with its filters.

import { introduce, named, verdictOf } from "./labels.js";
import { byId, dateAndTime, element, fileName, fill, ratioText, request, write } from "./page.js";
import { review, reviewed } from "./review.js";

const REFRESH_MS = 2000;

const [filters, listing, body] = ["filters", "listing", "entries"].map(byId);
let cursors = []; // the last id of each newer page
let shown = { entries: [], labels: [] };
let asked = 0;
let answered = 0;

const query = () => new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));

/** Rows must not move while the operator is aiming at one, or working through them. */
const held = () => cursors.length > 0 || reviewed() != null || listing.matches(":hover, :has(:focus-visible)");

async function load() {
  const ticket = ++asked;
  const page = await request(`decisions?${query()}&before=${cursors.at(-1) ?? ""}`)
    .then((answer) => answer.json())
    .catch(({ message }) => ({ entries: [], labels: shown.labels, problem: message }));
  answered = Math.max(answered, ticket);
  if (ticket !== asked) return;
  shown = page;
  introduce(page.labels);
  const choice = filters.elements.label;
  const chosen = choice.value;
  fill(choice, [...new Set([...page.labels, "unknown", chosen])].filter(Boolean), (labels) => [
    new Option("Any", ""),
    ...labels.map((label) => new Option(label, label, false, label === chosen)),
  ]);
  const nothing = `${query()}` ? "No decision matches these filters." : "The log holds no decisions yet.";
  const problem = page.absent ?? page.problem;
  write(byId("no-entries"), problem ? `Nothing to list: ${problem}.` : page.entries.length ? "" : nothing);
  filters.hidden = byId("paging").hidden = Boolean(page.absent);
  listing.hidden = !page.entries.length;
  byId("newer").disabled = !cursors.length;
  byId("older").disabled = !page.more;
  byId("download").href = `decisions.csv?${query()}`;
  showRows();
}

function showRows() {
  fill(body, shown.entries, (entries) => entries.map(row));
  shown.entries.forEach(({ id }, n) => body.rows[n].setAttribute("aria-current", id === reviewed()));
  write(byId("following"), held() ? "List held" : "");
}

function row({ id, filed_utc, decision, correction }) {
  const choose = element(
    "button",
    "plain",
    element("span", "date", `${filed_utc.slice(0, 10)} `),
    filed_utc.slice(11, 19),
  );
  choose.title = `${dateAndTime(filed_utc)} UTC${decision.utc ? "" : ", when it was stored: the input has no clock time"}`;
  const source = element("td", "source", fileName(decision.source));
  source.title = decision.source;
  const confirmed = correction === (decision.label ?? "unknown");
  const made = element(
    "tr",
    "",
    element("td", "", choose),
    source,
    element("td", "roomy number", `${decision.channel ?? "–"}`),
    element(
      "td",
      "label",
      named(verdictOf(decision)),
      decision.outcome === "undecided" ? element("bdi", "note", ` ${decision.label}?`) : "",
    ),
    element("td", "number", ratioText(decision.confidence)),
    element("td", "roomy number", `${decision.echoes}`),
    element("td", "label", correction == null ? "" : `${confirmed ? "✓" : "→"} ${correction}`),
  );
  made.onclick = () => review(id, onReview);
  return made;
}

/** Called when the review of decision `id` has opened, stored a label in `entry`, or closed. */
function onReview(id, entry) {
  shown.entries = shown.entries.map((other) => (other.id === id && entry ? entry : other));
  showRows();
  if (reviewed() == null)
    body.rows[shown.entries.findIndex((other) => other.id === id)]?.querySelector("button").focus();
}

function turnTo(newCursors) {
  cursors = newCursors;
  load();
}

filters.onchange = () => turnTo([]);
filters.onsubmit = (event) => event.preventDefault();
byId("newer").onclick = () => turnTo(cursors.slice(0, -1));
byId("older").onclick = () => turnTo([...cursors, shown.entries.at(-1).id]);
body.onkeydown = (event) => {
  const side = { ArrowUp: "previousSibling", ArrowDown: "nextSibling" }[event.key];
  if (!side) return;
  event.preventDefault();
  event.target.closest("tr")[side]?.querySelector("button").focus();
};

let refreshedAt = -Infinity;

/** Called with every frame, so the list is left as it is while the monitor is away. */
export function refreshHistory() {
  if (document.hidden || answered < asked || performance.now() < refreshedAt + REFRESH_MS) return;
  refreshedAt = performance.now();
  if (held()) showRows();
  else load();
}
