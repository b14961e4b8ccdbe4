// Small pictures of a spectrum or an envelope, without axes.

const SVG = "http://www.w3.org/2000/svg";

/** Draws `lines` from `low` at the bottom to `high` at the top. Each is [kind, values]; a `usual` one is filled. */
export function sketch(className, [low, high], ...lines) {
  const picture = document.createElementNS(SVG, "svg");
  const attributes = { class: className, viewBox: "0 -0.03 1 1.06", preserveAspectRatio: "none", "aria-hidden": true };
  for (const [name, value] of Object.entries(attributes)) picture.setAttribute(name, value);
  for (const [kind, values] of lines) {
    const points = values.map((value, n) => `${n / (values.length - 1)},${Math.min(1, (high - value) / (high - low))}`);
    const line = picture.appendChild(document.createElementNS(SVG, "polyline"));
    line.setAttribute("points", (kind === "usual" ? ["0,1", ...points, "1,1"] : points).join(" "));
    line.setAttribute("class", kind);
  }
  return picture;
}
