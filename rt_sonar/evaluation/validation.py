"""How good a model is, from cross-validation. Its file keeps this, and `train` and `models` print it."""

from collections import Counter, defaultdict
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from rt_sonar.display.text_table import text_table
from rt_sonar.errors import InputError
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import stops
from rt_sonar.training.calibration import CRITERION, HeldOut, interval
from rt_sonar.training.data.loading import DataSet

FEW_TRAINS = 10  # of a label
ENOUGH_TRAINS = 74  # decided without an error, to show that the criterion is met


class Counts(Struct, frozen=True):
    """Of trains. `right` counts among the decided, and `guessed` every train whose leading label is right."""

    trains: Annotated[int, Meta(ge=1)]
    decided: int
    right: int
    unknown: int
    guessed: int
    echoes: int


class Independent(Struct, frozen=True):
    """As in `Counts`, with the copies of a train sharing one count."""

    trains: float
    decided: float
    right: float


class Summary(Struct, frozen=True, omit_defaults=True):
    """`whole` names the labels whose "files" or "groups" were held out, rather than their trains.

    `independent` is there only if some trains are copies.
    """

    folds: int
    all: Counts
    labels: dict[str, Counts]
    whole: dict[str, str] = {}
    independent: Independent | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        counts = self.independent or self.all
        return interval(counts.right, counts.decided)

    def report(self) -> str:
        def row(name: str, c: Counts) -> tuple[object, ...]:
            right = f"{c.right / c.decided:.1%}" if c.decided else "-"
            decided, unknown, guessed = (f"{n / c.trains:.1%}" for n in (c.decided, c.unknown, c.guessed))
            return name, f"{c.trains:,}", decided, right, unknown, guessed, f"{c.echoes / c.trains:.1f}"

        header = ("Label", "Trains", "Decided", "Right if decided", "Unknown", "Best guess right", "Echoes")
        table = text_table(header, [*(row(*each) for each in self.labels.items()), row("(all)", self.all)])
        low, high = self.bounds
        verdict = (
            f"{self.all.right:,} of {self.all.decided:,} decisions were right: "
            f"between {low:.1%} and {high:.1%} (each bound at 95% confidence)."
        )
        if not self.all.decided:
            verdict = "No held-out train was decided."
        if self.independent:
            verdict += (
                f"\nSome trains are identical or simultaneous, so the {self.all.trains:,} count as "
                f"{self.independent.trains:,.0f} independent ones."
            )
        heading = f"On held-out {self._units()} ({self.folds} folds, criterion {CRITERION}):"
        return f"{heading}\n\n{table}\n\n{verdict}"

    def _units(self) -> str:
        labels = defaultdict(list)
        for label in self.labels:
            labels[self.whole.get(label, "trains")].append(repr(label))
        if len(labels) == 1:
            return next(iter(labels))
        return " and ".join(f"{unit} of {', '.join(own)}" for unit, own in labels.items())

    def cautions(self) -> list[str]:
        cautions = [
            f"the label {label!r} has only {counts.trains} trains, too few to learn or test it well: add more"
            for label, counts in self.labels.items()
            if counts.trains < FEW_TRAINS and label != UNKNOWN
        ]
        if self.bounds[0] >= CRITERION:
            return cautions
        guessed = self.all.guessed / self.all.trains
        if (self.independent or self.all).trains >= ENOUGH_TRAINS and guessed < CRITERION:
            cause = (
                f"the labels cannot be told apart well enough to show that {CRITERION:.0%} of decisions are "
                f"right: the best guess is right for {guessed:.1%} of held-out trains. The model errs toward "
                "undecided: check the labels, join those that sound alike, or add more varied recordings"
            )
        else:
            cause = (
                f"there is too little data to show that {CRITERION:.0%} of decisions are right, which takes "
                f"{ENOUGH_TRAINS} decided trains even if none is wrong. The model errs toward undecided: "
                "add trains, and check their labels"
            )
        return [*cautions, cause]


def summarise(
    gateway: Gateway, held_out: HeldOut, labels: tuple[str, ...], folds: int, data: DataSet
) -> Summary:
    """Counts each train once, with its echoes in their own order."""
    stopped = stops(gateway.ratios_of(held_out.drive), held_out.lengths, CRITERION)
    decided, guessed = held_out.decided(stopped, CRITERION), stopped.choice == held_out.truth
    columns = (np.ones_like(decided), decided, decided & guessed, stopped.choice == held_out.unknown, guessed)
    trains = len(decided) // held_out.repeats
    table, truth = np.column_stack([*columns, stopped.echoes])[:trains], held_out.truth[:trains]
    each = {labels[own]: Counts(*table[truth == own].sum(axis=0).tolist()) for own in np.unique(truth)}
    units = {label: Counter(data.units[data.labels == label]).most_common(1)[0][0] for label in each}
    whole = {label: unit for label, unit in units.items() if unit != "trains"}
    weights = np.broadcast_to(held_out.weights, len(decided))[:trains]
    independent = Independent(*(weights @ table[:, :3]).round(3).tolist()) if weights.min() < 1 else None
    return Summary(folds, Counts(*table.sum(axis=0).tolist()), each, whole, independent)


def validation_of(model: Model) -> Summary:
    try:
        return msgspec.convert(model.provenance.get("validation"), Summary)
    except msgspec.ValidationError:
        raise InputError(
            f"{model.name}: holds no record of its validation: measure it with evaluate"
        ) from None


def describe(model: Model) -> str:
    """What the model takes, and how good it is."""
    takes = "envelope tables"
    if ear := model.ear:
        takes = f"{ear.front_end.describe()}, found in {ear.band_hz[0]:.0f} to {ear.band_hz[1]:.0f} Hz"
    if "validation" not in model.provenance:
        return f"It takes {takes}.\n\nIt holds no record of its validation: see its card, or run evaluate."
    return f"It takes {takes}.\n\n{validation_of(model).report()}"
