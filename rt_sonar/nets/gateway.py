"""The integrator gateway: adds up a train's echoes and gives every label a confidence ratio.

The caller keeps the running total of `evidence` for each train, so the gateway itself has no state.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rt_sonar.nets.mlp import Mlp, sigmoid

Integrator = Literal["average", "accumulator"]
TINY = 1e-30


@dataclass(frozen=True)
class Gateway:
    """`average` is a running mean of level-free responses under softmax outputs; `accumulator` is the 1993
    paper's running sum under sigmoid outputs."""

    integrator: Integrator
    network: Mlp
    temperature: float = 1.0

    def evidence(self, responses: np.ndarray) -> np.ndarray:
        """What each echo adds to its train's total: echoes × features, float64."""
        responses = responses.astype(np.float64)
        relative: np.ndarray = responses / (responses.mean(axis=1, keepdims=True) + TINY)
        return relative if self.integrator == "average" else relative - 1

    def inputs(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The network's view of trains whose first `counts` echoes add up to `totals`."""
        if self.integrator == "accumulator":
            return totals
        counts = counts[:, None]
        return np.hstack([np.sqrt(np.maximum(totals, 0) / counts), counts**-0.5])

    def ratios(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Rows × labels, each row summing to 1."""
        drive = self.network.forward(self.inputs(totals, counts))[-1].mean(axis=0) / self.temperature
        if self.integrator == "average":
            outputs = np.exp(drive - drive.max(axis=1, keepdims=True))
        else:
            outputs = sigmoid(drive) + TINY
        ratios: np.ndarray = outputs / outputs.sum(axis=1, keepdims=True)
        return ratios


def running_totals(evidence: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Sums rows down the array, starting afresh at each row that `first` marks as a train's first."""
    if first.all():
        return evidence
    totals = np.cumsum(evidence, axis=0)
    totals -= (totals[first] - evidence[first])[np.cumsum(first) - 1]
    return totals
