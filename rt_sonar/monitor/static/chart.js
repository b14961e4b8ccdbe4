// A chart in the page's style. uPlot draws the axes and lines, and `paint` whatever else there is.

import { trace } from "./labels.js";
import { minus } from "./page.js";

const FONT = "system-ui, sans-serif";
const colours = new Map();
addEventListener("themechange", () => colours.clear());

function colourOf(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(name));
  return colours.get(name);
}

export class Chart {
  #box;
  #plot;
  #form;
  #content;
  #life = new AbortController();

  constructor(box, description) {
    this.#box = box;
    box.setAttribute("role", "img");
    box.setAttribute("aria-label", description);
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(box);
    const redraw = () => {
      this.#form = null;
      if (this.#content) this.draw(this.#content);
    };
    addEventListener("themechange", redraw, { signal: this.#life.signal });
  }

  /** Lets go of the window's events, which would keep a chart in memory after it has left the page. */
  destroy() {
    this.#life.abort();
    this.#plot?.destroy();
    this.#plot = null;
  }

  /**
   * `x` and `y` are each {label, range, whole, log, ticks}. `lines` are {colour, values, width, dash, fill}, over
   * `xs`; those one pixel wide are much the quickest. `paint` is called with a Brush.
   * `absent` is shown in place of the data.
   */
  draw(content) {
    this.#content = content;
    const { x, y, xs = [], lines = [], absent = "" } = content;
    const form = JSON.stringify([x.label, x.log, y.label, y.log, lines.map((line) => line.colour)]);
    const data = [xs, ...(lines.length ? lines.map((line) => line.values) : [[]])];
    this.#box.dataset.absent = absent;
    if (form === this.#form) {
      this.#plot.setData(data);
    } else {
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#options(), data, this.#box);
      this.#form = form;
    }
  }

  #size() {
    return { width: this.#box.clientWidth || 300, height: this.#box.clientHeight || 150 };
  }

  #options() {
    const series = (this.#content.lines ?? []).map(({ colour, width = 1, dash, fill }) => ({
      stroke: colourOf(colour),
      fill: fill && colourOf(fill),
      fillTo: (plot) => plot.scales.y.min,
      points: { show: false },
      width,
      dash: dash?.map((length) => length * devicePixelRatio),
    }));
    return {
      ...this.#size(),
      padding: [10, 14, 0, 0],
      cursor: { show: false },
      legend: { show: false },
      scales: { x: this.#scale("x"), y: this.#scale("y") },
      axes: [this.#axis("x", 24, 56), this.#axis("y", 42, 26)],
      series: [{}, ...(series.length ? series : [{}])],
      hooks: { draw: [(plot) => this.#paint(plot)] },
    };
  }

  #scale(name) {
    return { time: false, distr: this.#content[name].log ? 3 : 1, range: () => this.#content[name].range };
  }

  #axis(name, size, space) {
    const { label, whole, log } = this.#content[name];
    const rule = { stroke: colourOf("--grid"), width: 1 };
    return {
      label,
      size,
      space,
      gap: 2,
      labelSize: 18,
      stroke: colourOf("--muted"),
      font: `11px ${FONT}`,
      labelFont: `12px ${FONT}`,
      grid: rule,
      ticks: { ...rule, size: 4 },
      values: (_, ticks) => ticks.map((tick) => (this.#content.absent ? "" : minus(+tick.toPrecision(6)))),
      ...(whole && { incrs: [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7].flatMap((power) => [power, 2 * power, 5 * power]) }),
      ...(log && { splits: (_, __, low, high) => logTicks(low, high), filter: (_, ticks) => ticks }),
    };
  }

  #paint(plot) {
    plot.ctx.save();
    plot.ctx.setLineDash([]);
    if (!this.#content.absent) this.#content.paint?.(new Brush(plot));
    plot.ctx.restore();
  }
}

/** The fewest round numbers that still give a logarithmic axis four ticks. */
function logTicks(low, high) {
  const tenths = Array.from({ length: 90 }, (_, n) => 1 + n / 10);
  const choices = [
    [1, 3],
    [1, 2, 5],
    [1, 1.5, 2, 3, 5, 7],
    [1, 1.2, 1.4, 1.6, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9],
    tenths,
  ].map((digits) =>
    [0.01, 0.1, 1, 10, 100, 1000]
      .flatMap((power) => digits.map((digit) => digit * power))
      .filter((tick) => tick >= low && tick <= high),
  );
  return choices.find((ticks) => ticks.length >= 4) ?? [low, high];
}

/** Draws in a chart's own units. Sizes are in CSS pixels. */
class Brush {
  constructor(plot) {
    this.pen = plot.ctx;
    this.area = plot.bbox;
    this.x = (value) => plot.valToPos(value, "x", true);
    this.y = (value) => plot.valToPos(value, "y", true);
  }

  markers(points, { colour, shape, hollow }, radius) {
    const { pen } = this;
    pen.fillStyle = pen.strokeStyle = colourOf(colour);
    pen.lineWidth = 1.2 * devicePixelRatio;
    for (const [x, y] of points) {
      pen.beginPath(); // many small paths are quicker than one that overlaps itself
      trace(pen, shape, this.x(x), this.y(y), radius * devicePixelRatio);
      pen[hollow ? "stroke" : "fill"]();
    }
  }

  /** Many faint points, quickly. */
  specks(points, colour) {
    const side = 2 * devicePixelRatio;
    this.pen.fillStyle = colourOf(colour);
    for (const [x, y] of points) this.pen.fillRect(this.x(x) - side / 2, this.y(y) - side / 2, side, side);
  }

  /** Shades the chart's whole height between two places, at least a pixel wide. */
  band(from, to, colour) {
    const { pen, area } = this;
    pen.fillStyle = colourOf(colour);
    pen.fillRect(this.x(from), area.top, Math.max(devicePixelRatio, this.x(to) - this.x(from)), area.height);
  }

  threshold(value, text) {
    const { pen, area } = this;
    const y = Math.round(this.y(value)) + 0.5;
    pen.strokeStyle = pen.fillStyle = colourOf("--ink");
    pen.lineWidth = devicePixelRatio;
    pen.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
    pen.beginPath();
    pen.moveTo(area.left, y);
    pen.lineTo(area.left + area.width, y);
    pen.stroke();
    pen.setLineDash([]);
    pen.font = `${11 * devicePixelRatio}px ${FONT}`;
    pen.textAlign = "right";
    pen.textBaseline = "top";
    pen.fillText(text, area.left + area.width, y + 4 * devicePixelRatio);
  }

  /** Stretches an image over the whole chart. */
  image(source) {
    const { pen, area } = this;
    pen.imageSmoothingEnabled = false;
    pen.drawImage(source, area.left, area.top, area.width, area.height);
  }
}
