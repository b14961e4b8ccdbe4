// One channel in detail: its latest echo, its recent responses, and its echoes over time.

import { Chart } from "./chart.js";
import { named, STRAY, UNJUDGED, verdictOf } from "./labels.js";
import { byId, fill, minus, write } from "./page.js";
import { factsOf, filtersOf, peakOf, responsePlot, waveformPlot, whyNoResponse } from "./plots.js";

// Lightness rises all the way, so the order is the same for any colour vision.
const RAMP = [
  [4, 6, 20],
  [16, 22, 66],
  [32, 58, 124],
  [30, 116, 146],
  [84, 186, 140],
  [252, 240, 120],
];
const SHADES = 256;
const PEAK_HOLD_MS = 1500; // keeps the waveform's scale from jumping with each echo
const TIMELINE_EVERY_MS = 200;

const charts = {
  waveform: new Chart(byId("waveform"), "The latest echo's waveform"),
  response: new Chart(byId("response"), "The latest echo's cochlear response"),
  waterfall: new Chart(byId("waterfall"), "The cochlear responses of recent echoes"),
  timeline: new Chart(byId("timeline"), "Echoes over time, marked by their train's decision"),
};
const picture = document.createElement("canvas");
const shades = new Uint32Array(Uint8ClampedArray.from({ length: 4 * SHADES }, shadeByte).buffer);
const trains = new Map();
let pixels = []; // of the picture, whose latest response is at the right
let peaks = [];
let timeline = { due: false };

function shadeByte(_, index) {
  const [part, place] = [index % 4, ((index >> 2) / SHADES) * (RAMP.length - 1)];
  const [low, high] = [RAMP[Math.floor(place)], RAMP[Math.floor(place) + 1]];
  return part === 3 ? 255 : low[part] + (high[part] - low[part]) * (place % 1);
}

function putPixels(canvas, pixels, width) {
  const image = new ImageData(new Uint8ClampedArray(pixels.buffer), width);
  if (canvas.width !== width || canvas.height !== image.height) Object.assign(canvas, { width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

putPixels(byId("ramp"), shades, SHADES);
byId("quantity").onchange = () => drawTimeline();

/** `detail` holds what is new since the last one, or all there is if `afresh`. */
export function showEchoes(detail, limits, afresh) {
  if (afresh) {
    trains.clear();
    [pixels, peaks] = [[], []];
  }
  const { echo, responses } = detail;
  if (echo || afresh) {
    const now = performance.now();
    peaks = [...peaks.filter(({ at }) => at > now - PEAK_HOLD_MS), { peak: peakOf(echo), at: now }];
    write(byId("latest"), echo ? `Latest ${factsOf(echo)}` : "None yet");
    byId("echo-charts").hidden = !echo; // a table's rows never have any
    charts.waveform.draw(waveformPlot(echo, Math.max(...peaks.map(({ peak }) => peak))));
    charts.response.draw(responsePlot(echo, limits.floor_db));
    drawWaterfall(echo, responses, limits);
  }
  for (const train of detail.trains) trains.set(train.id, train);
  for (const [id, { marks }] of trains) if (marks.at(-1)[0] < detail.now_s - limits.span_s) trains.delete(id);
  const changed = afresh || detail.trains.length || detail.now_s !== timeline.now_s;
  if (changed && !timeline.due) setTimeout(drawTimeline, TIMELINE_EVERY_MS);
  timeline = {
    due: timeline.due || changed,
    now_s: detail.now_s,
    calibrated: detail.calibrated,
    span_s: limits.span_s,
  };
}

function drawWaterfall(echo, responses, { responses: most, floor_db }) {
  const filters = echo?.response_db.length ?? 0;
  if (pixels.length !== most * filters) pixels = new Uint32Array(most * filters);
  pixels.copyWithin(0, responses.length); // each row's start spills into the row above, where it is painted over
  responses.forEach((levels, n) => {
    const x = most - responses.length + n;
    for (let y = 0; y < filters; y++) {
      pixels[(filters - 1 - y) * most + x] = shades[Math.round((SHADES - 1) * (1 - levels[y] / floor_db))];
    }
  });
  if (filters) putPixels(picture, pixels, most);
  // Each filter's row is centred on its frequency, so the axis runs half a row beyond the outermost.
  const { centres, axis } = filtersOf(echo);
  const beyond = (edge, inner) => (axis.log ? edge * Math.sqrt(edge / inner) : edge + (edge - inner) / 2);
  const range = filters > 1 ? [beyond(centres[0], centres[1]), beyond(centres.at(-1), centres.at(-2))] : axis.range;
  write(byId("floor"), minus(floor_db));
  charts.waterfall.draw({
    x: { label: "Echoes before the latest", range: [-most, 0], whole: true },
    y: { ...axis, range },
    absent: whyNoResponse(echo),
    paint: (brush) => brush.image(picture),
  });
}

function drawTimeline() {
  const { now_s, span_s, calibrated } = timeline;
  timeline.due = false;
  const { column, label, step, absent } = {
    level: { column: 1, label: calibrated ? "Peak (dB re 1 µPa)" : "Peak (dBFS)", step: 5 },
    snr: { column: 2, label: "SNR (dB)", step: 5 },
    range: { column: 3, label: "Range (m)", step: 1, absent: "No ranges: the station needs --range" },
  }[byId("quantity").value];
  const groups = new Map();
  let [low, high] = [Infinity, -Infinity];
  for (const { strays, decision, marks } of trains.values()) {
    const { name, look } = decision
      ? verdictOf(decision)
      : strays
        ? { name: "stray", look: STRAY }
        : { name: "no decision", look: UNJUDGED };
    if (!groups.has(look)) groups.set(look, { name, look, points: [] });
    const { points } = groups.get(look);
    for (const { 0: time_s, [column]: value } of marks) {
      if (value == null || time_s < now_s - span_s) continue;
      points.push([time_s - now_s, value]);
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  const verdicts = [...groups.values()].map(({ name, look }) => ({ name, look }));
  verdicts.sort(
    (one, other) => (one.look === UNJUDGED) - (other.look === UNJUDGED) || one.name.localeCompare(other.name),
  );
  fill(byId("verdicts"), verdicts, () => verdicts.map(named));
  const empty = low > high;
  charts.timeline.draw({
    x: { label: "Time before now (s)", range: [-span_s, 0] },
    y: { label, range: empty ? [0, 1] : [step * Math.floor(low / step - 0.1), step * Math.ceil(high / step + 0.1)] },
    absent: empty ? (trains.size && absent) || `No echo levels in the last ${span_s} s` : "",
    paint: (brush) => groups.forEach(({ points, look }) => brush.markers(points, look, 2.6)),
  });
}
