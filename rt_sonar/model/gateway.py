"""The integrator gateway: adds up a train's echoes and gives every label a confidence ratio.

The caller keeps the running total of `evidence` for each train, so the gateway itself has no state.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from rt_sonar.model.mlp import Mlp, sigmoid

Integrator = Literal["average", "accumulator", "plain"]
TINY = 1e-30
DECIMALS = 6  # Rounded ratios are the same however the echoes were batched.
AT_ONCE = 128  # rows; the hidden states of more fall out of the processor's cache


@dataclass(frozen=True)
class Gateway:
    """A network behind one of three integrators.

    - `average`: the running mean of level-free responses, under softmax outputs.
    - `accumulator`: the 1993 paper's running sum, under sigmoid outputs.
    - `plain`: the running mean of responses as they are, under the 1988 paper's sigmoid outputs.

    The networks' logits are averaged, and divided by `temperature`, which calibration sets.
    """

    integrator: Integrator
    network: Mlp
    temperature: float = 1.0

    def only(self, networks: slice) -> Self:
        """The gateway with some of its networks."""
        return replace(self, network=self.network.only(networks))

    def evidence(self, responses: np.ndarray) -> np.ndarray:
        """What each echo adds to its train's total: echoes × features, float64."""
        evidence = responses.astype(np.float64)
        if self.integrator != "plain":
            np.maximum(evidence, 0, out=evidence)
            evidence /= evidence.mean(axis=1, keepdims=True) + 1e-300
        return evidence - 1 if self.integrator == "accumulator" else evidence

    def inputs(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The network's view of trains whose first `counts` echoes add up to `totals`."""
        if self.integrator == "accumulator":
            return totals
        means: np.ndarray = totals / counts[:, None]
        if self.integrator == "plain":
            return means
        # Rounding can leave a mean just below 0.
        return np.hstack([np.sqrt(np.abs(means, out=means), out=means), counts[:, None] ** -0.5])

    def logits(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The outputs before the temperature and the squashing, as rows × labels."""
        logits = np.empty((len(totals), self.network.biases[-1].shape[-1]))
        for start in range(0, len(totals), AT_ONCE):
            rows = slice(start, start + AT_ONCE)
            logits[rows] = self.network.forward(self.inputs(totals[rows], counts[rows]))[-1].mean(axis=0)
        return logits

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        """Squashes logits, whose last axis is the labels."""
        # Sums over a few labels are quick in Fortran's order.
        logits = np.divide(logits, self.temperature, order="F")
        if self.integrator != "average":
            return sigmoid(logits)
        outputs: np.ndarray = np.exp(logits - logits.max(axis=-1, keepdims=True))
        outputs /= outputs.sum(axis=-1, keepdims=True)
        return outputs

    def ratios_of(self, logits: np.ndarray) -> np.ndarray:
        """The confidence ratios: each output over the sum of the outputs."""
        outputs = self.outputs(logits) + TINY
        ratios: np.ndarray = outputs / outputs.sum(axis=-1, keepdims=True)
        return ratios.round(DECIMALS)
