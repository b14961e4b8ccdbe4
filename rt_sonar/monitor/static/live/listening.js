// Listening live. Each echo's window is slowed into hearing, and played in the rhythm in which it came.

import { byId } from "../page.js";
import { audio } from "./audio.js";

const PLAYED_RATE_HZ = 12_500; // A window of 500 kHz is slowed 40 times, so 120 kHz becomes 3 kHz.
const LEAD_S = 0.15;
const MOST_DELAY_S = 3; // Strays and a train's first echoes come late, and the delay grows to fit them.
const FADE = 8; // samples, so that a window's edges add no clicks of their own
const LOUDEST = 0.5;
const LOUDEST_SNR_DB = 50;
const STRAY_SHARE = 0.3;

const button = byId("listen");
let origin_s = null; // the audio clock's time at 0 on the station's axis

export const listening = () => button.getAttribute("aria-pressed") === "true";

button.onclick = () => {
  button.setAttribute("aria-pressed", !listening());
  origin_s = null;
};

export function play(sounds) {
  const context = audio();
  if (!context || !listening() || !sounds.length) return;
  const times_s = sounds.map(({ time_s }) => time_s);
  const [first_s, last_s, now_s] = [Math.min(...times_s), Math.max(...times_s), context.currentTime];
  if (origin_s == null || origin_s + first_s < now_s || origin_s + last_s > now_s + MOST_DELAY_S) {
    origin_s = now_s + LEAD_S - Math.max(first_s, last_s + LEAD_S - MOST_DELAY_S);
  }
  for (const sound of sounds) {
    const buffer = origin_s + sound.time_s >= now_s && slowed(sound);
    if (!buffer) continue;
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.start(origin_s + sound.time_s);
  }
}

/** Its loudness follows its SNR at half the decibels, so that faint and strong echoes can both be heard. */
function slowed({ window, snr_db, stray }) {
  const bytes = Uint8Array.from(atob(window), (letter) => letter.charCodeAt(0));
  const samples = new Float32Array(bytes.buffer, 0, bytes.length >> 2);
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  if (!(peak > 0 && peak < Infinity)) return null;
  const loudness =
    LOUDEST * 10 ** (Math.min(0, (snr_db ?? LOUDEST_SNR_DB) - LOUDEST_SNR_DB) / 40) * (stray ? STRAY_SHARE : 1);
  const edge = (n) => Math.min(1, n / FADE, (samples.length - 1 - n) / FADE);
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: PLAYED_RATE_HZ });
  buffer.copyToChannel(
    samples.map((sample, n) => (sample / peak) * loudness * edge(n)),
    0,
  );
  return buffer;
}
