"""An array gives one echo a pulse, with its direction."""

import numpy as np
import pytest
from arrays import (
    IRREGULAR,
    PAIR,
    TETRAHEDRON,
    TRIANGLE,
    add_click,
    echoes_of,
    errors_deg,
    porpoises_on,
    scaled,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from recorders import clicks_of, pgdf
from sounds import HISS, RATE_HZ, hiss, of, pcm

import rt_sonar
from rt_sonar.bearings import continuity
from rt_sonar.bearings.geometry import unit_vectors
from rt_sonar.events.messages import Echo

SIXTEEN = tuple(map(tuple, np.random.default_rng(0).uniform(-0.3, 0.3, (16, 3)).tolist()))
TEN_METRES = scaled(PAIR, 40)


def click_from(places, source_m, **click):
    return add_click(hiss(0.04, channels=len(places)), places, source_m, 10_000, **click)


@pytest.mark.parametrize(
    ("places", "source_m", "bearing_deg", "elevation_deg"),
    [
        (TETRAHEDRON, (0, 900, 0), 0, 0),
        (TETRAHEDRON, (900, 0, 900), 90, 45),
        (TETRAHEDRON, (-600, -600, -490), 225, -30),
        (SIXTEEN, (-900, 0, -900), 270, -45),
        (PAIR, (0, 900, 900), 45, None),
        (PAIR[::-1], (0, 900, 900), 135, None),
        (((0, 0, -2), (0, 0, -2.1), (0, 0, -3)), (866, 0, 500), 60, None),
        (TEN_METRES, (8660, -5005, 0), 120, None),
        (TRIANGLE, (900, 0, -900), 90, 45),  # A level plane gives the upper side,
        (
            ((0, 0, 0), (0.2, 0, 0), (0, 0, 0.2)),
            (600, -600, -490),
            45,
            -30,
        ),  # and an upright one the side ahead.
    ],
)
def test_the_conventions(places, source_m, bearing_deg, elevation_deg):
    (echo,) = echoes_of(pcm(click_from(places, source_m)), places)
    assert (echo.channel, echo.sample) == (1, pytest.approx(10_000, abs=3))
    assert 0 <= echo.bearing_deg < 360
    assert (echo.bearing_deg - bearing_deg + 180) % 360 == pytest.approx(180, abs=0.5)
    assert echo.elevation_deg == pytest.approx(elevation_deg, abs=0.5)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    places=st.sampled_from([IRREGULAR, TETRAHEDRON, (*TRIANGLE, (0.1, 0.05, 0.03))]),
    bearing_deg=st.integers(0, 359),
    elevation_deg=st.integers(-90, 90),
)
def test_a_volume_tells_every_direction(places, bearing_deg, elevation_deg):
    toward = unit_vectors(bearing_deg, elevation_deg)
    (echo,) = echoes_of(pcm(click_from(places, 1000 * toward, snr_db=40)), places)
    assert unit_vectors(echo.bearing_deg, echo.elevation_deg) @ toward > np.cos(np.radians(0.3))


def test_a_wide_array_allows_for_a_curved_wave_and_an_inexact_speed():
    places = np.array(scaled(IRREGULAR, 12))
    samples = pcm(click_from(places, np.array([100, 0, 0]) + places.mean(axis=0)))
    (echo,) = echoes_of(samples, places.tolist(), sound_speed=1480)
    assert (echo.bearing_deg, echo.elevation_deg) == pytest.approx((90, 0), abs=1.5)


@pytest.mark.parametrize(
    "places", [PAIR, TETRAHEDRON, scaled(TETRAHEDRON, 150)], ids=["pair", "small", "wide"]
)
def test_narrow_band_clicks_among_snaps(places):
    scene, samples = porpoises_on(places)
    errors = errors_deg(scene, echoes_of(samples, places))
    assert 0.9 <= len(errors) / sum(len(train.samples) for train in scene.trains) <= 1.02
    assert np.nanmedian(errors) < 0.1
    assert np.mean(errors < 1) >= 0.9


@pytest.mark.parametrize(
    "places", [scaled(PAIR, 12), TEN_METRES, scaled(TETRAHEDRON, 150)], ids=["3 m", "10 m", "volume"]
)
def test_a_buzz_that_is_quicker_than_the_crossing_of_the_array(places, caplog):
    scene, samples = porpoises_on(places, seed=2, trains=1, snaps_per_s=0, buzzing=1)
    errors = errors_deg(scene, echoes_of(samples, places))
    assert len(errors) == pytest.approx(len(scene.trains[0].samples), rel=0.02)
    assert np.nanmax(errors) < 1
    assert np.isfinite(errors).mean() > 0.8
    assert not caplog.messages


@pytest.mark.parametrize("cuts", [(), range(0, 150_000, 1500)], ids=["whole", "live"])
@pytest.mark.parametrize("lead_in", [0, 4])
def test_identical_clicks_in_a_buzz_have_a_direction_only_if_slower_ones_led_into_it(lead_in, cuts):
    at = np.r_[10_000 + 15_000 * np.arange(lead_in), 70_000 + 1400 * np.arange(50)]
    samples = hiss(0.3, channels=2)
    for sample in at:
        add_click(samples, TEN_METRES, (8660, -5005, 0), sample, width_s=100e-6)
    echoes = echoes_of(pcm(samples), TEN_METRES, cuts)
    bearings = [echo.bearing_deg for echo in echoes if echo.bearing_deg is not None]
    assert bearings == pytest.approx([120] * len(bearings), abs=0.2)
    assert len(bearings) > 2 * lead_in if lead_in else not bearings
    assert [echo.sample for echo in echoes] == pytest.approx(at, abs=10)


