import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.model.gateway import Gateway
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.trains import running_totals

INTEGRATORS = ["average", "accumulator", "plain"]


def gateway(integrator, temperature=1.0):
    inputs = 8 + (integrator == "average")
    return Gateway(integrator, Mlp.random(np.random.default_rng(0), 2, (inputs, 5, 3), "relu"), temperature)


def ratios(gateway, responses):
    totals = gateway.evidence(responses).cumsum(axis=0)
    return gateway.ratios_of(gateway.logits(totals, np.arange(len(responses)) + 1))


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize("sizes", [(4, 2), (4, 3, 2), (4, 3, 3, 2)])
def test_gradients_match_finite_differences(activation, sizes):
    rng = np.random.default_rng(1)
    drawn = Mlp.random(rng, 2, sizes, activation)
    network = Mlp(
        *(tuple(p.astype(float) for p in kind) for kind in (drawn.weights, drawn.biases)), activation
    )
    inputs = rng.normal(size=(6, 4))
    states = network.forward(inputs)
    for parameter, gradient in zip(network.parameters, network.gradients(states, states[-1]), strict=True):
        step = 1e-7 * rng.normal(size=parameter.shape)
        parameter += step
        change = (network.forward(inputs)[-1] ** 2 - states[-1] ** 2).sum() / 2
        parameter -= step
        assert change == pytest.approx((gradient * step).sum(), rel=1e-3)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8))
def test_totals_start_afresh_with_each_train(lengths):
    trains = [np.random.default_rng(length).random((length, 3)) for length in lengths]
    first = np.concatenate([np.arange(length) == 0 for length in lengths])
    expected = np.concatenate([train.cumsum(axis=0) for train in trains])
    assert running_totals(np.concatenate(trains), first) == pytest.approx(expected)


@given(st.sampled_from(INTEGRATORS), st.sampled_from([0, 1e-35, 1, -1, 1e35]), st.floats(1e-3, 1e3))
def test_ratios_sum_to_one_whatever_comes(integrator, level, temperature):
    found = ratios(
        gateway(integrator, temperature), np.float32(level * np.random.default_rng(2).random((5, 8)))
    )
    assert (found >= 0).all()
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("integrator", ["average", "accumulator"])
def test_no_echos_level_matters(integrator):
    rng = np.random.default_rng(3)
    responses, levels = rng.random((9, 8)), 10 ** rng.uniform(-30, 30, (9, 1))
    assert ratios(gateway(integrator), responses * levels) == pytest.approx(
        ratios(gateway(integrator), responses)
    )


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_a_rows_logits_do_not_depend_on_its_batch(integrator):
    totals, counts = np.random.default_rng(4).random((300, 8)), np.arange(300) + 1
    alone = [gateway(integrator).logits(totals[[row]], counts[[row]])[0] for row in range(300)]
    assert gateway(integrator).logits(totals, counts) == pytest.approx(np.array(alone), abs=1e-12)
