// One channel: its trains, the ratios and verdict of one of them, and its input's levels.

import { Chart } from "../chart.js";
import { named, reasonFor, showRatios, UNJUDGED } from "../labels.js";
import { copyOf, counted, dateAndTime, fill, fixed, joined, write } from "../page.js";
import { ratioPlot } from "../plots.js";
import { TrainList, verdictFor } from "./trains.js";
import { channelName } from "./wording.js";

const METER_DB = 120;
const NO_TRAIN = { name: "no train yet", look: UNJUDGED };

export class ChannelView {
  #parts = copyOf("channel");
  #chart = new Chart(this.#parts.chart, "Each label's confidence ratio against echo number");
  #trains = new TrainList(this.#parts.trains, () => this.#showTrain());
  #criterion;
  #drawn;
  root = this.#parts.root;

  constructor(number) {
    write(this.#parts.name, channelName(number));
    this.#parts.trains.ariaLabel = `${channelName(number)}: trains`;
  }

  show({ status, trains }, how) {
    const { judges, criterion } = how;
    this.root.classList.toggle("unjudged", !judges);
    this.root.classList.toggle("in-array", Boolean(status?.echoes_on));
    this.#criterion = criterion;
    this.#showInput(status);
    if (trains) this.#trains.show(trains, how);
    if (status?.echoes_on) write(this.#parts.train, `in channel ${status.echoes_on}'s array`);
    else if (judges) this.#showTrain();
  }

  remove() {
    this.#chart.destroy();
    this.root.remove();
  }

  #showInput(status) {
    const parts = this.#parts;
    for (const name of ["noise", "level", "peak"]) {
      const level = status?.[`${name}_dbfs`];
      write(parts[name], fixed(level, 1));
      parts.meter.style.setProperty(`--${name}`, Math.min(1, 1 + (level ?? -999) / METER_DB));
    }
    parts.input.hidden = !status;
    parts.dead.hidden = !status?.dead;
    write(parts.strays, status?.strays_per_s ? `${fixed(status.strays_per_s, 0)} strays a second` : "");
  }

  #showTrain() {
    const [parts, criterion, train] = [this.#parts, this.#criterion, this.#trains.followed];
    const { id, number, echoes, ended, decision, steps = [] } = train ?? {};
    write(parts.train, train ? joined(`train ${number}`, counted(echoes, "echo", "echoes"), ended && "ended") : "");
    const absent = steps.length
      ? ""
      : !train
        ? "Waiting for the first train"
        : ended || decision
          ? "No ratios were heard"
          : "No ratios yet";
    const drawn = JSON.stringify([id, steps.at(-1), decision, absent, criterion]);
    if (drawn === this.#drawn) return; // most echoes come after the decision
    this.#drawn = drawn;
    this.#chart.draw(ratioPlot({ steps, decision }, criterion, absent));
    const ratios = steps.at(-1)?.[1] ?? {};
    showRatios(parts.ratios, ratios, criterion);
    fill(parts.verdict, train ? verdictFor(train, true) : NO_TRAIN, (verdict) => [named(verdict)]);
    parts.verdict.dataset.outcome = decision?.outcome ?? "";
    // The decision follows its ratios only once it is stored.
    const leading =
      steps.length && Math.max(...Object.values(ratios)) < criterion ? `No ratio has reached ${criterion}` : "";
    write(
      parts.reason,
      decision ? joined(reasonFor(decision), decision.stored === false && "not yet in the log") : leading,
    );
    write(parts.when, decision?.utc ? `${dateAndTime(decision.utc)} UTC` : ""); // a verdict may stand for days
  }
}
