"""Labelled trains: one at a time as they are read, and all together as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rt_sonar.evaluation.outcomes import Evaluation, GroundTruth
from rt_sonar.events.internal import BATCH
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import CRITERION


@dataclass(frozen=True)
class LabelledTrain:
    """One train, whose `rows` are windows at `rate_hz` or, without a rate, envelopes.

    Trains that share a `group` are kept together in cross-validation. A recording's trains also say
    which of its `selections` they lie in, and share a `moment` if they overlap in time.
    """

    label: str
    rows: np.ndarray
    rate_hz: int | None
    source: str
    number: int
    group: object
    selections: frozenset[int] = frozenset()
    moment: int | None = None


@dataclass(frozen=True)
class DataSet(GroundTruth):
    """Trains with their echoes. `rows` holds them train after train, as in `LabelledTrain`.

    Trains that share one of the `groups` are never split between fitting and validation. `units` says whether
    each train's group is one of "files", "groups" or "trains".
    """

    groups: np.ndarray
    units: np.ndarray
    rows: np.ndarray
    rate_hz: int | None

    @classmethod
    def of(cls, trains: Sequence[LabelledTrain]) -> Self:
        """Gathers the trains, with the groups that they state. None is taken for a copy of another."""
        groups: dict[object, int] = {}
        return cls(
            labels=np.array([train.label for train in trains], object),
            lengths=np.array([len(train.rows) for train in trains]),
            sources=np.array([train.source for train in trains], object),
            numbers=np.array([train.number for train in trains]),
            duplicate_ids=np.arange(len(trains)),
            groups=np.array([groups.setdefault(train.group, len(groups)) for train in trains]),
            units=np.full(len(trains), "trains", object),
            rows=np.concatenate([train.rows for train in trains], dtype=np.float32),
            rate_hz=trains[0].rate_hz,
        )

    def place(self, label: str) -> str:
        """Says where a label's first train is, for a message."""
        first = (self.labels == label).argmax()
        return (
            f"{self.sources[first]}, {'train' if self.rate_hz else 'return'} {self.numbers[first]} (from 0)"
        )

    def only(self, wanted: np.ndarray) -> "DataSet":
        """The trains that a mask marks."""
        rows, truth = self.rows[np.repeat(wanted, self.lengths)], vars(self.picked(wanted))
        return DataSet(
            **truth, groups=self.groups[wanted], units=self.units[wanted], rows=rows, rate_hz=self.rate_hz
        )

    def responses(self, ear: Ear | None) -> np.ndarray:
        """The front end's response to each echo. Envelopes are responses already."""
        if not (self.rate_hz and ear):
            return self.rows
        starts = range(0, len(self.rows), BATCH)
        return np.concatenate([ear.front_end.respond(self.rows[start : start + BATCH]) for start in starts])

    def judged_by(self, model: Model, criterion: float = CRITERION) -> Evaluation:
        logits = model.gateway.logits_along(self.responses(model.ear), self.lengths)
        return Evaluation(model, self, criterion, model.gateway.ratios_of(logits))
