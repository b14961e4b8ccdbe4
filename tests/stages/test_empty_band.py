import numpy as np
import pytest
import soxr
from sounds import RATE_HZ, add_clicks, heard, hiss


def upsampled(old_hz, how):
    sound = 10 * hiss(0.1, rate_hz=old_hz)[:, 0]
    places = np.arange(RATE_HZ // 11) * old_hz / RATE_HZ
    if how == "linear":
        return np.interp(places, np.arange(len(sound)), sound)
    return soxr.resample(sound, old_hz, RATE_HZ)


@pytest.mark.parametrize("how", ["filtered", "linear"])
@pytest.mark.parametrize("old_hz", [44_100, 48_000, 96_000])
def test_upsampled_sound_is_told_in_blocks_of_any_size(caplog, old_hz, how):
    heard(upsampled(old_hz, how)[:, None], cuts=range(0, 50_000, 1500) if how == "linear" else ())
    assert caplog.text.count(f"upsampled from {old_hz / 1000:g} kHz") == 1


def test_a_sea_that_is_far_louder_at_low_frequencies_is_not(caplog):
    sea = np.cumsum(hiss(0.1), axis=0) / 3 + hiss(0.1, seed=1) / 10
    heard(add_clicks(sea, range(1000, 50_000, 2000), 40))
    assert "upsampled" not in caplog.text
