"""What the trainer heard in the data. A model's file keeps this, and `train` and `models` print it."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from rt_sonar.display.text_table import text_table
from rt_sonar.display.wording import percent, printable
from rt_sonar.model.model import Model

Counts = dict[str, tuple[int, int]]  # for each label: its pings or recordings, and those without an echo


class Control(Struct, frozen=True):
    """How often the first `length_s` of a held-out record, before any echo, gives its label.

    `predicts` is set if that is more than luck would explain.
    """

    length_s: float
    right: float
    chance: float
    predicts: bool


class Hearing(Struct, frozen=True):
    """`front_ends` says in how many folds each kind of front end was the better."""

    counts: Counts = {}
    control: Control | None = None
    front_ends: dict[str, int] = {}

    def lines(self, model: Model) -> Iterator[str]:
        if model.ear and (listening_s := model.ear.front_end.listening_s):
            advice = "" if model.ear.trained_with.range else " To leave out other things, give --range."
            yield (
                f"Each ping starts with the outgoing pulse, so its first "
                f"{1000 * listening_s[0]:.2g} ms are not searched for echoes.{advice}"
            )
        if self.front_ends:
            wins = " and ".join(f"the {kind} in {folds}" for kind, folds in self.front_ends.items())
            yield f"Each fold chose its front end without its own trains: {wins}."
        if control := self.control:
            yield (
                f"Control: the first {1000 * control.length_s:.2g} ms of a record, before any echo, gives "
                f"its label {percent(control.right)} of the time; chance is {percent(control.chance)}."
            )
        if self.counts:
            yield f"\n{counts_table(self.counts)}"

    def cautions(self) -> Iterator[str]:
        if self.control and self.control.predicts:
            yield (
                f"the sound before the echo predicts the label ({percent(self.control.right)} right), so the "
                "labels differ in more than their targets, and a high score does not prove that targets are "
                "recognised: record them in turn within each sitting, with the same gain and surroundings"
            )


def counts_table(counts: Counts) -> str:
    rows = [
        [printable(label), f"{total:,}", f"{silent:,}"] for label, (total, silent) in sorted(counts.items())
    ]
    return text_table(["Label", "Pings or recordings", "Without an echo"], rows)


def hearing_of(model: Model) -> Hearing:
    """What a model's file records of its data's echoes, which may be nothing."""
    try:
        return msgspec.convert(model.provenance.get("hearing"), Hearing)
    except msgspec.ValidationError:
        return Hearing()
