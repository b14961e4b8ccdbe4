"""The one multilayer perceptron. Networks stand side by side on a leading axis and run as one array job."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np

Activation = Literal["sigmoid", "relu"]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    squashed: np.ndarray = np.tanh(0.5 * logits)  # Unlike exp, tanh cannot overflow.
    squashed *= 0.5
    squashed += 0.5
    return squashed


def _relu(sums: np.ndarray) -> np.ndarray:
    """Clips at 0, in place. numpy compares with an array of zeros much faster than with a scalar."""
    np.maximum(sums, np.zeros(sums.shape[-2:], sums.dtype), out=sums)
    return sums


ACTIVATIONS = {"sigmoid": sigmoid, "relu": _relu}


@dataclass(frozen=True)
class Mlp:
    """Each layer's weights are networks × inputs × units, and its biases networks × 1 × units."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activation: Activation

    @classmethod
    def random(
        cls,
        rng: "np.random.Generator",  # Quoted, so that the signal path need not import numpy.random.
        networks: int,
        sizes: Sequence[int],
        activation: Activation,
        spread: float | None = None,
    ) -> Self:
        """Float32 parameters, uniform in ±`spread`; by default that is 1/√inputs."""

        def uniform(inputs: int, *shape: int) -> np.ndarray:
            return (rng.uniform(-1, 1, (networks, *shape)) * (spread or inputs**-0.5)).astype(np.float32)

        weights = tuple(uniform(inputs, inputs, units) for inputs, units in pairwise(sizes))
        biases = tuple(uniform(inputs, 1, units) for inputs, units in pairwise(sizes))
        return cls(weights, biases, activation)

    @property
    def parameters(self) -> tuple[np.ndarray, ...]:
        return self.weights + self.biases

    def only(self, networks: slice) -> Self:
        weights, biases = (tuple(p[networks] for p in kind) for kind in (self.weights, self.biases))
        return type(self)(weights, biases, self.activation)

    def forward(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs, each hidden layer's states, and last the outputs' logits.

        `inputs` is rows × inputs, shared by all networks, or networks × rows × inputs.
        """
        states = [inputs]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            summed = states[-1] @ weights
            summed += biases
            states.append(summed if weights is self.weights[-1] else ACTIVATIONS[self.activation](summed))
        return states

    def gradients(self, states: list[np.ndarray], error: np.ndarray) -> list[np.ndarray]:
        """Back-propagates `error`, the loss's gradient by the logits, to each parameter."""
        by_weights, by_biases, ones = [], [], np.ones((1, error.shape[-2]), error.dtype)
        for layer in reversed(range(len(self.weights))):
            below = states[layer]
            by_weights.append(below.mT @ error)
            by_biases.append(ones @ error)
            if layer:
                error = error @ self.weights[layer].mT
                error *= below * (1 - below) if self.activation == "sigmoid" else below > 0
        return by_weights[::-1] + by_biases[::-1]
