// The charts that the live view and the review of a past decision share.

import { introduce, lookOf } from "./labels.js";
import { fixed, joined } from "./page.js";

const MOST_MARKERS = 50;

/** `steps` are [echo number, ratios by label]. A ring marks the ratio that settled the train. */
export function ratioPlot({ steps, decision }, criterion, absent) {
  const last = steps.at(-1) ?? [0, {}];
  const labels = Object.keys(last[1]);
  introduce(labels);
  const width = [6, 10, 20, 50].find((round) => round > last[0]) ?? 2 ** Math.ceil(Math.log2((last[0] + 1) / 50)) * 50;
  return {
    x: { label: "Echo number in the train", range: [1 - width / 40, width], whole: true },
    y: { label: "Confidence ratio (0 to 1)", range: [-0.02, 1.03] },
    xs: steps.map(([echoes]) => echoes),
    lines: labels.map((label) => ({
      colour: lookOf(label).colour,
      values: steps.map(([, ratios]) => ratios[label] ?? null),
      width: 2,
      dash: label === "unknown" ? [2, 3] : undefined,
    })),
    absent,
    paint(brush) {
      brush.threshold(criterion, `criterion ${criterion}`);
      const marked = steps.length > MOST_MARKERS ? [last] : steps;
      for (const label of labels) {
        brush.markers(
          marked.map(([echoes, ratios]) => [echoes, ratios[label]]),
          lookOf(label),
          4,
        );
      }
      if (decision?.confidence >= criterion) {
        brush.markers([[decision.echoes, decision.confidence]], { colour: "--ink", shape: "circle", hollow: true }, 9);
      }
    },
  };
}

export const peakOf = (echo) => Math.max(0, ...(echo?.waveform ?? []).map(Math.abs));

/** `peak` is the share of full scale that the chart must hold. */
export function waveformPlot(echo, peak) {
  const { waveform = [], window_s } = echo ?? {};
  const [unit, perSecond] = window_s > 0.002 ? ["ms", 1e3] : ["µs", 1e6];
  const length = window_s * perSecond || 1;
  const power = 10 ** Math.floor(Math.log10(100 * peak || 1));
  const top = power * [1, 1.5, 2, 3, 5, 10].find((round) => round * power >= 100 * peak);
  return {
    x: { label: `Time (${unit})`, range: [0, length] },
    y: { label: "Amplitude (% FS)", range: [-top, top] },
    xs: waveform.map((_, n) => (n * length) / waveform.length),
    lines: [{ colour: "--trace", values: waveform.map((share) => 100 * share) }],
    absent: waveform.length ? "" : "No waveform",
  };
}

/** The filters' centres, and an axis for them. */
export function filtersOf(echo) {
  const { response_db = [], centres_hz } = echo ?? {};
  if (!(centres_hz?.length > 1)) {
    const range = [1, Math.max(2, response_db.length)];
    return { centres: response_db.map((_, n) => n + 1), axis: { label: "Filter number", range, whole: true } };
  }
  const centres = centres_hz.map((hertz) => hertz / 1000);
  const log = centres.at(-1) - centres.at(-2) > 1.05 * (centres[1] - centres[0]);
  return { centres, axis: { label: "Frequency (kHz)", range: [centres[0], centres.at(-1)], log } };
}

export const whyNoResponse = (echo) => (echo?.response_db.length ? "" : "No model, so no response");

export function responsePlot(echo, floorDb) {
  const { centres, axis } = filtersOf(echo);
  return {
    x: axis,
    y: { label: "Power (dB re peak)", range: [floorDb, 1] },
    xs: centres,
    lines: [{ colour: "--trace", fill: "--wash", values: echo?.response_db ?? [] }],
    absent: whyNoResponse(echo),
  };
}

export const factsOf = ({ time_s, snr_db, peak_hz, range_m, clipped }) =>
  joined(
    time_s != null && `at ${fixed(time_s, 3, " s")}`,
    snr_db != null && `SNR ${fixed(snr_db, 1, " dB")}`,
    peak_hz != null && `peak ${fixed(peak_hz / 1000, 1, " kHz")}`,
    range_m != null && `range ${fixed(range_m, 2, " m")}`,
    clipped && "clipped",
  );
