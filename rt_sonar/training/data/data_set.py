"""Labelled trains: one at a time as they are read, and all together as arrays."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np

from rt_sonar.evaluation.hearing import Counts
from rt_sonar.evaluation.outcomes import Evaluation, GroundTruth
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.cues import Observed
from rt_sonar.model.front_end import ClickWindow, Ear
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import CRITERION
from rt_sonar.model.trains import positions

AT_ONCE = 1024  # echoes


def fingerprint(rows: np.ndarray) -> str:
    """A digest of one train's echoes."""
    return blake2b(rows.astype(np.float32).tobytes(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class LabelledTrain:
    """One train, whose `rows` are windows at `rate_hz` or, without a rate, envelopes.

    Trains that share a `group`, which the data states, are kept together in cross-validation. A train that
    was heard in a `recording` says which of its `selections` it lies in, and which sub-`folder` of its
    label's holds that. Trains of a recording share a `moment` if they overlap in time.
    """

    label: str
    rows: np.ndarray
    rate_hz: int | None
    source: str
    number: int
    group: object = None
    times_s: np.ndarray | None = None
    recording: object = None
    folder: str | None = None
    selections: frozenset[int] = frozenset()
    moment: int | None = None


class Found(NamedTuple):
    """The trains that one input gave, and each label's count of pings or recordings, with an echo or not."""

    trains: list[LabelledTrain]
    counts: Counts


def with_channels_as_copies(trains: list[LabelledTrain]) -> list[LabelledTrain]:
    """Marks the trains that have one number on several channels as copies of each other."""
    channels = Counter(train.number for train in trains)
    return [
        replace(train, recording=(train.source, train.number), moment=0)
        if channels[train.number] > 1
        else train
        for train in trains
    ]


@dataclass(frozen=True)
class DataSet(GroundTruth):
    """Trains with their echoes. `rows` and `times_s` hold them train after train, as in `LabelledTrain`.

    Trains that share one of the `groups` are never split between fitting and validation. `units` says what
    kind of group each train's is. `counts` says how many pings and recordings were read, and gave no echo.
    """

    groups: np.ndarray
    units: np.ndarray
    rows: np.ndarray
    times_s: np.ndarray
    rate_hz: int | None
    counts: Counts = field(default_factory=dict)

    @classmethod
    def of(cls, trains: Sequence[LabelledTrain]) -> Self:
        """Gathers the trains, with the groups that they state. Each counts as an independent case."""
        groups: dict[object, int] = {}
        keys = (object() if train.group is None else train.group for train in trains)
        return cls(
            labels=np.array([train.label for train in trains], object),
            lengths=np.array([len(train.rows) for train in trains]),
            sources=np.array([train.source for train in trains], object),
            numbers=np.array([train.number for train in trains]),
            weights=np.ones(len(trains)),
            groups=np.array([groups.setdefault(key, len(groups)) for key in keys]),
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
        number = self.numbers[first]
        return f"{self.sources[first]}, " + (
            f"train {number}" if self.rate_hz else f"return {number} (from 0)"
        )

    def only(self, wanted: np.ndarray) -> "DataSet":
        """The trains that a mask marks."""
        rows = np.repeat(wanted, self.lengths)
        own = {"groups": self.groups[wanted], "units": self.units[wanted]}
        return replace(
            self, **vars(self.picked(wanted)), **own, rows=self.rows[rows], times_s=self.times_s[rows]
        )

    def fingerprints(self) -> set[str]:
        return set(map(fingerprint, np.split(self.rows, self.starts[1:])))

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

    def profiles(self, ear: Ear | None) -> np.ndarray:
        """A plain summary of each train: its mean response as amplitudes, scaled to a length of 1.

        A cochlea's filters are made fine for this, since through coarse ones different targets look alike.
        """
        if ear and isinstance(own := ear.front_end, Cochlea):
            window = ClickWindow(rate_hz=own.rate_hz, length=own.length, onset=own.onset)
            ear = Ear(Cochlea.fine(window, *ear.band_hz, own.gate), ear.band_hz)
        parts = []
        for echoes, lengths in self.observed(ear):
            powers = echoes.responses.clip(0).astype(np.float64)
            powers /= powers.sum(axis=1, keepdims=True) + 1e-300
            means = np.add.reduceat(powers, np.flatnonzero(echoes.starts)) / lengths[:, None]
            parts.append(np.sqrt(means).astype(np.float32))
        return np.concatenate(parts)

    def judged_by(self, model: Model, criterion: float = CRITERION) -> Evaluation:
        scores = [
            model.scores_along(model.evidence(echoes)[0], lengths)
            for echoes, lengths in self.observed(model.ear)
        ]
        known = model.provenance.get("fingerprints")
        seen = len(self.fingerprints().intersection(map(str, known))) if isinstance(known, list) else 0
        return Evaluation(model, self, criterion, model.ratios_of(np.concatenate(scores)), seen, self.counts)
