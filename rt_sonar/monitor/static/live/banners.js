// The top of the page: alarms, alerts and whatever else must be seen, however far the page is scrolled.

import { byId, copyOf, joined, request, write } from "../page.js";
import { ring } from "./chime.js";
import { ago, channelName, described, stationName } from "./wording.js";

const TONES = { state: "alarm", alert: "alert", clipping: "caution", missed: "caution" };
const ORDER = ["alarm", "alert", "caution", "plain"];
const NO_LINK = {
  key: "no link",
  tone: "alarm",
  title: "No link to the monitor",
  text: "What you see is out of date. Check that it is running; this page keeps trying.",
};
const CLOSED = {
  key: "closed",
  tone: "plain",
  title: "The run has finished",
  text: "Its monitor has closed. To review its log, run rt-sonar monitor --db FILE.",
};

const box = byId("alarms");
const views = new Map();
let linked = []; // the banners of the last frame
let silenced = false; // whether the operator has acknowledged the loss of the link

// What gets the focus must not scroll to a place under the banners.
new ResizeObserver(() => document.documentElement.style.setProperty("--banners", `${box.offsetHeight}px`)).observe(box);

/** A banner is {key, tone, title, text, when, acknowledge}. It sounds for as long as it can be acknowledged. */
export function showBanners({ standing, problems }, stations, now_s) {
  const several = stations.length > 1;
  linked = [
    ...standing.map((entry) => bannerOf(entry, stations, now_s)),
    ...stations.flatMap((station) => swamped(station, several)),
    ...problems.map((text) => ({ key: text, tone: "caution", title: "Fault", text: `${text}.` })),
  ];
  silenced = false;
  show(linked);
}

/** What stood when the link was lost stays on show, but cannot be acknowledged. */
export function showLostLink(finished) {
  const silence = () => {
    silenced = true;
    showLostLink(finished);
  };
  const first = finished ? CLOSED : { ...NO_LINK, acknowledge: !silenced && silence };
  show([first, ...linked.map((banner) => ({ ...banner, acknowledge: null, when: "" }))]);
}

function bannerOf(entry, stations, now_s) {
  const { id, kind, count, utc, last_utc, acknowledged_utc } = entry;
  const [title, text] = described(entry);
  const station = stations.find(({ name }) => name === entry.station);
  const whose = kind === "state" ? stationName(station, stations.length > 1) : stations.length > 1 && station.endpoint;
  // If this fails the banner stays, and the alarm for the lost link says why.
  const acknowledge = () => request("logbook/acknowledgements", { id, count }).catch(() => {});
  return {
    key: id,
    tone: TONES[kind],
    title,
    text: joined(whose, text),
    when: joined(ago(last_utc ?? utc, now_s), acknowledged_utc && "acknowledged"),
    acknowledge: !acknowledged_utc && acknowledge,
  };
}

function swamped(station, several) {
  const numbers = Object.keys(station.channels).filter((number) => station.channels[number].status?.swamped);
  if (!numbers.length || station.state !== "listening") return [];
  const where = joined(several && station.endpoint, numbers.map(channelName).join(", "));
  const text = `${where} · Pulses come too thickly for trains to be told from chance, so some may be missed.`;
  return [{ key: `swamped ${station.endpoint}`, tone: "caution", title: "Swamped", text }];
}

/** Each banner keeps its elements while it stands, so that its button keeps the focus. */
function show(unsorted) {
  const banners = unsorted.toSorted((one, other) => ORDER.indexOf(one.tone) - ORDER.indexOf(other.tone));
  for (const [key, { root }] of views) {
    if (banners.some((banner) => banner.key === key)) continue;
    root.remove();
    views.delete(key);
  }
  const fresh = banners.filter(({ key }) => !views.has(key));
  for (const [place, { key, tone, title, text, when = "", acknowledge }] of banners.entries()) {
    if (!views.has(key)) {
      views.set(key, copyOf("banner"));
      views.get(key).root.classList.add(tone);
      box.insertBefore(views.get(key).root, box.children[place] ?? null);
    }
    const view = views.get(key);
    write(view.title, title);
    write(view.text, text);
    write(view.age, when);
    write(view.what, title);
    view.acknowledge.hidden = !acknowledge;
    view.acknowledge.onclick = acknowledge || null;
  }
  box.hidden = !banners.length;
  // A screen reader is told of a banner once, and not of every change in its count and age.
  if (fresh.length) byId("announcer").textContent = fresh.map(({ title, text }) => `${title}. ${text}`).join(" ");
  const [first] = banners;
  write(
    document.querySelector("title"),
    joined(first && `${first.tone === "plain" ? "" : "⚠ "}${first.title}`, "rt-sonar monitor"),
  );
  const sounds = ({ tone, acknowledge }) => acknowledge && tone !== "caution";
  ring(fresh.find(sounds)?.tone ?? banners.find(sounds)?.tone, fresh.some(sounds));
}
