"""The learning rule of Gorman and Sejnowski (1988)."""

from collections.abc import Callable

import numpy as np

from rt_sonar.model.mlp import Mlp, sigmoid

EPOCHS = 300
LEARNING_RATE = 2.0
MARGIN = 0.2
INITIAL_SPREAD = 0.3


def fit(
    rng: np.random.Generator,
    inputs: np.ndarray,
    targets: np.ndarray,
    hidden: int,
    epochs: int = EPOCHS,
    after_epoch: Callable[[Mlp], None] | None = None,
) -> Mlp:
    """Trains sigmoid networks side by side, each on its own rows and in its own random order.

    `inputs` is networks × rows × bands and `targets` networks × rows × outputs, one-hot. The weights step
    down the squared error after every row, without momentum; an output within the margin of its target
    passes no error back. With no `hidden` units the inputs drive the outputs.
    """
    inputs, targets = inputs.astype(np.float32), targets.astype(np.float32)
    networks, rows, bands = inputs.shape
    sizes = [size for size in (bands, hidden, targets.shape[-1]) if size]
    network = Mlp.random(rng, networks, sizes, "sigmoid", INITIAL_SPREAD)
    each = np.arange(networks)[:, None]
    for _ in range(epochs):
        order = rng.permuted(np.broadcast_to(np.arange(rows)[:, None, None], (rows, networks, 1)), axis=0)
        for row, target in zip(inputs[each, order], targets[each, order], strict=True):
            _learn(network, row, target)
        if after_epoch:
            after_epoch(network)
    return network


def _learn(network: Mlp, row: np.ndarray, target: np.ndarray) -> None:
    states = network.forward(row)
    outputs = sigmoid(states[-1])
    miss = outputs - target
    step = LEARNING_RATE * miss * outputs * (1 - outputs) * (np.abs(miss) > MARGIN)
    # Most rows are soon within the margin, so only the few networks that erred are worked on.
    (erring,) = step.any(axis=(1, 2)).nonzero()
    if erring.size:
        weights, biases = (tuple(p[erring] for p in kind) for kind in (network.weights, network.biases))
        learners = Mlp(weights, biases, network.activation)
        changes = learners.gradients([state[erring] for state in states], step[erring])
        for whole, part, change in zip(network.parameters, learners.parameters, changes, strict=True):
            whole[erring] = part - change
