"""Labelled trains: one at a time as they are read, and all together as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rt_sonar.evaluation.outcomes import Evaluation, GroundTruth
from rt_sonar.model.cues import Observed
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import CRITERION
from rt_sonar.model.trains import positions

AT_ONCE = 1024  # echoes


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
    times_s: np.ndarray | None = None


@dataclass(frozen=True)
class DataSet(GroundTruth):
    """Trains with their echoes. `rows` and `times_s` hold them train after train, as in `LabelledTrain`.

    Trains that share one of the `groups` are never split between fitting and validation. `units` says whether
    each train's group is one of "files", "groups" or "trains".
    """

    groups: np.ndarray
    units: np.ndarray
    rows: np.ndarray
    times_s: np.ndarray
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
            times_s=np.concatenate(
                [
                    np.full(len(train.rows), np.nan) if train.times_s is None else train.times_s
                    for train in trains
                ]
            ),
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
        rows, columns = (
            np.repeat(wanted, self.lengths),
            {"groups": self.groups[wanted], "units": self.units[wanted]},
        )
        columns |= vars(self.picked(wanted)) | {"rows": self.rows[rows], "times_s": self.times_s[rows]}
        return DataSet(**columns, rate_hz=self.rate_hz)

    def observed(self, ear: Ear | None) -> Iterator[tuple[Observed, np.ndarray]]:
        """The echoes as a model gets them, a few whole trains at a time, with those trains' lengths."""
        cuts = np.flatnonzero(np.diff(self.starts // AT_ONCE)) + 1
        for start, lengths in zip(self.starts[np.r_[0, cuts]], np.split(self.lengths, cuts), strict=True):
            own = slice(start, start + lengths.sum())
            responses, windows = self.rows[own], None
            if self.rate_hz and ear:
                responses, windows = ear.front_end.respond(self.rows[own]), self.rows[own].astype(np.float64)
            yield Observed(responses, windows, self.times_s[own], positions(lengths) == 0), lengths

    def responses(self, ear: Ear | None) -> np.ndarray:
        """The front end's response to each echo. Envelopes are responses already."""
        return np.concatenate([echoes.responses for echoes, _ in self.observed(ear)])

    def judged_by(self, model: Model, criterion: float = CRITERION) -> Evaluation:
        scores = [
            model.scores_along(model.evidence(echoes)[0], lengths)
            for echoes, lengths in self.observed(model.ear)
        ]
        return Evaluation(model, self, criterion, model.ratios_of(np.concatenate(scores)))
