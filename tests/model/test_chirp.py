import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.errors import UsageError
from rt_sonar.model.chirp import Chirp

CHIRPS = [Chirp(8000, 500, 1100, 0.25), Chirp(500_000, 90e3, 30e3, 0.004), Chirp(96_000, 5e3, 45e3, 0.1)]
BANDS = (np.arange(60) + 0.5) / 60


def returned(chirp, energy, late=0.0):
    """From a target whose `energy` is a function of the place in the band, `late` sweeps after the onset."""
    sweep, window = chirp.replica(chirp.rate_hz).real, np.zeros(2 * chirp.length)
    window[chirp.onset + round(late * len(sweep)) :][: len(sweep)] = sweep
    places = np.interp(np.fft.rfftfreq(len(window), 1 / chirp.rate_hz), chirp.band_hz, (0, 1))
    return np.fft.irfft(np.fft.rfft(window) * np.sqrt(energy(places)))[None, : chirp.length]


@given(st.sampled_from(CHIRPS), st.floats(0, 1), st.floats(0, 1), st.floats(0, 0.2), st.floats(1e-6, 1e6))
def test_a_return_made_from_a_known_envelope_gives_it_back(chirp, first, second, late, level):
    def energy(places):
        return (
            0.05 + np.exp(-(((places - first) / 0.15) ** 2)) + 0.5 * np.exp(-(((places - second) / 0.1) ** 2))
        )

    expected = energy(BANDS) / energy(BANDS).max()
    assert chirp.respond(level * returned(chirp, energy, late))[0] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("chirp", CHIRPS)
def test_apertures_follow_the_slope(chirp):
    """A burst at the sweep's last frequencies, long before the sweep gets there, is left out."""
    samples = np.arange(chirp.length)
    tone = np.cos(2 * np.pi * (0.15 * chirp.start_hz + 0.85 * chirp.stop_hz) / chirp.rate_hz * samples)
    burst = tone * np.exp(-(((samples / chirp.length - 0.3) / 0.03) ** 2))
    assert chirp.respond(returned(chirp, np.ones_like) + burst)[0] == pytest.approx(1, abs=0.03)


def test_silence_no_returns_and_the_shortest_sweep():
    chirp = Chirp(48_000, 1000, 23_000, 10 / 22_000)
    assert not chirp.respond(np.zeros((1, chirp.length))).any()
    assert chirp.respond(np.zeros((0, chirp.length))).shape == (0, 60)
    assert chirp.respond(returned(chirp, np.ones_like)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("sweep", "named"),
    [
        ((0, 9e4, 0.004), "half the rate"),
        ((3e4, 3e5, 0.004), "half the rate"),
        ((3e4, 9e4, -1), "cannot last"),
        ((3e4, 9e4, 4), "cannot last"),
        ((3e4, 9e4, 0.5), "from 10 to 5000"),
        ((3e4, 3e4, 0.004), "from 10 to 5000"),
    ],
)
def test_absurd_chirps_are_refused(sweep, named):
    with pytest.raises(UsageError, match=named):
        Chirp(500_000, *sweep)
