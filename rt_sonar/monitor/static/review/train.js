// One whole train: its course among its neighbours, its mean spectrum and waveform, its sound and its ratios.

import { Chart } from "../chart.js";
import { named, reasonFor, showRatios } from "../labels.js";
import { byId, dateAndTime, element, fixed, joined, request, write } from "../page.js";
import { factsOf, peakOf, ratioPlot, responsePlot, waveformPlot } from "../plots.js";
import { amount, nameOf, sizeOf, verdict } from "./entries.js";
import { coursePlot, LOOKS, QUANTITIES, spectrumPlot } from "./train_plots.js";

const [slider, sound] = ["review-echo", "sound"].map(byId);
const charts = {
  spectrum: new Chart(byId("mean-spectrum"), "The train’s mean spectrum"),
  mean: new Chart(byId("mean-waveform"), "The train’s mean waveform"),
  ratios: new Chart(byId("review-ratios"), "Each label’s confidence ratio against echo number"),
  waveform: new Chart(byId("review-waveform"), "The chosen echo’s waveform"),
  response: new Chart(byId("review-response"), "The chosen echo’s cochlear response"),
};
for (const name of Object.keys(QUANTITIES)) {
  charts[name] = new Chart(
    byId(`course-${name}`),
    `The ${name} of the train’s echoes over time, among their neighbours`,
  );
}
byId("course-key").append(...Object.entries(LOOKS).map(([name, look]) => named({ name, look })));
let open = null;

/** Draws a train, and gives its title and what a label would be stored on. */
export function openTrain(answer) {
  open = answer;
  const { entry } = answer;
  const { train } = entry;
  byId("train").hidden = false;
  showCourse(answer.course);
  showSound(answer);
  showJudgement(answer);
  return {
    title: element("span", "", `Train ${train.train}`, verdict(entry)),
    name: nameOf(entry),
    place: joined(
      train.utc && `${dateAndTime(train.utc)} UTC`,
      train.source + (train.start_s == null ? "" : ` at ${fixed(train.start_s, 3, " s")}`),
      train.channel && `channel ${train.channel}`,
      sizeOf(entry),
      train.buzz && "with a buzz",
    ),
    shown: [entry],
    chosen: () => [entry],
  };
}

export function closeTrain() {
  open = null;
  byId("train").hidden = true;
  URL.revokeObjectURL(sound.src);
  sound.removeAttribute("src");
  sound.load();
}

export function play() {
  if (!sound.paused) sound.pause();
  else if (open?.mean) open.loading.then(() => sound.play()).catch(() => {}); // It may be closed before it starts.
}

function showCourse(course) {
  byId("course").hidden = !course;
  for (const [name, quantity] of Object.entries(QUANTITIES)) {
    const plot = course && coursePlot(course, quantity(course));
    byId(`course-${name}`).hidden = !plot;
    if (plot) charts[name].draw(plot);
  }
}

function showSound(answer) {
  const { entry, mean, echoes, floor_db } = answer;
  byId("review-echoes").hidden = !mean;
  byId("no-echoes").hidden = Boolean(mean);
  if (!mean) return;
  charts.spectrum.draw(spectrumPlot(mean, floor_db));
  charts.mean.draw(waveformPlot(mean, peakOf(mean)));
  Object.assign(slider, { max: echoes.length - 1, value: 0, disabled: echoes.length < 2 });
  showEcho();
  const kept = amount(echoes.length, "kept echo", "kept echoes");
  write(byId("slowing"), `P plays its ${kept}, slowed ${mean.slowing} times, with long pauses cut short`);
  answer.loading = request(`trains/${entry.key}/sound.wav`)
    .then((response) => response.blob())
    .then((wav) => open === answer && sound.setAttribute("src", URL.createObjectURL(wav)))
    .catch(({ message }) => open === answer && write(byId("slowing"), `There is no sound: ${message}`));
}

function showEcho() {
  if (!byId("single").open || !open?.mean) return;
  const [echo, number] = [open.echoes[slider.value], slider.valueAsNumber + 1];
  write(byId("review-echo-facts"), joined(`${number} of ${open.echoes.length} kept`, factsOf(echo)));
  slider.setAttribute("aria-valuetext", number);
  charts.waveform.draw(waveformPlot(echo, Math.max(...open.echoes.map(peakOf))));
  charts.response.draw(responsePlot(echo, open.floor_db));
}

function showJudgement({ entry, steps, criterion }) {
  const { decision } = entry.train;
  byId("judgement").hidden = !decision;
  if (!decision) return;
  write(byId("review-reason"), `${reasonFor(decision)}, by the model ${decision.model}`);
  showRatios(byId("review-bars"), steps.at(-1)?.[1] ?? {}, criterion);
  const absent = steps.length ? "" : "The log no longer holds the ratios";
  charts.ratios.draw(ratioPlot({ steps, decision }, criterion, absent));
}

slider.oninput = byId("single").ontoggle = showEcho;
