// How the live view names stations, channels, times and the logbook's entries.

import { counted, dateAndTime, fileName, fixed, joined } from "../page.js";

export const STATES = {
  waiting: "Waiting",
  listening: "Listening",
  ended: "Finished",
  deaf: "Deaf",
  stopped: "Stopped",
  quiet: "Quiet",
  refused: "Refused",
};

const MISSED = "never reached this monitor: look in the station’s own log.";

export const channelName = (number) => (+number ? `Channel ${number}` : "Input");

export const stationName = ({ source, endpoint }, several) =>
  joined(source && fileName(source), (several || !source) && endpoint);

export const stateTitle = (state) =>
  state === "refused" ? "Station refuses this monitor" : `Station ${STATES[state]?.toLowerCase()}`;

/** How long before `now_s`, the monitor's Unix time, something was. */
export function ago(utc, now_s) {
  const seconds = Math.max(0, Math.floor(now_s - Date.parse(utc) / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (!minutes) return `${seconds} s ago`;
  if (!hours) return `${minutes} min ago`;
  return hours < 48 ? `${hours} h ${minutes % 60} min ago` : `${Math.floor(hours / 24)} days ago`;
}

/** Where and when in the input an alert or clipping last was. */
export const placeOf = ({ source, channel, time_s, input_utc }) =>
  joined(
    fileName(source),
    channel && `channel ${channel}`,
    input_utc ? `${dateAndTime(input_utc)} UTC` : time_s != null && `at ${fixed(time_s, 1, " s")}`,
  );

/** A title and a text for an entry of the logbook. */
export function described(entry) {
  const { kind, subject, text, count } = entry;
  if (kind === "alert") return [`${subject} detected`, joined(counted(count, "train", "trains"), placeOf(entry))];
  if (kind === "clipping") return ["Clipped", placeOf(entry)];
  if (kind === "missed") return ["Alerts may be missing", `${counted(count, "decision", "decisions")} ${MISSED}`];
  if (kind === "state") return [stateTitle(subject), text ?? ""];
  return kind === "choice" ? [`Alerts ${text}`, subject] : ["Note", text];
}