@pytest.fixture(scope="module", params=[TETRAHEDRON, TEN_METRES], ids=["small", "wide"])
def crowded(request):
    samples = porpoises_on(request.param, snaps_per_s=200)[1][:100_000]
    return request.param, samples, echoes_of(samples, request.param)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(step=st.integers(700, 30_000))
def test_the_blocks_do_not_matter(crowded, step):
    places, samples, whole = crowded
    assert len(whole) > 20
    for echo, same in zip(echoes_of(samples, places, range(0, len(samples), step)), whole, strict=True):
        assert (echo.sample, echo.snr_db, echo.train) == (same.sample, same.snr_db, same.train)
        assert (echo.bearing_deg, echo.elevation_deg) == pytest.approx(
            (same.bearing_deg, same.elevation_deg), abs=0.02
        )


@pytest.mark.parametrize("at", [230, 19_770])
def test_a_pulse_at_either_end_of_the_sound(at):
    samples = add_click(hiss(0.04, channels=4), TETRAHEDRON, (900, 0, 0), at)
    (echo,) = echoes_of(pcm(samples), TETRAHEDRON)
    assert echo.bearing_deg == pytest.approx(90, abs=0.5)


def noise_in(echo):
    return np.frombuffer(echo.window, "<f4")[100:].std() * 32768 / HISS


def test_the_steered_window_is_clearer_than_one_hydrophones():
    samples = pcm(click_from(TETRAHEDRON, (500, 700, 100)))
    (steered,) = echoes_of(samples, TETRAHEDRON, with_windows=True)
    (single,) = echoes_of(samples, None, channel=(1,), with_windows=True)
    assert noise_in(steered) == pytest.approx(0.5, abs=0.1)
    levels = [np.frombuffer(echo.window, "<f4")[38:58].std() for echo in (steered, single)]
    assert levels[0] == pytest.approx(levels[1], rel=0.1)


def test_noisy_hydrophones_do_not_spoil_the_best():
    samples = click_from(TETRAHEDRON, (500, 700, 100))
    samples[:, :3] += 8 * hiss(0.04, seed=1, channels=3)
    (echo,) = echoes_of(pcm(samples), TETRAHEDRON, with_windows=True)
    assert noise_in(echo) < 1.1
    assert (echo.channel, echo.sample) == (1, pytest.approx(10_000, abs=20))


@pytest.mark.parametrize("click_channel", [None, 1])
def test_an_echo_has_both_range_and_bearing(click_channel):
    samples = hiss(0.1, channels=5)
    for sent in (5000, 25_000):
        add_click(samples[:, 1:], TETRAHEDRON, (0.1, 0, 0), sent, snr_db=55)
        add_click(samples[:, :1], TETRAHEDRON[:1], (0.1, 0, 0), sent, snr_db=55)
        add_click(samples[:, 1:], TETRAHEDRON, (-6, 0, 0), sent + 4000)
    channels = () if click_channel else (2, 3, 4, 5)
    echoes = echoes_of(pcm(samples), TETRAHEDRON, range=(2, 8), click_channel=click_channel, channel=channels)
    assert [(echo.channel, echo.range_m, echo.bearing_deg) for echo in echoes] == [
        (2, pytest.approx(6, abs=0.02), pytest.approx(270, abs=1))
    ] * 2


def test_pamguards_clicks_get_directions(tmp_path):
    """More waveforms than a batch holds, of three channels, so that a click could be cut in two."""
    sound, at = hiss(0.5, channels=3), np.arange(200) * 1200 + 1000
    for sample in at:
        add_click(sound, TRIANGLE, (900, -900, 0), sample)
    (path := tmp_path / "clicks.pgdf").write_bytes(pgdf(clicks_of(pcm(sound), at, lead=150), 0.5))
    messages = rt_sonar.classify(path, model="none", hydrophones=TRIANGLE, click_rate=RATE_HZ)
    echoes = sorted(of(Echo, messages), key=lambda echo: echo.sample)
    assert [(echo.uid, echo.channel) for echo in echoes] == [(uid, 1) for uid in range(1, 201)]
    assert [echo.sample for echo in echoes] == pytest.approx(at, abs=3)
    assert [echo.bearing_deg for echo in echoes] == pytest.approx([135] * 200, abs=0.3)


def test_earlier_clicks_keep_a_faint_one_on_its_cycle(monkeypatch):
    scene, samples = porpoises_on(TETRAHEDRON, trains=4, snaps_per_s=0, snr_db=(20, 24))

    def slips():
        return np.sum(errors_deg(scene, echoes_of(samples, TETRAHEDRON, band=(100e3, 160e3))) > 5)

    supported = slips()
    monkeypatch.setattr(continuity, "MEMORY_S", 0)
    assert supported < 0.6 * slips()
