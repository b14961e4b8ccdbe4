"""A model's outcome on each labelled train, set against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from rt_sonar.evaluation.detection import MarkedRecording
from rt_sonar.evaluation.hearing import Counts
from rt_sonar.evaluation.score import Score, Scorecard
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import Stops, stops

STRANGER = -1


@dataclass(frozen=True)
class GroundTruth:
    """What is known of each train, in arrays with one value a train.

    `sources` and `numbers` name a train as `classify` would. `weights` is the share of an independent case
    that each counts as: less than 1 if it has copies or near repeats, or is much like the others of its
    group.
    """

    labels: np.ndarray
    lengths: np.ndarray
    sources: np.ndarray
    numbers: np.ndarray
    weights: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        """The index of each train's first echo, with the trains laid end to end."""
        starts: np.ndarray = np.cumsum(self.lengths) - self.lengths
        return starts

    @cached_property
    def coded_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct labels in order, and each train's index among them."""
        return np.unique(self.labels, return_inverse=True)

    def picked(self, trains: np.ndarray) -> "GroundTruth":
        """The truth of the trains that a mask or an array of indices picks."""
        return GroundTruth(*(getattr(self, column.name)[trains] for column in fields(GroundTruth)))


@dataclass(frozen=True)
class Evaluation:
    """A model's ratios on labelled trains, under the stopping rule. The properties have one value a train.

    `ratios` is echoes × outputs, and goes on past the echo at which a train stopped. `trained_on` counts the
    trains that are known to have been in the model's training data. `counts` has the pings and recordings
    that gave no echo, and so no train. `recordings` say what each recording should have given.
    """

    model: Model
    data: GroundTruth
    criterion: float
    ratios: np.ndarray
    trained_on: int = 0
    counts: Counts = field(default_factory=dict)
    recordings: Sequence[MarkedRecording] = ()

    @classmethod
    def of_no_train(cls, model: Model, criterion: float, recordings: Sequence[MarkedRecording]) -> Self:
        truth = GroundTruth(*(np.empty(0, kind) for kind in (object, int, object, int, float)))
        return cls(model, truth, criterion, np.empty((0, len(model.labels))), recordings=recordings)

    def at(self, criterion: float) -> Self:
        return replace(self, criterion=criterion)

    def only(self, wanted: np.ndarray) -> Self:
        """The evaluation of the trains that a mask marks."""
        ratios = self.ratios[np.repeat(wanted, self.data.lengths)]
        return replace(self, data=self.data.picked(wanted), ratios=ratios)

    @cached_property
    def is_target(self) -> np.ndarray:
        """Marks the model's outputs other than `unknown`."""
        return np.array([label != UNKNOWN for label in self.model.labels])

    @cached_property
    def truth(self) -> np.ndarray:
        """The index of the right output, or `STRANGER` for a label that is none of the model's targets."""
        (labels, codes), model = self.data.coded_labels, self.model
        outputs = [model.labels.index(label) if label in model.targets else STRANGER for label in labels]
        truth: np.ndarray = np.array(outputs, int)[codes]
        return truth

    @cached_property
    def stopped(self) -> Stops:
        return stops(self.ratios, self.data.lengths, self.criterion, self.model.least_echoes - 1)

    @cached_property
    def named(self) -> np.ndarray:
        """Whether a target led at the stop, rather than `unknown`."""
        named: np.ndarray = self.is_target[self.stopped.choice]
        return named

    @cached_property
    def decided(self) -> np.ndarray:
        decided: np.ndarray = self.named & self.stopped.settled
        return decided

    @cached_property
    def right(self) -> np.ndarray:
        """Whether the leading label is the true one or, for a stranger, whether it was left undecided."""
        return np.where(self.truth == STRANGER, ~self.decided, self.stopped.choice == self.truth)

    def figures(self) -> dict[str, object]:
        """The score as JSON gives it, with the number of pings and recordings that could not be scored."""
        return self.scorecard().figures() | {"without_echo": self.without_echo}

    @property
    def without_echo(self) -> int:
        return sum(silent for _, silent in self.counts.values())

    def true_labels(self) -> list[str]:
        """The data's labels: the model's own first and in its order, then the strangers'."""
        present = self.data.coded_labels[0].tolist()
        own = [label for label in self.model.targets if label in present]
        return own + [label for label in present if label not in own]

    def scorecard(self) -> Scorecard:
        decided, right, weights = self.decided, self.right, self.data.weights
        counts = np.c_[np.ones_like(right), decided, decided & right, ~self.named, right, self.stopped.echoes]

        def score(wanted: np.ndarray) -> Score:
            return Score(*counts[wanted].sum(axis=0).tolist())

        return Scorecard(
            all=score(self.truth != STRANGER),
            labels={label: score(self.data.labels == label) for label in self.true_labels()},
            strangers=score(self.truth == STRANGER),
            independent=Score(*(weights @ counts).round(3).tolist())
            if weights.sum() <= len(weights) - 1
            else None,
        )
