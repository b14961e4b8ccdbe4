// The sounds of alerts and alarms, and the button that mutes them.

import { byId, write } from "../page.js";
import { audio } from "./audio.js";

const TUNES_HZ = { alert: [880, 1175, 1480], alarm: [620, 440, 620, 440] };
const NOTE_S = 0.17;
const REPEAT_MS = 5000;

const button = byId("chime");
let muted = localStorage.getItem("muted") === "true";
let rungAt = -Infinity;

/** Sounds a `tone` now if it is `fresh`, and otherwise again every few seconds. */
export function ring(tone, fresh) {
  const context = audio();
  if (!tone || !context || muted || (!fresh && performance.now() < rungAt + REPEAT_MS)) return;
  rungAt = performance.now();
  for (const [n, frequency] of TUNES_HZ[tone].entries()) {
    const start = context.currentTime + n * NOTE_S;
    const note = new OscillatorNode(context, { type: "triangle", frequency });
    const fade = new GainNode(context, { gain: 0 });
    fade.gain
      .setValueAtTime(0, start)
      .linearRampToValueAtTime(0.5, start + 0.01)
      .linearRampToValueAtTime(0, start + NOTE_S);
    note.connect(fade).connect(context.destination);
    note.start(start);
    note.stop(start + NOTE_S);
  }
}

function showButton() {
  button.dataset.sound = muted ? "muted" : audio() ? "on" : "blocked";
  write(button, { on: "Mute alerts", muted: "Unmute alerts", blocked: "Allow alert sound" }[button.dataset.sound]);
}

button.onclick = () => {
  muted = button.dataset.sound === "on";
  localStorage.setItem("muted", muted);
  showButton();
  ring("alert", true); // so that the operator can set the volume
};
addEventListener("audiochange", showButton);
showButton();
