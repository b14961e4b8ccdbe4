"""The one multilayer perceptron. Networks stand side by side on a leading axis and run as one array job."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np

Activation = Literal["sigmoid", "relu"]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    squashed: np.ndarray = 0.5 + 0.5 * np.tanh(0.5 * logits)  # unlike exp, tanh cannot overflow
    return squashed


@dataclass(frozen=True)
class Mlp:
    """Each layer's weights are networks × inputs × units, and its biases networks × 1 × units."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activation: Activation

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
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
            if weights is not self.weights[-1]:
                summed = (
                    sigmoid(summed) if self.activation == "sigmoid" else np.maximum(summed, 0, out=summed)
                )
            states.append(summed)
        return states

    def gradients(self, states: list[np.ndarray], error: np.ndarray) -> list[np.ndarray]:
        """Back-propagates `error`, the loss's gradient by the logits, to each parameter."""
        by_weights, by_biases = [], []
        for layer in reversed(range(len(self.weights))):
            below = states[layer]
            by_weights.append(below.mT @ error)
            by_biases.append(error.sum(axis=-2, keepdims=True))
            if layer:
                error = error @ self.weights[layer].mT
                error *= below * (1 - below) if self.activation == "sigmoid" else below > 0
        return by_weights[::-1] + by_biases[::-1]
