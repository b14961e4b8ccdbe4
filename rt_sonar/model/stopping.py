"""The stopping rule: a train stops at its first ratio that reaches the criterion, or else at its last echo.

The decision stage, calibration and evaluation all apply it from here.
"""

from dataclasses import dataclass

import numpy as np

from rt_sonar.events.messages import UNKNOWN, Outcome
from rt_sonar.settings import Analysis

CRITERION = Analysis().criterion  # The default, for which models are calibrated.
FEW_TRAINS = 10  # of a label: fewer are too few to test it
ENOUGH_TRAINS = 74  # decided without an error, to show that the criterion is met


@dataclass(frozen=True)
class Stops:
    """Where each train stopped: its row of ratios there, the echoes spent, and whether that settled it."""

    ratios: np.ndarray
    echoes: np.ndarray
    settled: np.ndarray

    @property
    def choice(self) -> np.ndarray:
        """The index of the leading output."""
        choice: np.ndarray = self.ratios.argmax(axis=1)
        return choice

    @property
    def ratio(self) -> np.ndarray:
        """The leading output's ratio."""
        ratio: np.ndarray = self.ratios.max(axis=1)
        return ratio


def stops(ratios: np.ndarray, lengths: np.ndarray, criterion: float, waits: np.ndarray | int = 0) -> Stops:
    """Applies the rule to the ratios after each echo, as echoes × outputs, of trains laid end to end.

    Each train's first `waits` echoes cannot settle it.
    """
    ends = np.cumsum(lengths)
    reached = np.append(np.flatnonzero(ratios.ravel() >= criterion) // ratios.shape[1], len(ratios))
    first = reached[np.searchsorted(reached, np.minimum(ends - lengths + waits, ends))]
    last = np.minimum(first, ends - 1)
    return Stops(ratios[last], last - (ends - lengths) + 1, first < ends)


def outcome_of(leading: str, settled: bool) -> Outcome:
    """The outcome of a train that stopped with this label leading."""
    return "unknown" if leading == UNKNOWN else "decided" if settled else "undecided"
