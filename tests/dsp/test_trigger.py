import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sounds import hiss

from rt_sonar.dsp.trigger import POINTS, SPAN, Trigger


@given(st.floats(0.02, 0.2), st.floats(0.03, 0.25), st.integers(1, 8), st.integers(0, 3000))
def test_the_matrix_products_are_the_plain_filter(low, width, step, length):
    trigger, samples = Trigger.for_band(low, low + width, step, 7), hiss(0.01, channels=2)[:length]
    energies = trigger.energies(samples)
    outputs = [
        samples[start : start + len(trigger.taps)].T @ trigger.taps
        for start in range(0, energies.shape[1] * trigger.frame, step)
    ]
    expected = (np.abs(np.reshape(outputs, (-1, POINTS, 2))) ** 2).sum(axis=1).T
    assert energies == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("band", [(0.1, 0.3), (0.22, 0.3)])
def test_white_noise_crosses_the_threshold_as_often_as_predicted(band):
    trigger = Trigger.for_band(*band, 4, 7)
    levels = np.convolve(trigger.energies(hiss(20))[0], np.ones(SPAN), "valid")
    over = levels > np.median(levels) * 10 ** (trigger.threshold_db(1e-3) / 10)
    assert over.mean() == pytest.approx(1e-3, rel=0.3)
