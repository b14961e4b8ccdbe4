import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sounds import RATE_HZ, add_clicks, gabor, heard, hiss, of

from rt_sonar import Echo
from rt_sonar.dsp.measures import measure
from rt_sonar.dsp.rumble import without_rumble

T_S = (np.arange(256) - 48) / RATE_HZ
BAND_HZ = (40e3, 170e3)


@given(st.floats(80e3, 140e3), st.floats(30e-6, 80e-6))
def test_a_gabor_pulse_measures_as_theory_says(centre_hz, width_s):
    window = 0.1 * gabor(T_S, centre_hz, width_s)[None].astype(np.float32)
    measures = {name: column[0] for name, column in measure(window, RATE_HZ, BAND_HZ).items()}
    del measures["shape"]
    half_width = {db: np.sqrt(db / 20 * np.log(10)) for db in (3, 10)}
    assert 4 < measures.pop("peak_to_peak_dbfs") - measures["peak_dbfs"] < 6.03
    assert measures == pytest.approx(
        {
            "peak_hz": centre_hz,
            "centroid_hz": centre_hz,
            "bandwidth_3db_hz": 2 * half_width[3] / width_s,
            "bandwidth_10db_hz": 2 * half_width[10] / width_s,
            "duration_s": 2 * half_width[10] * width_s / np.pi,
            "peak_dbfs": -20,
        },
        rel=0.03,
    )


def test_noise_does_not_drag_the_measures_of_a_modest_echo():
    echoes = of(
        Echo, heard(add_clicks(hiss(1), range(9000, 490_000, 9000), 22, centre_hz=70e3, width_s=60e-6))
    )
    assert np.median([echo.centroid_hz for echo in echoes]) == pytest.approx(70e3, rel=0.04)
    assert np.median([echo.duration_s for echo in echoes]) == pytest.approx(41e-6, rel=0.1)


@given(arrays(np.float32, (3, 256), elements=st.floats(-(2.0**40), 2.0**40, width=32)))
def test_any_window_gives_numbers(windows):
    assert all(np.isfinite(column).all() for column in measure(windows, RATE_HZ, BAND_HZ).values())


def test_level_interval_and_clipping():
    samples = add_clicks(np.zeros((50_000, 1)), [10_000], 20 * np.log10(3276.8 / 24))
    quiet, loud = of(Echo, heard(add_clicks(samples, [25_000], 70), sensitivity=-180, gain=20, adc_vpp=10))
    assert quiet.peak_db_re_1upa == pytest.approx(153.98, abs=0.02)
    assert (quiet.clipped, quiet.interval_s, loud.clipped, loud.interval_s) == (False, None, True, 0.03)


def test_rumble_is_removed_once_and_for_all():
    click = gabor(T_S)[None]
    cleaned = without_rumble(click + 100 + 30 * np.sin(2 * np.pi * 2000 * T_S), RATE_HZ, 50e3)
    assert cleaned == pytest.approx(click, abs=0.01)
    assert without_rumble(cleaned, RATE_HZ, 50e3) == pytest.approx(cleaned, abs=1e-6)
