import numpy as np
import pytest
from sounds import add_clicks, heard, hiss, of

from rt_sonar import Echo

SENT = 10_000 * np.arange(1, 41)
SAMPLES_A_METRE = 2 / 1500 * 500_000


def scene(echo_db=22, channels=1):
    """The target is at 4 m, something weaker at 6 m, and something louder at 12 m."""
    samples, last = hiss(0.85, channels=channels), channels - 1
    add_clicks(samples, SENT, 50)
    add_clicks(samples, SENT + 3 if last else (), 30, last)
    for metres, snr_db in ((4, echo_db), (6, echo_db - 6), (12, 30)):
        add_clicks(samples, SENT + round(metres * SAMPLES_A_METRE), snr_db, last)
    return samples


@pytest.mark.parametrize(("channels", "click_channel"), [(1, None), (2, 1)])
def test_each_click_gets_its_strongest_echo_in_range(channels, click_channel):
    echoes = of(Echo, heard(scene(channels=channels), range=(2, 8), click_channel=click_channel))
    assert [echo.range_m for echo in echoes] == pytest.approx([4] * len(SENT), abs=0.01)
    assert {echo.channel for echo in echoes} == {channels}


def test_a_click_is_no_echo_even_when_the_range_reaches_the_next_one():
    echoes = of(Echo, heard(scene(channels=2), range=(13, 30), click_channel=1))
    assert echoes
    assert all(abs(echo.range_m - 15) > 1 for echo in echoes)


def test_range_goes_by_the_speed_of_sound():
    (echo, *_) = of(Echo, heard(scene(), range=(2, 5), sound_speed=1450))
    assert echo.range_m == pytest.approx(4 * 1450 / 1500, abs=0.01)


def test_a_narrow_range_hears_fainter_echoes():
    samples = scene(echo_db=11.5)
    unaided = [e for e in of(Echo, heard(samples)) if abs(e.sample % 10_000 - 4 * SAMPLES_A_METRE) < 100]
    assert len(of(Echo, heard(samples, range=(3.8, 4.2)))) > max(2 * len(unaided), len(SENT) / 2)


def test_hearing_no_click_is_said(caplog):
    assert heard(add_clicks(hiss(0.1, channels=2), [9000], 30, 1), range=(2, 8), click_channel=1) == []
    assert "0 outgoing clicks" in caplog.text


def ranges(samples, channels, range_m):
    click_channel = 1 if channels == 2 else None
    return [echo.range_m for echo in of(Echo, heard(samples, range=range_m, click_channel=click_channel))]


def pinged(channels, target_m, levels_db=(50,)):
    samples = hiss(1, channels=channels)
    for first, level_db in enumerate(levels_db):
        add_clicks(samples, SENT[first :: len(levels_db)], level_db)
    return add_clicks(samples, SENT + round(target_m * SAMPLES_A_METRE), 20, channels - 1)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("delay", [300, 500, 2000])
def test_a_clicks_bounce_off_the_surface_is_neither_click_nor_echo(channels, delay):
    samples = add_clicks(pinged(channels, 5), SENT + delay, 44)
    assert ranges(samples, channels, (2, 8)) == pytest.approx([5] * len(SENT), abs=0.01)


@pytest.mark.parametrize("channels", [1, 2])
def test_clicks_may_vary_in_level(channels):
    samples = pinged(channels, 5, levels_db=(52, 40))
    assert ranges(samples, channels, (2, 50)) == pytest.approx([5] * len(SENT), abs=0.01)


@pytest.mark.parametrize("channels", [1, 2])
def test_several_clicks_may_be_under_way(channels):
    assert ranges(pinged(channels, 100), channels, (95, 105)) == pytest.approx([100] * len(SENT), abs=0.01)
