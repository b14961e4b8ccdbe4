// Reviewing a log: keeps the page in step with the address, and turns keys and buttons into reviews and moves.

import { byId, write } from "../page.js";
import { amount, modelLabel } from "./entries.js";
import { showFilters } from "./filters.js";
import * as groups from "./groups.js";
import { labelFor } from "./label_buttons.js";
import { Latest } from "./latest.js";
import * as list from "./list.js";
import { at, FILTERS, go, here, onMove, queryOf } from "./place.js";
import { loadProgress } from "./progress.js";
import "./steady.js";
import { dropOldNews, say, store, undo } from "./storing.js";
import { closeSubject, openSubject, subject, updateSubject } from "./subject.js";
import { play } from "./train.js";

const REFRESH_MS = 2000;
const OPEN = ["view", "group", "train"];
const PASSING = { passing: true };

const form = byId("correction");
const view = () => (at("view") === "groups" ? groups : list);
const asking = new Latest();
let [loaded, opened, loadedAt] = [null, null, 0]; // the path of what is listed, and the place of what is open

async function follow() {
  if (opened !== queryOf(OPEN)) shut();
  showFilters();
  byId("as-list").setAttribute("aria-pressed", view() === list);
  byId("as-groups").setAttribute("aria-pressed", view() === groups);
  if (loaded !== view().path()) {
    loaded = view().path();
    if (view() === groups) startGrouping();
    if (await load()) loadProgress();
  }
  if (asking.waiting && view() === groups) return; // The move that asked for them will come back here.
  if (view() === groups && !at("train") && groups.astray()) return go(groups.start(), PASSING);
  list.show();
  groups.show();
  const before = opened;
  opened = queryOf(OPEN);
  if (opened === before) return;
  dropOldNews();
  await openSubject();
}

function shut() {
  closeSubject();
  opened = null;
}

function startGrouping() {
  shut();
  groups.take({});
  list.show();
  write(byId("no-match"), "Putting like trains together…");
}

/** Lists what the address asks for, and tells whether there is a log. */
async function load() {
  const asked = view();
  const answer = await asking.ask(asked.path());
  if (!answer) return false;
  loadedAt = performance.now();
  asked.take(answer);
  byId("listing").hidden = Boolean(answer.absent);
  write(byId("no-entries"), answer.absent ? `Nothing to review: ${answer.absent}.` : "");
  write(byId("no-match"), answer.problem ? `Nothing to list: ${answer.problem}.` : whyEmpty(answer));
  byId("download").href = `trains.csv?${queryOf(FILTERS)}`;
  byId("download").hidden = Boolean(answer.problem);
  return !answer.absent;
}

function whyEmpty({ soundless }) {
  if (view().entries().length || soundless) return "";
  if (queryOf(FILTERS) === "review=left") return "No train is left to review.";
  return queryOf(FILTERS) ? "No match: no train passes these filters." : "The log holds no trains yet.";
}

/** Called with every frame, so the list is left as it is while the monitor is away. */
export async function refreshHistory() {
  if (document.hidden || asking.waiting || performance.now() < loadedAt + REFRESH_MS) return;
  if (view().held() && !byId("listing").hidden) return list.show();
  const before = JSON.stringify(list.entries());
  if ((await load()) && JSON.stringify(list.entries()) !== before) loadProgress();
}

/** Opens the next or the previous train or group, on another page if need be. */
async function step(by, manner) {
  const beside = view().beside(by);
  if (beside) return go(beside, manner);
  const turn = view().turn(by);
  if (!turn) return;
  loaded = null;
  const moved = go({ ...turn, group: "", train: "" }, manner);
  const address = location.href;
  await moved;
  if (location.href === address) go(view().start(by), PASSING);
}

function update(fresh) {
  list.update(fresh);
  groups.update(fresh);
  updateSubject(fresh);
  loadProgress();
}

/** Reviews what is shown. `labelOf` gives each of its entries a label, or null to withdraw it. */
async function review(labelOf, entries = subject()?.chosen()) {
  const shown = subject();
  if (!shown) return say("Not stored: nothing was open yet.", true);
  if (shown.busy) return;
  if (!entries.length) return say(`Not stored: no train of ${shown.name} was ticked, or could take that.`, true);
  const changes = entries.map((entry) => ({ key: entry.key, was: entry.train.reviewed_label, label: labelOf(entry) }));
  const name = shown.shown.length > 1 ? `${amount(entries.length, "train")} of ${shown.name}` : shown.name;
  shown.busy = true;
  const { stored, fresh } = await store(name, changes, here());
  shown.busy = false;
  if (stored) form.reset();
  update(fresh);
  if (stored && shown === subject() && changes[0].label != null) step(1, PASSING);
}

async function undoLast() {
  const undone = await undo();
  if (!undone) return say("There is nothing to undo.");
  update(undone.fresh);
  if (!undone.stored) return;
  if (
    !view()
      .entries()
      .some(({ key }) => key === undone.fresh[0].key)
  )
    loaded = null;
  go(undone.place, PASSING);
}

async function close() {
  const train = at("train");
  await go({ train: "" });
  if (view() === list || !train) view().focus(train || at("group")); // A train's group opens again, and has the focus.
}

const ACTIONS = {
  c: () => review(modelLabel, subject()?.chosen().filter(modelLabel)),
  w: () => review(() => null),
  z: undoLast,
  j: () => step(1),
  k: () => step(-1),
  n: () => form.elements.label.focus(),
  p: play,
  escape: close,
};

function actionOf(key) {
  const label = labelFor(key);
  return label ? () => review(() => label) : ACTIONS[key.toLowerCase()];
}

byId("past").onkeydown = (event) => {
  const typing = event.target.matches("select, input:not([type=checkbox], [type=range])");
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionOf(event.key);
  if (typing && event.key === "Escape" && form.contains(event.target)) byId("review-title").focus();
  if (typing || !action) return;
  event.preventDefault();
  if (!event.repeat) action(); // A key that is held down must not label trains unseen.
};

byId("review").onclick = ({ target, detail }) => {
  const button = target.closest("button");
  if (!button || detail > 1) return; // The second click of two would label the next train.
  if (button.dataset.key) actionOf(button.dataset.key)();
  else if (byId("labels").contains(button)) review(() => button.value);
};

form.onsubmit = (event) => {
  event.preventDefault();
  review(() => form.elements.label.value);
};
byId("as-list").onclick = () => go({ view: "", group: "", train: "" });
byId("as-groups").onclick = () => go({ view: "groups", review: at("review") || "left", after: "", train: "" });

onMove(follow);
