"""A model's decisions on labelled trains, set against the truth."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import Stops, stops
from rt_sonar.training.calibration import drives, interval
from rt_sonar.training.data.loading import DataSet

STRANGER = -1


@dataclass(frozen=True)
class Score:
    """Shares run from 0 to 1, and are None where there is nothing to take a share of.

    A stranger is a train whose label the model lacks. Deciding one is a wrong decision. Otherwise
    strangers stay out of the figures: `trains`, `share_decided`, `right_if_forced` and `mean_echoes`
    cover the model's own labels.
    """

    trains: int
    share_decided: float | None
    right_if_forced: float | None
    mean_echoes: float | None
    decisions: int
    right: int
    right_among_decided: float | None
    interval: tuple[float, float] | None
    strangers: int
    strangers_decided: int


@dataclass(frozen=True)
class Evaluation:
    """`ratios` is echoes × outputs: what the model makes of each train so far, even after it has stopped.

    The properties have one value a train.
    """

    model: Model
    data: DataSet
    criterion: float
    ratios: np.ndarray

    @classmethod
    def of(cls, model: Model, data: DataSet, criterion: float) -> Self:
        drive = drives(model.gateway, data.responses(model.ear), data.lengths)
        return cls(model, data, criterion, model.gateway.ratios_of(drive))

    def at(self, criterion: float) -> Self:
        return replace(self, criterion=criterion)

    def only(self, wanted: np.ndarray) -> Self:
        """The trains that a mask marks."""
        ratios = self.ratios[np.repeat(wanted, self.data.lengths)]
        return replace(self, data=self.data.only(wanted), ratios=ratios)

    @cached_property
    def targets(self) -> np.ndarray:
        """Marks the model's outputs other than `unknown`."""
        return np.array([label != UNKNOWN for label in self.model.labels])

    @cached_property
    def truth(self) -> np.ndarray:
        """The output that is right, or `STRANGER`."""
        outputs = {label: output for output, label in enumerate(self.model.labels) if label != UNKNOWN}
        return np.array([outputs.get(label, STRANGER) for label in self.data.labels.tolist()])

    @cached_property
    def stopped(self) -> Stops:
        return stops(self.ratios, self.data.lengths, self.criterion)

    @cached_property
    def named(self) -> np.ndarray:
        """Whether a label led at the stop, rather than `unknown`."""
        named: np.ndarray = self.targets[self.stopped.choice]
        return named

    @cached_property
    def decided(self) -> np.ndarray:
        decided: np.ndarray = self.named & (self.stopped.ratio >= self.criterion)
        return decided

    @cached_property
    def outcomes(self) -> np.ndarray:
        return np.select([self.decided, self.named], ["decided", "undecided"], UNKNOWN)

    @cached_property
    def choices(self) -> np.ndarray:
        """The leading label, which may be `unknown`."""
        choices: np.ndarray = np.array(self.model.labels, object)[self.stopped.choice]
        return choices

    @cached_property
    def right(self) -> np.ndarray:
        """Whether the leading label is the true one or, for a stranger, whether it was left undecided."""
        return np.where(self.truth == STRANGER, ~self.decided, self.stopped.choice == self.truth)

    def score(self) -> Score:
        own, decided = self.truth != STRANGER, self.decided
        decisions, right = int(decided.sum()), int(self.right[decided].sum())
        weights = self.data.weights[decided]
        return Score(
            trains=int(own.sum()),
            share_decided=_mean(decided[own]),
            right_if_forced=_mean(self.right[own]),
            mean_echoes=_mean(self.stopped.echoes[own]),
            decisions=decisions,
            right=right,
            right_among_decided=_mean(self.right[decided]),
            interval=interval(weights @ self.right[decided], weights.sum()) if decisions else None,
            strangers=int((~own).sum()),
            strangers_decided=int(decided[~own].sum()),
        )

    def true_labels(self) -> list[str]:
        """The data's labels: the model's own first and in its order, then the strangers'."""
        present = set(self.data.labels.tolist())
        own = [label for label in self.model.labels if label in present and label != UNKNOWN]
        return own + sorted(present - set(own))


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
