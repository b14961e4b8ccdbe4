// How labels and decisions look. Each has a shape as well as a colour, so that colour is never needed.

import { counted, element, fill, ratioText } from "./page.js";

const COLOURS = 6; // --label-0 and on, in style.css
const SHAPES = ["circle", "square", "triangle", "diamond", "wedge"];
const CORNERS = {
  square: [
    [-0.85, -0.85],
    [0.85, -0.85],
    [0.85, 0.85],
    [-0.85, 0.85],
  ],
  triangle: [
    [0, -1.15],
    [1.15, 0.9],
    [-1.15, 0.9],
  ],
  diamond: [
    [0, -1.25],
    [1.25, 0],
    [0, 1.25],
    [-1.25, 0],
  ],
  wedge: [
    [0, 1.15],
    [1.15, -0.9],
    [-1.15, -0.9],
  ],
  cross: [
    [-1, -1],
    [1, 1],
    [0, 0],
    [1, -1],
    [-1, 1],
    [0, 0],
  ],
};
const UNKNOWN = { colour: "--muted", shape: "cross", hollow: true };
export const UNDECIDED = { colour: "--muted", shape: "circle", hollow: true };
export const STRAY = { colour: "--faint", shape: "square" };
export const UNJUDGED = { colour: "--muted", shape: "circle" };

const MOST_REMEMBERED = 300;
const looks = new Map([["unknown", UNKNOWN]]);

/** A label's look goes by the order in which this browser first met it, so that a reload changes none. */
export function introduce(labels) {
  const fresh = [...labels].filter((label) => !looks.has(label)).sort();
  if (!fresh.length) return;
  const met = [...new Set([...JSON.parse(localStorage.getItem("labels") ?? "[]"), ...fresh])];
  localStorage.setItem("labels", JSON.stringify(met.slice(0, MOST_REMEMBERED)));
  for (const label of fresh) {
    const index = met.indexOf(label);
    looks.set(label, { colour: `--label-${index % COLOURS}`, shape: SHAPES[index % SHAPES.length] });
  }
}

export function lookOf(label) {
  if (!looks.has(label)) introduce([label]);
  return looks.get(label);
}

export function verdictOf({ outcome, label }) {
  if (outcome === "undecided") return { name: "undecided", look: UNDECIDED };
  return { name: label ?? "unknown", look: lookOf(label ?? "unknown") };
}

export function reasonFor({ outcome, label, confidence, echoes }) {
  const ratio = `${ratioText(confidence)} after ${counted(echoes, "echo", "echoes")}`;
  if (outcome === "decided") return `Decided at ${ratio}`;
  return outcome === "unknown" ? `None of the targets: ${ratio}` : `Nearest was ${label}: ${ratio}`;
}

/** Adds a shape to a canvas path, or to anything else with `moveTo`, `lineTo`, `arc` and `closePath`. */
export function trace(path, shape, x, y, radius) {
  if (shape === "circle") {
    path.moveTo(x + radius, y);
    path.arc(x, y, radius, 0, 2 * Math.PI);
    return;
  }
  CORNERS[shape].forEach(([across, down], n) => path[n ? "lineTo" : "moveTo"](x + across * radius, y + down * radius));
  path.closePath();
}

export function marker({ colour, shape, hollow }) {
  const svg = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const icon = svg("svg", {
    viewBox: "-1.4 -1.4 2.8 2.8",
    class: hollow ? "marker hollow" : "marker",
    "aria-hidden": true,
  });
  icon.style.color = `var(${colour})`;
  icon.append(shape === "circle" ? svg("circle", { r: 1 }) : svg("polygon", { points: CORNERS[shape].join(" ") }));
  return icon;
}

export const named = ({ name, look }) => element("span", "named", marker(look), element("bdi", "", name));

/** A list of bars, which is also the key to the chart of ratios. */
export function showRatios(list, ratios, criterion) {
  const entries = Object.entries(ratios);
  introduce(Object.keys(ratios));
  fill(list, Object.keys(ratios), (labels) =>
    labels.map((name) => {
      const item = element(
        "li",
        "",
        named({ name, look: lookOf(name) }),
        element("span", "bar"),
        element("span", "number"),
      );
      item.style.setProperty("--colour", `var(${lookOf(name).colour})`);
      return item;
    }),
  );
  list.style.setProperty("--criterion", criterion);
  entries.forEach(([, ratio], n) => {
    list.children[n].style.setProperty("--ratio", ratio);
    list.children[n].lastChild.textContent = ratioText(ratio);
  });
}
