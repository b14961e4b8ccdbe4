// The link to the monitor. The page asks for a frame, draws it, and only then asks for the next.

import { showEchoes } from "./echoes.js";
import { byId, dateAndTime, element, fill, joined, write } from "./page.js";
import { refreshHistory } from "./review/review.js";
import { channelName, showStations, stationName } from "./stations.js";

const PATIENCE_MS = 5000; // a frame comes at least twice a second
const RETRY_MS = 1000;
const HIDDEN_MS = 1000; // a hidden tab is never painted, but its title still tells of alarms

const watched = byId("watched");
let finished = false;

function connect() {
  const socket = new WebSocket(new URL("feed", location.href).href.replace(/^http/, "ws"));
  let wish = { since: 0 };
  let [serial, choice] = [0, null];
  let watchdog = setTimeout(lost, PATIENCE_MS);

  function ask() {
    if (socket.readyState !== WebSocket.OPEN) return;
    const [station = 0, channel = 0] = watched.value ? watched.value.split("/").map(Number) : [];
    wish = { since: choice === watched.value ? serial : 0, station, channel };
    choice = watched.value;
    socket.send(JSON.stringify(wish));
    clearTimeout(watchdog);
    watchdog = setTimeout(lost, PATIENCE_MS);
  }

  function lost() {
    clearTimeout(watchdog);
    socket.onclose = socket.onmessage = null;
    socket.close();
    document.body.dataset.link = finished ? "closed" : "lost";
    showAlarms([
      finished
        ? [
            "The run has finished",
            "Its monitor has closed. To review its log, run rt-sonar monitor --db FILE and reload this page.",
          ]
        : ["No link to the monitor", "What you see is out of date. Check that it is running; this page keeps trying."],
    ]);
    if (!finished) setTimeout(connect, RETRY_MS);
  }

  socket.onopen = ask;
  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    const frame = JSON.parse(data);
    serial = frame.serial;
    afterPaint(ask);
    show(frame, wish.since === 0);
  };
}

function afterPaint(then) {
  const once = () => {
    cancelAnimationFrame(painting);
    clearTimeout(waiting);
    then();
  };
  const painting = requestAnimationFrame(once);
  const waiting = setTimeout(once, HIDDEN_MS);
}

function show({ stations, criterion, limits, detail }, afresh) {
  const several = stations.length > 1;
  finished = stations.length > 0 && stations.every(({ state }) => state === "ended");
  document.body.dataset.link = "open";
  showAlarms(stations.map((station) => alarmOf(station, stationName(station, several))).filter(Boolean));
  showStations(stations, criterion);

  const channels = stations.flatMap((station, index) =>
    Object.keys(station.channels).map((number) => [
      joined(several && station.endpoint, channelName(number)),
      `${index}/${number}`,
    ]),
  );
  const chosen = watched.value;
  fill(watched, channels, () => channels.map(([text, value]) => new Option(text, value, false, value === chosen)));
  byId("choice").hidden = channels.length < 2;
  byId("echoes").hidden = !detail;
  if (detail) showEchoes(detail, limits, afresh);

  // With a log and no station, the monitor is there for looking back.
  byId("empty").hidden = channels.length > 0 || finished || (!stations.length && !byId("listing").hidden);
  byId("no-station").hidden = stations.length > 0;
  byId("no-input").hidden = !stations.some(({ connected }) => connected);
  byId("no-link").hidden = !stations.length || !byId("no-input").hidden;
  const publish = `--publish ${stations[0]?.endpoint}`;
  write(
    byId("commands"),
    `rt-sonar live --device NAME --model FILE ${publish}\nrt-sonar replay recording.wav ${publish}`,
  );
  refreshHistory();
}

function alarmOf({ state, refusal, connected, heard_utc }, name) {
  const since = heard_utc && `Nothing from ${name} since ${dateAndTime(heard_utc)} UTC.`;
  const advice = connected ? "It is still connected: check its input." : "Check that it is running and can be reached.";
  if (state === "quiet") return ["Station quiet", `${since} ${advice}`];
  if (state === "stopped") return ["Station stopped", `${since} Its run has ended: start it again to go on listening.`];
  if (state === "refused") return ["Station refuses this monitor", refusal];
}

function showAlarms(alarms) {
  fill(byId("alarms"), alarms, () =>
    alarms.map(([title, text]) => element("p", "", element("strong", "", title), " ", text)),
  );
  write(
    document.querySelector("title"),
    joined(alarms[0] && `${finished ? "" : "⚠ "}${alarms[0][0]}`, "rt-sonar monitor"),
  );
}

connect();
