// A channel's list of trains: every open one, and the last that ended. One of them has its ratios drawn.

import { named, UNJUDGED, verdictOf } from "../labels.js";
import { copyOf, counted, fill, fixed, joined, write } from "../page.js";

/** What to call a train. `judges` is whether its station has a model. */
export function verdictFor({ decision, ended }, judges) {
  if (decision) return verdictOf(decision);
  return { name: judges && !ended ? "weighing…" : "not judged", look: UNJUDGED };
}

export class TrainList {
  #list;
  #views = new Map(); // by id: a train's elements, and the train itself
  #pinned = null;
  #followed = null;
  #onChoice;

  constructor(list, onChoice) {
    this.#list = list;
    this.#onChoice = onChoice;
    // The list keeps the greatest height that it has needed at this width, so that the page below it holds still.
    let width = 0;
    new ResizeObserver(([{ contentRect }]) => {
      const resized = contentRect.width !== width;
      width = contentRect.width;
      requestAnimationFrame(() => {
        list.style.minHeight = resized ? "" : `${contentRect.height}px`;
      });
    }).observe(list);
  }

  /** The train that the operator chose; or else one open train until it ends, so that the chart does not flicker. */
  get followed() {
    return this.#views.get(this.#followed)?.train;
  }

  /** `trains` are the open ones, oldest first, and then the ended ones. Those of a `wanted` label are followed first. */
  show(trains, { judges, quantities, wanted }) {
    for (const [id, { root }] of this.#views) {
      if (trains.some((train) => train.id === id)) continue;
      root.remove();
      this.#views.delete(id);
    }
    for (const train of trains.toSorted((one, other) => one.id - other.id)) {
      const view = this.#views.get(train.id) ?? this.#add(train.id);
      view.train = { ...train, steps: train.steps ?? view.train?.steps ?? [] };
      view.root.classList.toggle("ended", train.ended);
      view.judged.hidden = view.choose.disabled = !judges;
      fill(view.judged, verdictFor(train, judges), (verdict) => [named(verdict)]);
      write(view.number, joined(`Train ${train.number}`, train.ended && "ended"));
      write(view.facts, factsOf(train, quantities));
    }
    if (!this.#views.has(this.#pinned)) this.#pinned = null;
    // A train's first echo can come a frame before its ratios, so it is not followed until they have come.
    const ready = trains.filter(({ id, decision }) => decision || this.#views.get(id).train.steps.length);
    const open = ready.filter(({ ended }) => !ended);
    const alerting = open.filter(({ decision }) => decision?.outcome === "decided" && wanted.has(decision.label));
    const best = alerting.length ? alerting : open;
    const next = best.find(({ id }) => id === this.#followed) ?? best.at(-1) ?? ready[0] ?? trains[0];
    this.#follow(this.#pinned ?? next?.id);
  }

  #add(id) {
    const view = copyOf("listed-train");
    view.choose.onclick = () => {
      this.#pinned = this.#pinned === id ? null : id;
      this.#follow(id);
      this.#onChoice();
    };
    this.#views.set(id, view);
    this.#list.prepend(view.root);
    return view;
  }

  #follow(id) {
    this.#followed = id;
    for (const [other, { choose }] of this.#views) choose.ariaPressed = other === id;
  }
}

function factsOf({ echoes, ended, latest }, quantities) {
  const [interval_s, bearing] = ["interval_s", "bearing_deg"].map((name) => latest?.[1 + quantities.indexOf(name)]);
  return joined(
    counted(echoes, "echo", "echoes"),
    !ended && interval_s != null && fixed(1000 * interval_s, interval_s < 0.01 ? 1 : 0, " ms"),
    bearing != null && fixed(bearing, 0, "°"),
  );
}
