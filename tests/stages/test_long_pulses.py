"""Echoes that last for milliseconds are heard alike in records and in a stream."""

import numpy as np
import pytest
import soundfile
from commands import run
from hypothesis import given, settings
from hypothesis import strategies as st

import rt_sonar
from rt_sonar.events.internal import Block, Echoes, Source
from rt_sonar.events.messages import Closed
from rt_sonar.settings import Analysis
from rt_sonar.sim.air import NOISE, example_pings
from rt_sonar.stages.segmenter.segmenter import Segmenter

AIR = example_pings(9, seed=1)
PASSIVE = {"model": "none", "pulse_length": 0.005, "band": (32_000, 48_000)}
ACTIVE = PASSIVE | {"range": (0.4, 2), "sound_speed": 343}


def echoes(source, *rate_hz, **options):
    heard = [
        each for each in rt_sonar.classify(source, *rate_hz, **options) if isinstance(each, rt_sonar.Echo)
    ]
    return sorted(heard, key=lambda echo: echo.time_s or 0)


def in_quiet(records, pause_s=0.0):
    """The records one after another, with noise before and after."""
    rng, pause = np.random.default_rng(0), round(pause_s * AIR.rate_hz)
    spaced = np.c_[records, rng.normal(0, NOISE, (len(records), pause))]
    return np.r_[rng.normal(0, NOISE, 30_000), spaced.ravel(), rng.normal(0, NOISE, 5000)].astype("f4")


def test_records_and_a_stream_give_each_ping_the_same_echo(tmp_path):
    np.savez(tmp_path / "pings.npz", pings=AIR.pings, sample_rate_hz=AIR.rate_hz)
    recorded, streamed = (
        echoes(tmp_path / "pings.npz", **ACTIVE),
        echoes(in_quiet(AIR.pings), AIR.rate_hz, **ACTIVE),
    )
    assert [echo.train for echo in recorded] == list(range(27))
    for heard in (recorded, streamed):
        assert [echo.range_m for echo in heard] == pytest.approx(AIR.ranges_m, abs=0.06)
    for one, other in zip(recorded, streamed, strict=True):
        one, other = (np.frombuffer(echo.window, "<f4") for echo in (one, other))
        assert np.correlate(one, other[2:-2]).max() > 0.95 * one @ one


def test_the_pings_of_one_placement_form_a_train():
    sound = in_quiet(AIR.pings.reshape(9, -1), pause_s=0.7)
    assert [echo.train for echo in echoes(sound, AIR.rate_hz, **ACTIVE)] == AIR.placements.tolist()


def test_a_range_that_reaches_past_the_next_ping_or_into_the_outgoing_pulse_finds_the_same_echoes():
    heard = echoes(in_quiet(AIR.pings), AIR.rate_hz, **ACTIVE | {"range": (0, 10)})
    assert [echo.range_m for echo in heard] == pytest.approx(AIR.ranges_m, abs=0.06)


def test_pings_can_be_heard_on_a_channel_of_their_own():
    outgoing = np.arange(AIR.pings.shape[1]) < 500
    hiss = np.random.default_rng(1).normal(0, NOISE, AIR.pings.shape)
    sound = np.c_[
        in_quiet(np.where(outgoing, AIR.pings, hiss)), in_quiet(np.where(outgoing, hiss, AIR.pings))
    ]
    heard = echoes(sound, AIR.rate_hz, **ACTIVE, click_channel=1)
    assert [echo.range_m for echo in heard] == pytest.approx(AIR.ranges_m, abs=0.06)
    assert {echo.channel for echo in heard} == {2}


def test_passive_listening_gives_one_echo_for_all_its_highlights_and_none_for_spikes():
    sound = in_quiet(AIR.pings[:, 500:], pause_s=0.02)
    sound[[10_000, 20_000]] += 0.5
    starts_s = (30_000 - 500 + np.arange(27) * 8250) / AIR.rate_hz + 2 * AIR.ranges_m / 343
    assert [echo.time_s for echo in echoes(sound, AIR.rate_hz, **PASSIVE)] == pytest.approx(
        starts_s, abs=4e-4
    )


@pytest.mark.parametrize("length_s", [0.001, 0.005, 0.02])
def test_tone_bursts_of_the_stated_length_are_heard_in_the_usual_band(length_s):
    sound, samples = np.random.default_rng(2).normal(0, 1e-3, 500_000), round(length_s * 500_000)
    starts = 60_000 + 47_111 * np.arange(8)
    for start in starts:
        sound[start : start + samples] += 0.03 * np.sin(2 * np.pi * 0.12 * np.arange(samples))
    heard = echoes(sound, 500_000, model="none", pulse_length=length_s)
    assert [echo.sample for echo in heard] == pytest.approx(starts, abs=10)
    assert [echo.duration_s for echo in heard] == pytest.approx([length_s] * 8, rel=0.05)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(300, 20_000), st.sampled_from([PASSIVE, ACTIVE]))
def test_long_echoes_do_not_depend_on_the_block_size(frames, options):
    sound, source = in_quiet(AIR.pings[:9])[:, None], Source("x", AIR.rate_hz)

    def heard(size):
        segmenter = Segmenter(Analysis(**options), None)
        blocks = [Block(source, at, None, sound[at : at + size]) for at in range(0, len(sound), size)]
        items = [item for block in [*blocks, Closed("x")] for item in segmenter.push(block)]
        batches = [item for item in items if isinstance(item, Echoes) and len(item.train)]
        return np.concatenate([np.c_[batch.time_s, batch.windows] for batch in batches])

    np.testing.assert_allclose(heard(frames), heard(len(sound)), atol=1e-7)


def test_pings_without_an_echo_are_counted_in_one_warning(tmp_path, caplog):
    pings = AIR.pings.copy()
    pings[[2, 6, 7, 8], 500:] = np.random.default_rng(3).normal(0, NOISE, (4, pings.shape[1] - 500))
    np.savez(tmp_path / "pings.npz", pings=pings, train=AIR.placements, sample_rate_hz=AIR.rate_hz)
    stream = rt_sonar.classify(tmp_path / "pings.npz", **ACTIVE)
    trains = {each.train: each.echoes for each in stream if isinstance(each, rt_sonar.Train)}
    assert trains == {0: 2, 1: 3} | dict.fromkeys(range(3, 9), 3)
    (warning,) = caplog.messages
    assert "4 of 27 pings gave no echo, the first in row 2" in warning


def test_a_click_model_finds_its_echoes_in_records(tmp_path):
    run("simulate", "-o", tmp_path / "scene.wav", "--seed", 3)
    sound, rate_hz = soundfile.read(tmp_path / "scene.wav", dtype="float32")
    streamed = [echo for echo in echoes(sound, rate_hz) if echo.train is not None]
    pings = [sound[echo.sample - 300 - 7 * row % 900 :][:2000] for row, echo in enumerate(streamed)]
    np.savez(
        tmp_path / "pings.npz", pings=pings, train=[echo.train for echo in streamed], sample_rate_hz=rate_hz
    )
    guesses = [
        [each.best_guess for each in rt_sonar.classify(*source) if isinstance(each, rt_sonar.Decision)]
        for source in ([sound, rate_hz], [tmp_path / "pings.npz"])
    ]
    assert guesses[0] == guesses[1] != []


def test_a_short_burst_of_clear_echoes_is_one_train_however_much_they_differ():
    heard = echoes(in_quiet(AIR.pings[[6, 15, 24]]), AIR.rate_hz, **ACTIVE)
    assert [echo.train for echo in heard] == [0, 0, 0]
