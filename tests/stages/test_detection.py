import numpy as np
import pytest
from scipy import signal
from sounds import HISS, RATE_HZ, add_clicks, heard, hiss, of

from rt_sonar import Echo
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.sim.bottles import LIQUIDS, echo_train

AT = 5000 + 7001 * np.arange(120)


def places(samples, **settings):
    return np.sort([echo.sample for echo in of(Echo, heard(samples, **settings))])


def filtered(seconds, order, corner_hz, kind="lowpass"):
    noise = signal.sosfilt(
        signal.butter(order, corner_hz, kind, fs=RATE_HZ, output="sos"), hiss(seconds, 9), axis=0
    )
    return noise / noise.std() * HISS


def sea(seconds):
    hum = 1500 * np.sin(2 * np.pi * 50 / RATE_HZ * np.arange(round(seconds * RATE_HZ)))
    return 32 * filtered(seconds, 2, 2000) + hum[:, None] + 3000


def bottle_echoes(snr_db):
    rng, samples = np.random.default_rng(3), hiss(1.7)
    windows = np.vstack([echo_train(rng, liquid, 10) for liquid in LIQUIDS * 4])
    samples[AT[:, None] - ONSET + np.arange(256), 0] += windows * HISS * 10 ** (snr_db / 20)
    return samples


def test_nine_in_ten_faint_echoes_are_found():
    found = places(bottle_echoes(12), model="bottles")
    assert 0.9 * len(AT) <= len(found) <= len(AT)
    assert np.abs(found[:, None] - AT).min(axis=1).max() < 128


@pytest.mark.parametrize("snr_db", [26, 55])
def test_an_echo_of_several_highlights_is_one_echo_placed_on_the_first(snr_db):
    assert places(bottle_echoes(snr_db), model="bottles") == pytest.approx(AT, abs=4)


def test_a_louder_back_wall_does_not_take_the_place():
    samples = add_clicks(add_clicks(hiss(0.1), [20_000], 30), [20_060], 36)
    assert places(samples) == pytest.approx([20_000], abs=1)


def stepped(decibels):
    return 10 * hiss(3) * np.repeat([10 ** (-decibels / 20), 1] * 3, RATE_HZ // 2)[:, None]


@pytest.mark.parametrize(
    "scene",
    [
        pytest.param(lambda: hiss(10), id="hiss"),
        pytest.param(lambda: hiss(4) + sea(4), id="sea"),
        pytest.param(lambda: hiss(4) + 8 * filtered(4, 1, 5000), id="sloping noise"),
        pytest.param(lambda: np.zeros((RATE_HZ, 1)), id="silence"),
        pytest.param(lambda: np.full((RATE_HZ, 1), 9000.0), id="offset"),
        pytest.param(lambda: hiss(2) / HISS / 8, id="the last bit flickering"),
        pytest.param(
            lambda: np.r_[np.zeros((RATE_HZ, 1)), hiss(1) + sea(1), np.zeros((9999, 1))],
            id="sea after silence",
        ),
        pytest.param(lambda: stepped(3), id="3 dB steps"),
        pytest.param(lambda: stepped(20), id="20 dB steps"),
        pytest.param(lambda: stepped(200), id="steps from silence"),
    ],
)
def test_no_echo_is_found_where_there_is_none(scene):
    assert heard(scene()) == []


@pytest.mark.parametrize("at", [40, 300, 4000, 49_500, 49_930])
def test_an_echo_near_either_end_is_found(at):
    assert places(add_clicks(hiss(0.1) + sea(0.1), [at], 30)) == pytest.approx([at], abs=1)


def test_an_echo_is_found_in_a_tiny_file_and_in_digital_silence():
    assert places(add_clicks(hiss(0.002), [500], 30)) == pytest.approx([500], abs=1)
    assert places(add_clicks(np.zeros((50_000, 1)), [20_000], 30)) == pytest.approx([20_000], abs=1)


def test_a_buzz_does_not_hide_itself():
    at = 1000 * np.arange(1, 1000)
    assert places(add_clicks(hiss(2), at, 20)) == pytest.approx(at, abs=2)


def test_band_and_threshold_choose_what_is_heard():
    samples = add_clicks(hiss(0.2), [20_000], 25, centre_hz=60e3, width_s=80e-6)
    add_clicks(samples, [60_000], 40, centre_hz=150e3, width_s=80e-6)
    assert places(samples) == pytest.approx([20_000, 60_000], abs=4)
    assert places(samples, band=(40e3, 80e3)) == pytest.approx([20_000], abs=4)
    assert places(samples, threshold=22) == pytest.approx([60_000], abs=4)


def test_offset_hum_and_rumble_do_not_reach_the_response():
    def responses(samples):
        echoes = of(Echo, heard(samples, model="bottles", with_windows=True))
        return np.array([np.frombuffer(echo.response, "<f4") for echo in echoes])

    calm = add_clicks(hiss(0.2), [30_000, 60_000], 40)
    clean, rough = responses(calm), responses(calm + sea(0.2))
    assert clean.shape[0] == 2
    assert np.abs(rough - clean).max() < 0.03 * clean.max()


@pytest.mark.parametrize("rate_hz", [384_000, 576_000, 1_000_000])
def test_another_rate_gives_the_models_window_and_its_own_samples(rate_hz):
    def echo(rate_hz):
        silence = np.full((rate_hz // 10, 1), 500.0)
        samples = add_clicks(silence, [rate_hz // 20], 55, rate_hz=rate_hz, width_s=50e-6)
        (found,) = of(Echo, heard(samples, rate_hz=rate_hz, model="bottles", with_windows=True))
        return found.sample, np.abs(np.fft.rfft(np.frombuffer(found.window, "<f4")))

    (sample, spectrum), (_, expected) = echo(rate_hz), echo(RATE_HZ)
    assert sample == pytest.approx(rate_hz / 20, abs=1)
    assert spectrum == pytest.approx(expected, abs=0.01 * float(expected.max()))
