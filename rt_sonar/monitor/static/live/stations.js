// Each station's health, and its channels.

import { byId, copyOf, counted, dateAndTime, fixed, joined, write } from "../page.js";
import { ChannelView } from "./channel.js";
import { STATES, stationName } from "./wording.js";

const LATE_S = 1;
const grouped = new Intl.NumberFormat("en").format;

const views = [];

/** `criterion` is for a station that does not state its own, and `labels` are those of the watch. */
export function showStations({ stations, criterion, limits: { quantities } }, labels) {
  const wanted = new Set(labels.filter((label) => label.wanted).map(({ name }) => name));
  for (const [index, station] of stations.entries()) {
    views[index] ??= new StationView();
    views[index].show(station, stations.length > 1);
    views[index].showChannels(station.channels, {
      judges: station.judges,
      criterion: station.criterion ?? criterion,
      quantities,
      wanted,
    });
  }
}

/** For a new link. The monitor behind it may be another, which numbers its trains anew. */
export function forgetStations() {
  for (const view of views.splice(0)) view.showChannels({});
  byId("stations").replaceChildren();
}

class StationView {
  #parts = copyOf("station");
  #channels = new Map();

  constructor() {
    byId("stations").append(this.#parts.root);
  }

  show(station, several) {
    const { root, state, name, time, echoes, decisions, gaps, lag, losses } = this.#parts;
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
  }

  showChannels(channels, how) {
    const box = this.#parts.channels;
    for (const [number, view] of this.#channels) {
      if (number in channels) continue;
      view.remove();
      this.#channels.delete(number);
    }
    for (const [place, [number, channel]] of Object.entries(channels).entries()) {
      if (!this.#channels.has(number)) {
        this.#channels.set(number, new ChannelView(number));
        box.insertBefore(this.#channels.get(number).root, box.children[place] ?? null);
      }
      this.#channels.get(number).show(channel, how);
    }
  }
}
