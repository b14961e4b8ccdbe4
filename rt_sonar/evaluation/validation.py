"""A model's cross-validated score. Its file keeps this, and `train` and `models` print it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import msgspec

from rt_sonar.display.wording import percent
from rt_sonar.evaluation.hearing import hearing_of
from rt_sonar.evaluation.score import Scorecard
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import CRITERION, ENOUGH_TRAINS, FEW_TRAINS

Unit = Literal["trains", "selections", "files", "sets of near repeats", "groups"]
# What a score shows, by what was held out whole. The weakest comes first.
GOOD_FOR: dict[Unit, str] = {
    "trains": "more trains of the same targets, recorded in the same way. They say nothing of another day, "
    "place or target: to test that, put each in a sub-folder or a group",
    "selections": "other stretches of the same recordings. They say nothing of another day, place or target: "
    "to test that, add recordings of them",
    "files": "new recordings like these. If several files come from one day, place or target, put them in "
    "one sub-folder",
    "sets of near repeats": "new placements like these. The sets were found from the echoes: if you know "
    "which trains belong together, or that they are independent, give each its group",
    "groups": "new groups like these",
}


class Validation(Scorecard, frozen=True, kw_only=True):
    """The scores on held-out trains.

    `whole` names the labels of which more than single trains were held out, and says what. `baselines` are
    the shares of trains that plain methods get right on the same folds.
    """

    folds: int
    whole: dict[str, Unit] = msgspec.field(default_factory=dict)
    baselines: dict[str, float] = msgspec.field(default_factory=dict)

    def report(self) -> str:
        labels: dict[Unit, list[str]] = defaultdict(list)
        for label in self.labels:
            labels[self.whole.get(label, "trains")].append(repr(label))
        units = " and ".join(
            f"{unit} of {', '.join(own)}" if len(labels) > 1 else unit for unit, own in labels.items()
        )
        lines = [f"On held-out {units} ({self.folds} folds, criterion {CRITERION}):", "", self.as_text()]
        if self.baselines:
            scores = " and ".join(f"{name} for {percent(share)}" for name, share in self.baselines.items())
            lines.append(
                f"Forced to choose, it is right for {percent(self.all.guessed / self.all.trains)}; {scores}."
            )
        weakest: Unit = min(labels, key=list(GOOD_FOR).index) if labels else "trains"
        return "\n".join([*lines, f"These figures hold for {GOOD_FOR[weakest]}."])

    def cautions(self) -> Iterator[str]:
        """Warnings about data that is too scarce, or too mixed, to show that the criterion is met."""
        for label, score in self.labels.items():
            if score.trains < FEW_TRAINS and label != UNKNOWN:
                yield f"the label {label!r} has only {score.trains:g} trains, too few to test it: add more"
        if self.bounds[0] >= CRITERION:
            return
        forced = self.all.guessed / self.all.trains
        if self.cases.trains >= ENOUGH_TRAINS and forced < CRITERION:
            yield (
                f"the labels cannot be told apart well enough to show that {CRITERION:.0%} of decisions are "
                f"right: the best guess is right for {forced:.1%} of held-out trains. The model errs toward "
                "undecided: check the labels, join those that sound alike, or add more varied recordings"
            )
        else:
            yield (
                f"there is too little data to show that {CRITERION:.0%} of decisions are right, which takes "
                f"{ENOUGH_TRAINS} independent decided trains even if none is wrong. The model errs toward "
                "undecided: add trains, and check their labels"
            )


def validation_of(model: Model) -> Validation | None:
    """The validation that a model's file records, if it holds a readable one."""
    try:
        return msgspec.convert(model.provenance.get("validation"), Validation)
    except msgspec.ValidationError:
        return None


def describe(model: Model) -> str:
    """Says what the model takes, and how good it is."""
    takes = "envelope tables"
    if ear := model.ear:
        takes = f"{ear.front_end.describe()}, found in {ear.band_hz[0]:.0f} to {ear.band_hz[1]:.0f} Hz"
        if kept := ear.kept_options():
            takes += f", with {kept}"
    if validation := validation_of(model):
        heard = "".join(f"{line}\n" for line in hearing_of(model).lines(model))
        return f"It takes {takes}.\n{heard}\n{validation.report()}"
    return f"It takes {takes}.\n\nIt holds no record of its validation: see its card, or run evaluate."
