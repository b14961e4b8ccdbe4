"""How good a model is, from cross-validation. Its file keeps this, and `train` and `models` print it."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from rt_sonar.dsp.chirp import Chirp
from rt_sonar.dsp.cochlea import Cochlea
from rt_sonar.errors import InputError
from rt_sonar.messages import UNKNOWN
from rt_sonar.model import Model
from rt_sonar.nets.gateway import Gateway
from rt_sonar.reports.text_table import text_table
from rt_sonar.training.calibration import CRITERION, HeldOut, interval, stops

FEW_TRAINS = 10  # of a label


class Counts(Struct, frozen=True):
    """Of trains. `right` counts among the decided, and `guessed` every train whose leading label is right."""

    trains: Annotated[int, Meta(ge=1)]
    decided: int
    right: int
    unknown: int
    guessed: int
    echoes: int


class Summary(Struct, frozen=True):
    folds: int
    all: Counts
    labels: dict[str, Counts]

    def report(self) -> str:
        def row(name: str, c: Counts) -> tuple[object, ...]:
            right = f"{c.right / c.decided:.1%}" if c.decided else "-"
            decided, unknown, guessed = (f"{n / c.trains:.1%}" for n in (c.decided, c.unknown, c.guessed))
            return name, f"{c.trains:,}", decided, right, unknown, guessed, f"{c.echoes / c.trains:.1f}"

        header = ("Label", "Trains", "Decided", "Right if decided", "Unknown", "Best guess right", "Echoes")
        table = text_table(header, [*(row(*each) for each in self.labels.items()), row("(all)", self.all)])
        low, high = interval(self.all.right, self.all.decided)
        verdict = (
            f"{self.all.right:,} of {self.all.decided:,} decisions were right: "
            f"between {low:.1%} and {high:.1%} (each bound at 95% confidence)."
        )
        return (
            f"On held-out trains ({self.folds} folds, criterion {CRITERION}):\n\n{table}\n\n"
            f"{verdict if self.all.decided else 'No held-out train was decided.'}"
        )

    def cautions(self) -> list[str]:
        cautions = [
            f"the label {label!r} has only {counts.trains} trains, too few to learn or test it well: add more"
            for label, counts in self.labels.items()
            if counts.trains < FEW_TRAINS and label != UNKNOWN
        ]
        if interval(self.all.right, self.all.decided)[0] < CRITERION:
            cautions.append(
                f"there is too little data to show that {CRITERION:.0%} of decisions are right, which takes "
                "74 decided trains even if none is wrong. The model errs toward undecided: add trains, "
                "and check their labels"
            )
        return cautions


def summarise(gateway: Gateway, held_out: HeldOut, labels: tuple[str, ...], folds: int) -> Summary:
    """Counts each train once, with its echoes in their own order."""
    stopped = stops(gateway.ratios_of(held_out.drive), held_out.lengths, CRITERION)
    decided, guessed = held_out.decided(stopped, CRITERION), stopped.choice == held_out.truth
    columns = (np.ones_like(decided), decided, decided & guessed, stopped.choice == held_out.unknown, guessed)
    trains = len(decided) // held_out.repeats
    table, truth = np.column_stack([*columns, stopped.echoes])[:trains], held_out.truth[:trains]
    each = {labels[own]: Counts(*table[truth == own].sum(axis=0).tolist()) for own in np.unique(truth)}
    return Summary(folds, Counts(*table.sum(axis=0).tolist()), each)


def validation_of(model: Model) -> Summary:
    try:
        return msgspec.convert(model.provenance.get("validation"), Summary)
    except msgspec.ValidationError:
        raise InputError(
            f"{model.name}: holds no record of its validation: measure it with evaluate"
        ) from None


def describe(model: Model) -> str:
    """What the model takes, and how good it is."""
    match model.front_end, model.band_hz:
        case Cochlea(rate_hz, count, lowest_hz, highest_hz), (low_hz, high_hz):
            takes = (
                f"echoes at {rate_hz} Hz, found in {low_hz:.0f} to {high_hz:.0f} Hz, "
                f"through {count} filters from {lowest_hz:.0f} to {highest_hz:.0f} Hz"
            )
        case Chirp(rate_hz, start_hz, stop_hz, duration_s), _:
            takes = f"returns at {rate_hz} Hz of a {duration_s:g} s sweep from {start_hz:g} to {stop_hz:g} Hz"
        case _:
            takes = "envelope tables"
    return f"It takes {takes}.\n\n{validation_of(model).report()}"
