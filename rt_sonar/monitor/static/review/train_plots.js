// The charts of a whole train.

import { STRAY } from "../labels.js";

export const LOOKS = {
  "this train": { colour: "--accent", shape: "circle" },
  "other trains": { colour: "--muted", shape: "circle", hollow: true },
  strays: STRAY,
};

const RADII = { "this train": 3, "other trains": 2, strays: 1.5 };

/** What can be drawn over time. `least` is the smallest range, so that a steady value looks steady. */
export const QUANTITIES = {
  level: ({ own }) =>
    own[0].peak_db_re_1upa == null
      ? { label: "Peak (dBFS)", of: (mark) => mark.peak_dbfs, least: 10 }
      : { label: "Peak (dB re 1 µPa)", of: (mark) => mark.peak_db_re_1upa, least: 10 },
  interval: () => ({ label: "Interval (ms)", of: (mark) => 1000 * mark.interval_s || null, least: 0.3, log: true }),
  bearing: () => ({ label: "Bearing (°)", of: (mark) => mark.bearing_deg, least: 20 }),
  range: () => ({ label: "Range (m)", of: (mark) => mark.range_m, least: 1 }),
};

/** One quantity of the train's echoes among their neighbours, or null if the train has no values of it. */
export function coursePlot({ span_s, own, near }, { label, of, least, log }) {
  const start_s = own[0].time_s;
  const pointsOf = (marks) => marks.filter((mark) => of(mark) != null).map((mark) => [mark.time_s - start_s, of(mark)]);
  const points = {
    strays: pointsOf(near.filter(({ train }) => train == null)),
    "other trains": pointsOf(near.filter(({ train }) => train != null)),
    "this train": pointsOf(own),
  };
  if (!points["this train"].length) return null;
  const values = Object.values(points).flatMap((each) => each.map(([, value]) => (log ? Math.log10(value) : value)));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = Math.max((high - low) / 10, (least - (high - low)) / 2);
  return {
    x: { label: "Time from its first echo (s)", range: span_s.map((time_s) => time_s - start_s) },
    y: { label, log, range: [low - margin, high + margin].map((edge) => (log ? 10 ** edge : edge)) },
    paint(brush) {
      for (const [kind, each] of Object.entries(points)) brush.markers(each, LOOKS[kind], RADII[kind]);
    },
  };
}

export function spectrumPlot({ spectrum_db, top_hz }, floorDb) {
  return {
    x: { label: "Frequency (kHz)", range: [0, top_hz / 1000] },
    y: { label: "Power (dB re peak)", range: [floorDb, 1] },
    xs: spectrum_db.map((_, band) => ((band + 0.5) * top_hz) / 1000 / spectrum_db.length),
    lines: [{ colour: "--trace", fill: "--wash", values: spectrum_db }],
  };
}
