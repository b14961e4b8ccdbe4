// Small pictures of a spectrum or an envelope, without axes.

const SVG = "http://www.w3.org/2000/svg";

/** Draws each of the `lines`, which are [class name, values], from `low` at the bottom to `high` at the top. */
export function sketch(className, [low, high], ...lines) {
  const picture = document.createElementNS(SVG, "svg");
  const attributes = { class: className, viewBox: "0 -0.03 1 1.06", preserveAspectRatio: "none", "aria-hidden": true };
  for (const [name, value] of Object.entries(attributes)) picture.setAttribute(name, value);
  for (const [kind, values] of lines) {
    const points = values.map((value, n) => `${n / (values.length - 1)},${(high - value) / (high - low)}`);
    const line = picture.appendChild(document.createElementNS(SVG, "polyline"));
    line.setAttribute("points", `0,1 ${points.join(" ")} 1,1`);
    line.setAttribute("class", kind);
  }
  return picture;
}
