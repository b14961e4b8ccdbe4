// Each station's health, and each channel's current train and input.

import { Chart } from "./chart.js";
import { named, reasonFor, showRatios, UNJUDGED, verdictOf } from "./labels.js";
import { byId, copyOf, counted, dateAndTime, fileName, fill, fixed, joined, request, write } from "./page.js";
import { ratioPlot } from "./plots.js";

const STATES = {
  waiting: "Waiting",
  listening: "Listening",
  ended: "Finished",
  stopped: "Stopped",
  quiet: "Quiet",
  refused: "Refused",
};
const METER_DB = 120;
const LATE_S = 1;
const grouped = new Intl.NumberFormat("en").format;

export const channelName = (number) => (+number ? `Channel ${number}` : "Input");
export const stationName = ({ source, endpoint }, several) =>
  joined(source && fileName(source), (several || !source) && endpoint);

const views = [];

export function showStations(stations, criterion) {
  if (views.length > stations.length) location.reload(); // another monitor has taken this address
  for (const [index, station] of stations.entries()) {
    views[index] ??= new StationView(index);
    views[index].show(station, criterion, stations.length > 1);
  }
}

class StationView {
  #parts = copyOf("station");
  #channels = new Map();
  #index;

  constructor(index) {
    this.#index = index;
    byId("stations").append(this.#parts.root);
  }

  show(station, criterion, several) {
    const { root, state, name, time, echoes, decisions, gaps, lag, losses, channels } = this.#parts;
    root.dataset.state = station.state;
    write(state, STATES[station.state]);
    write(name, stationName(station, several));
    name.title = joined(station.source, station.endpoint);
    write(time, station.utc ? `${dateAndTime(station.utc)} UTC` : fixed(station.time_s, 0, " s"));
    write(echoes, grouped(station.echoes));
    write(decisions, grouped(station.decisions));
    write(gaps, station.gap_reason ? `${station.gaps} (${station.gap_reason})` : `${station.gaps}`);
    gaps.classList.toggle("caution", station.gaps > 0);
    write(lag, fixed(station.lag_s && 1000 * station.lag_s, 0, " ms"));
    lag.classList.toggle("caution", station.lag_s > LATE_S);
    const missed = `This monitor missed messages ${counted(station.holes, "time", "times")}: it could not keep up.`;
    const failed = `${counted(station.failed, "input", "inputs")} could not be read: the station's own output says why.`;
    write(losses, joined(station.failed && failed, station.holes && missed));
    for (const [number, view] of this.#channels) {
      if (!(number in station.channels)) {
        view.root.remove();
        this.#channels.delete(number);
      }
    }
    Object.entries(station.channels).forEach(([number, channel], place) => {
      if (!this.#channels.has(number)) {
        this.#channels.set(number, new ChannelView(this.#index, number));
        channels.insertBefore(this.#channels.get(number).root, channels.children[place] ?? null);
      }
      this.#channels.get(number).show(channel, criterion);
    });
  }
}

class ChannelView {
  #parts = copyOf("channel");
  #chart = new Chart(this.#parts.chart, "Each label's confidence ratio against echo number");
  #drawn;
  root = this.#parts.root;

  constructor(station, number) {
    write(this.#parts.name, channelName(number));
    // If this fails the flag stays, and the alarm for the lost link says why.
    this.#parts.dismiss.onclick = () => request(`stations/${station}/${number}/dismiss`, {}).catch(() => {});
  }

  show({ status, clipped_utc, train }, criterion) {
    const parts = this.#parts;
    for (const name of ["noise", "level", "peak"]) {
      const level = status?.[`${name}_dbfs`];
      write(parts[name], fixed(level, 1));
      parts.meter.style.setProperty(`--${name}`, Math.min(1, 1 + (level ?? -999) / METER_DB));
    }
    parts.input.hidden = !status && !clipped_utc;
    parts.dead.hidden = !status?.dead;
    parts.clipping.hidden = !clipped_utc;
    if (clipped_utc) write(parts.clipped, `Clipped at ${clipped_utc.slice(11, 19)} UTC`);
    if (train || !this.#drawn) this.#showTrain(train ?? { steps: [] }, criterion);
  }

  #showTrain(train, criterion) {
    const { number, echoes, ended, decision, steps } = train;
    const parts = this.#parts;
    write(parts.train, echoes ? joined(`train ${number}`, counted(echoes, "echo", "echoes"), ended && "ended") : "");
    const drawn = JSON.stringify([train.id, steps.at(-1), decision, echoes > 1]);
    if (drawn === this.#drawn) return; // most echoes come after the decision
    this.#drawn = drawn;
    const absent = steps.length ? "" : echoes ? "No ratios for this train" : "Waiting for the first echo";
    this.#chart.draw(ratioPlot(train, criterion, absent));
    const ratios = steps.at(-1)?.[1] ?? {};
    showRatios(parts.ratios, ratios, criterion);
    const open = { name: steps.length ? "weighing…" : echoes ? "not judged" : "no echo yet", look: UNJUDGED };
    fill(parts.verdict, decision ? verdictOf(decision) : open, (verdict) => [named(verdict)]);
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
