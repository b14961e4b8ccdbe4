// One past decision: its ratios, echoes and sound, and the operator's label.

import { Chart } from "./chart.js";
import { lookOf, marker, named, reasonFor, showRatios, verdictOf } from "./labels.js";
import { byId, dateAndTime, element, fixed, joined, request, write } from "./page.js";
import { factsOf, peakOf, ratioPlot, responsePlot, waveformPlot } from "./plots.js";

const [panel, slider, sound, form] = ["review", "review-echo", "sound", "correction"].map(byId);
const charts = {
  ratios: new Chart(byId("review-ratios"), "Each label's confidence ratio against echo number"),
  waveform: new Chart(byId("review-waveform"), "The chosen echo's waveform"),
  response: new Chart(byId("review-response"), "The chosen echo's cochlear response"),
};
const given = new Set(); // so that a new label need be typed only once
let open = null;
let asked = 0;

/** The id of the decision that is on show, if any. */
export const reviewed = () => open?.entry.id;

/** `tell(id, entry)` hears of its opening, of each label stored, and of its closing. */
export async function review(id, tell) {
  const ticket = ++asked;
  try {
    const evidence = await (await request(`decisions/${id}`)).json();
    const wav = evidence.slowing && (await (await request(`decisions/${id}/sound.wav`)).blob());
    if (ticket !== asked) return;
    open = { ...evidence, tell };
    show(wav);
    tell(id, evidence.entry);
  } catch ({ message }) {
    write(byId("no-entries"), `That decision cannot be shown: ${message}.`);
  }
}

function show(wav) {
  const { entry, steps, echoes, slowing, criterion } = open;
  const { decision } = entry;
  const ratios = steps.at(-1)?.[1] ?? {};
  panel.hidden = false;
  showRatios(byId("review-bars"), ratios, criterion);
  byId("review-title").replaceChildren(named(verdictOf(decision)), element("span", "note", reasonFor(decision)));
  const place = joined(
    decision.utc && `${dateAndTime(decision.utc)} UTC`,
    decision.source + (decision.time_s == null ? "" : ` at ${fixed(decision.time_s, 3, " s")}`),
    decision.channel && `channel ${decision.channel}`,
    `train ${decision.train}`,
    `model ${decision.model}`,
  );
  write(byId("review-place"), place);
  charts.ratios.draw(
    ratioPlot({ steps, decision }, criterion, steps.length ? "" : "The log no longer holds the ratios"),
  );

  byId("review-echoes").hidden = !echoes.length;
  byId("no-echoes").hidden = echoes.length > 0;
  slider.max = echoes.length - 1;
  slider.value = slider.max;
  slider.disabled = echoes.length < 2;
  if (echoes.length) showEcho();
  sound.pause();
  URL.revokeObjectURL(sound.src);
  if (wav) sound.src = URL.createObjectURL(wav);
  write(byId("slowing"), `Slowed ${slowing} times, with long pauses cut short`);

  const own = decision.label ?? "unknown";
  const labels = new Set([own, ...Object.keys(ratios), "unknown", entry.correction ?? own, ...given]);
  byId("labels").replaceChildren(...[...labels].map((label) => labelButton(label, label === own)));
  form.reset();
  showCorrection();
  byId("review-title").focus({ preventScroll: true });
  panel.scrollIntoView({ block: "nearest" });
}

function showEcho() {
  const echo = open.echoes[slider.value];
  write(byId("review-echo-facts"), joined(`${echo.number} of ${open.entry.decision.echoes}`, factsOf(echo)));
  slider.setAttribute("aria-valuetext", echo.number);
  charts.waveform.draw(waveformPlot(echo, Math.max(...open.echoes.map(peakOf))));
  charts.response.draw(responsePlot(echo, open.floor_db));
}

function labelButton(label, own) {
  const button = element(
    "button",
    "named",
    marker(lookOf(label)),
    element("bdi", "", own ? `Confirm ${label}` : label),
  );
  Object.assign(button, { type: "button", value: label, onclick: () => store(label) });
  return button;
}

function showCorrection() {
  const { correction, corrected_utc, decision } = open.entry;
  for (const button of byId("labels").children) button.setAttribute("aria-pressed", button.value === correction);
  const what = correction === (decision.label ?? "unknown") ? "Confirmed as" : "Corrected to";
  byId("stored").classList.remove("caution");
  write(byId("stored"), correction == null ? "" : `${what} ${correction}, ${dateAndTime(corrected_utc)} UTC`);
}

async function store(label) {
  const subject = open;
  try {
    subject.entry = await (await request(`decisions/${subject.entry.id}/label`, { label })).json();
    given.add(subject.entry.correction);
    subject.tell(subject.entry.id, subject.entry);
    if (subject === open) showCorrection();
  } catch ({ message }) {
    byId("stored").classList.add("caution");
    write(byId("stored"), `“${label}” was not stored: ${message}.`);
  }
}

function close() {
  const { entry, tell } = open;
  open = null;
  panel.hidden = true;
  sound.pause();
  tell(entry.id);
}

slider.oninput = showEcho;
byId("close").onclick = close;
panel.addEventListener("keydown", ({ key }) => key === "Escape" && close());
form.onsubmit = (event) => {
  event.preventDefault();
  store(form.elements.label.value);
};
