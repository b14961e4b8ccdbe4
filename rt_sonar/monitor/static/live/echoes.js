// One channel's latest echo, and its recent responses.

import { Chart } from "../chart.js";
import { byId, minus, write } from "../page.js";
import { factsOf, filtersOf, peakOf, responsePlot, waveformPlot } from "../plots.js";

// Lightness rises all the way, so the order is the same for any colour vision.
const RAMP = [
  [4, 6, 20],
  [16, 22, 66],
  [32, 58, 124],
  [30, 116, 146],
  [84, 186, 140],
  [252, 240, 120],
];
const SHADES = 256; // A response comes as one byte for each filter, in Base64.
const PEAK_HOLD_MS = 1500; // keeps the waveform's scale from jumping with each echo
const MOST_HEADROOM = 4; // but a faint echo after strong ones is not drawn as a flat line

const charts = {
  waveform: new Chart(byId("waveform"), "The latest echo's waveform"),
  response: new Chart(byId("response"), "The latest echo's cochlear response"),
  waterfall: new Chart(byId("waterfall"), "The cochlear responses of recent echoes"),
};
const picture = document.createElement("canvas");
const shades = new Uint32Array(Uint8ClampedArray.from({ length: 4 * SHADES }, shadeByte).buffer);
let pixels = []; // of the picture, whose latest response is at the right
let peaks = [];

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

/** The first argument holds what is new since the last, or all there is if `afresh`. */
export function showEchoes({ echo, responses, afresh }, limits) {
  if (afresh) [pixels, peaks] = [[], []];
  if (!echo && !afresh) return;
  const [now, own] = [performance.now(), peakOf(echo)];
  peaks = [...peaks.filter(({ at }) => at > now - PEAK_HOLD_MS), { peak: own, at: now }];
  write(byId("latest"), echo ? `Latest ${factsOf(echo)}` : "None yet");
  byId("echo-charts").hidden = !echo; // a table's rows never have any
  const held = Math.max(...peaks.map(({ peak }) => peak));
  charts.waveform.draw(waveformPlot(echo, Math.min(held, MOST_HEADROOM * own)));
  for (const id of ["response", "waterfall"]) byId(id).parentElement.hidden = !echo?.response_db.length;
  if (!echo?.response_db.length) return;
  charts.response.draw(responsePlot(echo, limits.floor_db));
  drawWaterfall(echo, responses, limits);
}

function drawWaterfall(echo, responses, { responses: most, floor_db }) {
  const filters = echo.response_db.length;
  if (pixels.length !== most * filters) pixels = new Uint32Array(most * filters);
  pixels.copyWithin(0, responses.length); // each row's start spills into the row above, where it is painted over
  responses.map(atob).forEach((bytes, n) => {
    const x = most - responses.length + n;
    for (let y = 0; y < filters; y++) pixels[(filters - 1 - y) * most + x] = shades[bytes.charCodeAt(y)];
  });
  putPixels(picture, pixels, most);
  // Each filter's row is centred on its frequency, so the axis runs half a row beyond the outermost.
  const { centres, axis } = filtersOf(echo);
  const beyond = (edge, inner) => (axis.log ? edge * Math.sqrt(edge / inner) : edge + (edge - inner) / 2);
  const range = filters > 1 ? [beyond(centres[0], centres[1]), beyond(centres.at(-1), centres.at(-2))] : axis.range;
  write(byId("floor"), minus(floor_db));
  charts.waterfall.draw({
    x: { label: "Echoes before the latest", range: [-most, 0], whole: true },
    y: { ...axis, range },
    paint: (brush) => brush.image(picture),
  });
}
