// How many trains are left, and whether there are enough labels to train on.

import { introduce } from "../labels.js";
import { byId, element, fill, joined, write } from "../page.js";
import { amount, labelled } from "./entries.js";
import { showFilters } from "./filters.js";
import { addLabels } from "./label_buttons.js";
import { Latest } from "./latest.js";
import { at, FILTERS, queryOf } from "./place.js";

const asking = new Latest();

export async function loadProgress() {
  const progress = await asking.ask(`progress?${queryOf(FILTERS)}`);
  if (!progress) return;
  if (progress.problem) return write(byId("left"), "");
  const { counts, labels, model_labels, teachable, advice } = progress;
  introduce(model_labels);
  addLabels([...labels, ...model_labels]);
  showFilters(progress);
  const matching = !["", "left"].includes(at("review")) && `${counts.matching.toLocaleString("en")} listed`;
  write(byId("left"), joined(`${counts.left.toLocaleString("en")} of ${amount(counts.total, "train")} left`, matching));
  fill(byId("teachable"), teachable, (all) =>
    all.map(([label, count]) => element("span", "", labelled(label), ` ${count.toLocaleString("en")}`)),
  );
  byId("enough").hidden = !advice.commands.length;
  write(byId("advice"), advice.text);
  write(byId("training-commands"), advice.commands.join("\n"));
}
