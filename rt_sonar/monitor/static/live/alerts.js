// Each label, with whether it raises alerts and how long ago it was last decided.

import { introduce, lookOf, named } from "../labels.js";
import { byId, copyOf, dateAndTime, fill, request, write } from "../page.js";
import { ago } from "./wording.js";

const list = byId("alert-labels");
let views = [];

export function showAlerts(labels, now_s, changed) {
  if (changed) {
    const names = labels.map(({ name }) => name);
    introduce(names);
    fill(list, names, () => {
      views = names.map(viewOf);
      return views.map(({ root }) => root);
    });
    byId("alerts").hidden = !labels.length;
  }
  for (const [n, { wanted, fixed, last_utc }] of labels.entries()) {
    const { root, wanted: box, last } = views[n];
    write(last, last_utc ? ago(last_utc, now_s) : "none yet");
    if (!changed) continue;
    if (!box.ariaBusy) box.checked = wanted;
    box.ariaDisabled = fixed; // `disabled` would grey the tick, as if the alert were off
    root.title = fixed ? "Turned on by --alert" : "";
    last.title = last_utc ? `${dateAndTime(last_utc)} UTC` : "";
  }
}

function viewOf(label) {
  const view = copyOf("alert-label");
  const box = view.wanted;
  view.label.append(named({ name: label, look: lookOf(label) }));
  box.onclick = () => box.ariaDisabled !== "true";
  box.onchange = async () => {
    const wanted = box.checked;
    box.ariaBusy = "true";
    box.checked = await request("logbook/choices", { label, wanted }).then(
      () => wanted,
      () => !wanted,
    );
    box.ariaBusy = null;
  };
  return view;
}
