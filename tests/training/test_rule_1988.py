import numpy as np
import pytest

from rt_sonar.model.mlp import sigmoid
from rt_sonar.training.rule_1988 import fit


def outputs(network, inputs):
    return sigmoid(network.forward(inputs)[-1])


@pytest.mark.parametrize("hidden", [0, 3])
def test_a_step_is_twice_the_slope_of_half_the_squared_error(hidden):
    row, target = np.random.default_rng(1).random((1, 1, 4)), np.array([[[1.0, 0.0]]])
    before, after = (fit(np.random.default_rng(0), row, target, hidden, epochs) for epochs in (0, 1))
    assert max(np.abs(values).max() for values in before.parameters) <= 0.3

    def loss_with(values, at, nudge):
        kept = values[at]
        values[at] += nudge
        loss = ((outputs(before, row) - target) ** 2).sum() / 2
        values[at] = kept
        return loss

    for old, new in zip(before.parameters, after.parameters, strict=True):
        for at in np.ndindex(old.shape):
            slope = (loss_with(old, at, 1e-3) - loss_with(old, at, -1e-3)) / 2e-3
            assert old[at] - new[at] == pytest.approx(2 * slope, abs=1e-4)


def test_learning_stops_within_the_margin():
    row, target = np.full((5, 1, 4), 0.1), np.tile([1.0, 0.0], (5, 1, 1))
    misses = []

    def note(network):
        misses.append(np.abs(outputs(network, row) - target))

    fit(np.random.default_rng(0), row, target, 0, 100, note)
    assert len(misses) == 100
    assert (misses[50] == misses[-1]).all()
    assert 0.15 < misses[-1].min() <= misses[-1].max() <= 0.2


def test_each_network_learns_its_own_rows():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    answers = np.array([corners[:, 0] ^ corners[:, 1], corners[:, 0], 1 - corners[:, 0]])
    network = fit(np.random.default_rng(0), np.array([corners] * 3), np.eye(2)[answers], hidden=6)
    assert (outputs(network, corners).argmax(axis=-1) == answers).all()
