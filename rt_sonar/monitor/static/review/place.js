// The reviewer's place: the filters, the page and what is open. It is kept in the address, and nowhere else.

export const FILTERS = ["review", "order", "model", "label", "outcome", "from", "from_time", "to", "to_time"];

export const at = (name) => new URLSearchParams(location.search).get(name) ?? "";

/** The query string of these parts of the place, without the empty ones. */
export const queryOf = (names) => `${new URLSearchParams(names.filter(at).map((name) => [name, at(name)]))}`;

let follow;

/** `listener` shows the place now, and again whenever it changes. */
export function onMove(listener) {
  follow = listener;
  addEventListener("popstate", follow);
  follow();
}

/** Changes some parts of the place. A `passing` move adds no step to the browser's history. */
export function go(changes, { passing = false } = {}) {
  const address = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  if (address.href !== location.href) history[passing ? "replaceState" : "pushState"](null, "", address);
  return follow();
}

/** The changes that lead back to where the reviewer is now. */
export const here = () =>
  Object.fromEntries([...FILTERS, "view", "after", "group", "train"].map((name) => [name, at(name)]));
