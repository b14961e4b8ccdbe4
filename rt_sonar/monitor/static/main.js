// Hands each frame from the monitor to the parts of the page.

import { showAlerts } from "./live/alerts.js";
import { showBanners, showLostLink } from "./live/banners.js";
import { showEchoes } from "./live/echoes.js";
import { follow } from "./live/link.js";
import { listening, play } from "./live/listening.js";
import { showLogbook } from "./live/logbook.js";
import { forgetStations, showStations } from "./live/stations.js";
import { showTimeline } from "./live/timeline.js";
import { channelName } from "./live/wording.js";
import { byId, fill, joined, write } from "./page.js";
import { refreshHistory } from "./review/review.js";

const watched = byId("watched");
let watch = null; // A frame brings this only when it has changed.
let finished = false;

watched.onchange = () => localStorage.setItem("watched", watched.value);

function wish() {
  const [station = 0, channel = 0] = watched.value ? watched.value.split("/").map(Number) : [];
  return { station, channel, listening: listening() };
}

function lost() {
  document.body.dataset.link = finished ? "closed" : "lost";
  showLostLink(finished);
}

function show(frame) {
  const { stations, limits, detail, unix_s } = frame;
  if (document.body.dataset.link !== "open") forgetStations();
  document.body.dataset.link = "open";
  finished = stations.length > 0 && stations.every(({ state }) => state === "ended");
  watch = frame.watch ?? watch;
  showBanners(watch, stations, unix_s);
  showAlerts(stations.length ? watch.labels : [], unix_s, Boolean(frame.watch));
  if (frame.watch) showLogbook(watch.logbook, stations.length > 1);
  byId("logbook").hidden = !stations.length && !watch.logbook.length;
  showStations(frame, watch.labels);
  showChoice(stations);
  if (detail) {
    showEchoes(detail, limits);
    showTimeline(detail, limits);
    play(detail.sounds);
  }
  byId("echoes").hidden = !watched.length;
  showAdvice(stations);
  refreshHistory();
}

/** Lists the channels that can be detailed, with the one that the operator last chose. */
function showChoice(stations) {
  const channels = stations.flatMap((station, index) =>
    Object.keys(station.channels)
      .filter((number) => !station.channels[number].status?.echoes_on)
      .map((number) => [joined(stations.length > 1 && station.endpoint, channelName(number)), `${index}/${number}`]),
  );
  fill(watched, channels, () =>
    channels.map(([text, value]) => new Option(text, value, false, value === localStorage.getItem("watched"))),
  );
  byId("choice").hidden = channels.length < 2;
}

/** Says what to do while nothing has been heard. */
function showAdvice(stations) {
  byId("empty").hidden = watched.length > 0 || finished;
  byId("no-station").hidden = stations.length > 0;
  byId("no-input").hidden = !stations.some(({ connected }) => connected);
  byId("no-link").hidden = !stations.length || !byId("no-input").hidden;
  const publish = `--publish ${stations[0]?.endpoint}`;
  write(
    byId("commands"),
    `rt-sonar live --device NAME --model FILE ${publish}\nrt-sonar replay recording.wav ${publish}`,
  );
}

follow({ wish, show, lost });
