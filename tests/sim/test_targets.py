import numpy as np
import pytest
from scipy.signal import correlate, hilbert

from rt_sonar.model.chirp import Chirp
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.sim import bottles, pings

CHIRPS = [Chirp(500_000, 30e3, 90e3, 0.004), Chirp(8000, 1100, 500, 0.25), Chirp(48_000, 5e3, 15e3, 0.005)]


@pytest.mark.parametrize("liquid", bottles.CONTENTS)
def test_an_echo_peaks_at_one_and_nothing_comes_before_its_front_wall(liquid):
    echoes = bottles.echo_train(np.random.default_rng(1), liquid, 20)
    assert (echoes.shape, echoes.dtype) == ((20, WINDOW), np.float32)
    assert np.abs(echoes).max(axis=1) == pytest.approx(1)
    assert np.abs(hilbert(echoes))[:, : ONSET + 15].argmax(axis=1) == pytest.approx(ONSET, abs=2)
    assert np.abs(echoes[:, : ONSET - 28]).max() < 1e-3


@pytest.mark.parametrize("liquid", bottles.LIQUIDS)
def test_the_back_wall_is_late_by_two_crossings_of_the_liquid(liquid):
    bottle = bottles.draw_bottle(np.random.default_rng(2), liquid)
    echoes = bottles.echo_train(np.random.default_rng(2), liquid, 40)
    back_wall = 20 + np.abs(hilbert(echoes)).mean(axis=0)[ONSET + 20 :].argmax()
    assert back_wall == pytest.approx(4 * bottle.radius_m / bottle.inside.speed * bottles.RATE_HZ, abs=2)


@pytest.mark.parametrize("chirp", CHIRPS)
@pytest.mark.parametrize("target", pings.TARGETS)
def test_a_return_starts_with_a_unit_sweep_and_is_over_a_third_of_a_sweep_later(target, chirp):
    rng, replica = np.random.default_rng(3), chirp.replica(chirp.rate_hz)
    cell = chirp.rate_hz / abs(chirp.stop_hz - chirp.start_hz)
    for _ in range(5):
        (window,) = pings.returns(rng, target, chirp, 1)
        compressed = np.abs(correlate(window, replica))[len(replica) - 1 :] / (len(replica) / 2)
        assert len(window) == chirp.length
        assert compressed.max() == pytest.approx(1, abs=0.03)
        assert compressed.argmax() == pytest.approx(chirp.onset, abs=cell)
        assert compressed[chirp.onset + len(replica) // 3 :].max() < 0.1


def test_cylinders_and_rocks_differ_in_their_spectral_envelopes():
    rng, chirp = np.random.default_rng(4), CHIRPS[1]
    frequency_hz = np.fft.rfftfreq(chirp.length, 1 / chirp.rate_hz)

    def envelope(target):
        power = np.abs(np.fft.rfft(next(pings.returns(rng, target, chirp, 1)))) ** 2
        bands = np.histogram(frequency_hz, 60, chirp.band_hz, weights=power)[0]
        return np.sqrt(bands / bands.sum())

    envelopes = np.array([[envelope(target) for target in pings.TARGETS] for _ in range(80)])
    centroids, held_out = envelopes[:40].mean(axis=0), envelopes[40:]
    nearest = np.linalg.norm(held_out[:, :, None] - centroids, axis=-1).argmin(axis=-1)
    assert (nearest == [0, 1]).mean() > 0.85
