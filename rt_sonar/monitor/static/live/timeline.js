// A channel's echoes over time, marked by their train's decision, over its strays and outages.

import { Chart } from "../chart.js";
import { named, STRAY, UNJUDGED, verdictOf } from "../labels.js";
import { byId, fill, write } from "../page.js";

const EVERY_MS = 200;
const OUTAGE = { colour: "--outage", shape: "square" };
// Without a model there are no labels to tell trains apart, so they take turns at these looks.
const TURNS = [0, 1, 2, 3, 4, 5].map((n) => ({ colour: `--label-${n}`, shape: "circle" }));
// `field` is the echo's measure, `scale` turns it into the axis's unit, and the axis ends at multiples of `step`.
const QUANTITIES = {
  level: { field: "peak_dbfs", label: "Peak (dBFS)", step: 5 },
  snr: { field: "snr_db", label: "SNR (dB)", step: 5 },
  interval: { field: "interval_s", label: "Interval (ms)", scale: 1e3, step: 10 },
  frequency: { field: "peak_hz", label: "Peak (kHz)", scale: 1e-3, step: 10 },
  range: { field: "range_m", label: "Range (m)", step: 1, absent: "No ranges: the station needs --range" },
  bearing: {
    field: "bearing_deg",
    label: "Bearing (°)",
    step: 30,
    absent: "No bearings: the station needs --hydrophones",
  },
};
const CALIBRATED = { field: "peak_db_re_1upa", label: "Peak (dB re 1 µPa)", step: 5 };

const chart = new Chart(byId("timeline"), "Echoes over time, marked by their train's decision");
const choice = byId("quantity");
const bearing = choice.querySelector("[value=bearing]");
const trains = new Map(); // by id; a mark is a time, and then the measures in `limits.quantities`
let latest = null;
let due = false;

const remembered = localStorage.getItem("quantity");
if (Object.hasOwn(QUANTITIES, remembered)) choice.value = remembered;
choice.onchange = () => {
  localStorage.setItem("quantity", choice.value);
  draw();
};

export function showTimeline({ afresh, trains: changed, now_s, calibrated, outages, judges }, { span_s, quantities }) {
  if (afresh) {
    trains.clear();
    bearing.hidden = !bearing.selected;
  }
  for (const train of changed) {
    const marks = trains.get(train.id)?.marks ?? [];
    marks.push(...train.marks);
    trains.set(train.id, { ...train, marks });
    if (marks.at(-1)?.[1 + quantities.indexOf("bearing_deg")] != null) bearing.hidden = false;
  }
  if (!due && (afresh || changed.length || now_s !== latest?.now_s)) {
    due = true;
    setTimeout(draw, EVERY_MS);
  }
  latest = { now_s, calibrated, outages, judges, span_s, quantities };
}

function styleOf({ id, strays, decision }) {
  if (decision) return verdictOf(decision);
  if (strays) return { name: "stray", look: STRAY };
  return latest.judges ? { name: "no decision", look: UNJUDGED } : { name: "", look: TURNS[id % TURNS.length] };
}

/** The trains' points within the span, by their look. Strays come first, so that they are drawn underneath. */
function groupsOf({ field, scale = 1 }) {
  const { now_s, span_s, quantities } = latest;
  const column = 1 + quantities.indexOf(field);
  const groups = new Map([[STRAY, { name: "stray", look: STRAY, points: [] }]]);
  for (const [id, train] of trains) {
    train.marks = train.marks.filter(([time_s]) => time_s >= now_s - span_s);
    if (!train.marks.length) trains.delete(id);
    const { name, look } = styleOf(train);
    if (!groups.has(look)) groups.set(look, { name, look, points: [] });
    const { points } = groups.get(look);
    for (const mark of train.marks) if (mark[column] != null) points.push([mark[0] - now_s, scale * mark[column]]);
  }
  return [...groups.values()].filter(({ points }) => points.length);
}

function draw() {
  due = false;
  const { now_s, span_s, calibrated, outages } = latest;
  const quantity = calibrated && choice.value === "level" ? CALIBRATED : QUANTITIES[choice.value];
  const groups = groupsOf(quantity);
  const lost = outages
    .map((span) => span.map((time_s) => Math.min(0, time_s - now_s)))
    .filter(([, end]) => end > -span_s);
  const key = groups.filter(({ name }) => name).map(({ name, look }) => ({ name, look }));
  const rank = ({ look }) => [UNJUDGED, STRAY].indexOf(look);
  key.sort((one, other) => rank(one) - rank(other) || one.name.localeCompare(other.name));
  if (lost.length) key.push({ name: "not listening", look: OUTAGE });
  write(byId("marked-by"), latest.judges ? "decision" : "train");
  fill(byId("verdicts"), key, () => key.map(named));
  const nothing = lost.length ? "" : `No echoes in the last ${span_s} s`;
  chart.draw({
    x: { label: "Time before now (s)", range: [-span_s, 0] },
    y: { label: quantity.label, range: rangeOf(groups, quantity.step) },
    absent: groups.length ? "" : (trains.size && (quantity.absent ?? "These echoes have no such measure")) || nothing,
    paint(brush) {
      for (const [start, end] of lost) brush.band(Math.max(start, -span_s), end, OUTAGE.colour);
      for (const { points, look } of groups) {
        if (look === STRAY) brush.specks(points, look.colour);
        else brush.markers(points, look, 2.6);
      }
    },
  });
}

function rangeOf(groups, step) {
  let [low, high] = [Infinity, -Infinity];
  for (const { points } of groups) {
    for (const [, value] of points) {
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  return low > high ? [0, 1] : [step * Math.floor(low / step - 0.1), step * Math.ceil(high / step + 0.1)];
}
