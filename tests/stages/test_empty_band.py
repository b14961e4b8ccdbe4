import numpy as np
import pytest
import soxr
from sounds import RATE_HZ, add_clicks, heard, hiss, of

from rt_sonar.events.messages import Echo


def upsampled(old_hz, how):
    """Noise with a loud snap every 10 ms, after the first 40."""
    sound = 10 * hiss(0.1, rate_hz=old_hz)[:, 0]
    sound[old_hz // 25 :: old_hz // 100] = 30 * sound.std()
    places = np.arange(RATE_HZ // 11) * old_hz / RATE_HZ
    if how == "linear":
        return np.interp(places, np.arange(len(sound)), sound)
    if how == "held":
        return sound[places.astype(int)]
    return soxr.resample(sound, old_hz, RATE_HZ)


@pytest.mark.parametrize("how", ["filtered", "linear", "held"])
@pytest.mark.parametrize("old_hz", [44_100, 48_000, 96_000])
def test_upsampled_sound_is_told_and_gives_no_echo(caplog, old_hz, how):
    cuts = range(0, 50_000, 1500) if how == "linear" else ()
    stream = heard(upsampled(old_hz, how)[:, None], cuts=cuts, band=(50e3, 150e3))
    assert caplog.text.count(f"upsampled from {old_hz / 1000:g} kHz") == 1
    assert not of(Echo, stream)


def test_sound_that_was_filtered_and_then_interpolated_gives_no_echo(caplog):
    once = soxr.resample(upsampled(48_000, "filtered"), RATE_HZ, 96_000)
    twice = np.interp(np.arange(RATE_HZ // 12) * 96_000 / RATE_HZ, np.arange(len(once)), once)
    assert not of(Echo, heard(twice[:, None], band=(50e3, 150e3)))
    assert "upsampled" in caplog.text


@pytest.mark.parametrize("old_hz", [192_000, 250_000])
def test_clicks_in_the_part_of_the_band_that_is_not_empty_are_heard_over_a_ship(caplog, old_hz):
    sea = hiss(0.2, rate_hz=old_hz) * 5 + 1500 * np.sin(np.arange(old_hz // 5) / 10)[:, None]
    add_clicks(sea, [n * old_hz // 50 for n in range(1, 9)], 38, rate_hz=old_hz, centre_hz=70e3)
    assert len(of(Echo, heard(soxr.resample(sea, old_hz, RATE_HZ), band=(50e3, 150e3)))) == 8
    assert f"upsampled from {old_hz / 1000:g} kHz" in caplog.text


@pytest.mark.parametrize("cuts", [(), range(0, 1_500_000, 7001)])
def test_a_sea_that_only_seemed_upsampled_is_heard_again(caplog, cuts):
    sea = hiss(3) + 1000 * np.sin(np.arange(3 * RATE_HZ) / 40)[:, None]
    sea[: RATE_HZ // 11, 0] += 30 * upsampled(48_000, "filtered")[: RATE_HZ // 11]
    stream = heard(add_clicks(sea, [600_000, 1_400_000], 25), cuts=cuts)
    assert "upsampled" in caplog.text
    assert [round(echo.time_s, 1) for echo in of(Echo, stream)] == [2.8]


def test_a_sea_that_is_far_louder_at_low_frequencies_is_not(caplog):
    sea = np.cumsum(hiss(0.1), axis=0) / 3 + hiss(0.1, seed=1) / 10
    heard(add_clicks(sea, range(1000, 50_000, 2000), 40))
    assert "upsampled" not in caplog.text
