import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import ClickWindow

RATE_HZ = 500_000
FINE = Cochlea.fine(ClickWindow(rate_hz=RATE_HZ), 40e3, 165e3, (24, 136))


def test_the_1993_bank_follows_the_papers_equations():
    cochlea = Cochlea.of_1993()
    centres_khz = 160 * np.exp(-0.1392 * np.arange(30, 0, -1))
    sigmas_khz = 40 * 0.00201 * centres_khz**1.093 * 1.953125
    offsets_khz = 1.953125 * np.arange(85)[:, None] - centres_khz
    expected = (2 * sigmas_khz) ** 0.139 * np.exp(-(offsets_khz**2) / (2 * sigmas_khz**2))
    assert cochlea.bank == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "cochlea",
    [
        FINE,
        Cochlea.of_1993(),
        Cochlea(rate_hz=RATE_HZ, count=9, low_hz=5e4, high_hz=9e4, sigma_hz=3e3, even=True),
    ],
)
def test_a_response_is_the_power_spectrum_through_the_bank(cochlea):
    windows = np.random.default_rng(0).standard_normal((5, 256), np.float32)
    powers = abs(np.fft.rfft(windows * cochlea.taper)[:, : cochlea.bins]) ** 2
    assert cochlea.respond(windows) == pytest.approx(powers @ cochlea.bank, rel=1e-5)


@given(st.floats(42e3, 163e3), st.floats(0, 6.3))
def test_a_tone_excites_the_filter_at_its_frequency(tone_hz, phase):
    response = FINE.respond(np.cos(2 * np.pi * tone_hz / RATE_HZ * np.arange(256) + phase)[None])
    assert FINE.centres_hz[response.argmax()] == pytest.approx(tone_hz, abs=2500)


def test_nothing_outside_the_gate_is_heard():
    windows = np.random.default_rng(1).standard_normal((3, 256))
    windows[:, 24:136] = 0
    assert not FINE.respond(windows).any()


def test_the_loudest_windows_and_none_at_all():
    assert np.isfinite(FINE.respond(np.float32(1e30) * np.eye(256, dtype=np.float32))).all()
    assert FINE.respond(np.empty((0, 256), np.float32)).shape == (0, FINE.count)
