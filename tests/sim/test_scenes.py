import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import signal

from rt_sonar.events.internal import Block, Echoes, Source
from rt_sonar.events.messages import Closed
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.sim import bottles, scenes
from rt_sonar.sim.scenes import chirp_scene
from rt_sonar.stages.segmenter.segmenter import Segmenter


def recording(scene, **options):
    return np.concatenate(list(scene.blocks(**options))).astype(float)


def without_rumble(samples):
    return signal.sosfiltfilt(signal.butter(4, 2000, "high", fs=bottles.RATE_HZ, output="sos"), samples)


def peaks(samples, at):
    return np.array([np.abs(samples[sample - 30 : sample + 200]).max() for sample in at])


@pytest.fixture(scope="module")
def crowded():
    rhythm = {"echoes": (8, 8), "interval_s": (2e-4, 2e-3), "pause_s": 0.01}
    scene = scenes.bottle_scene(np.random.default_rng(0), 2, **rhythm)
    sounds = {train.seed: list(scene.sounds(train)) for train in scene.trains}
    return replace(scene, sounds=lambda train: iter(sounds[train.seed])), recording(
        scene, frames=scene.frames
    )


@given(frames=st.integers(50, 20_000))
def test_a_scene_is_the_same_at_any_block_size(crowded, frames):
    scene, whole = crowded
    assert len(whole) == scene.frames
    assert np.abs(recording(scene, frames=frames) - whole).max() <= 1


def test_every_three_trains_hold_every_liquid():
    labels = [train.label for train in scenes.bottle_scene(np.random.default_rng(1), 30).trains]
    rounds = list(zip(labels[::3], labels[1::3], labels[2::3], strict=True))
    assert all(set(three) == set(bottles.LIQUIDS) for three in rounds)
    assert len(set(rounds)) > 1


def test_echoes_lie_where_the_truth_says_at_the_level_asked():
    scene = scenes.bottle_scene(np.random.default_rng(2), 3, snr_db=(40, 40))
    samples = without_rumble(recording(scene))
    truth = np.concatenate([train.samples for train in scene.trains])
    hiss = samples[1000:300_000].std()
    assert 20 * np.log10(peaks(samples, truth) / hiss) == pytest.approx(40, abs=0.5)
    starts = signal.find_peaks(np.abs(samples) > 10 * hiss, distance=500)[0]
    assert starts == pytest.approx(truth + 100, abs=120)


def test_outgoing_clicks_lead_by_the_round_trip_and_do_not_clip():
    scene = scenes.bottle_scene(np.random.default_rng(3), 1, snr_db=(50, 50), range_m=7.5)
    samples, echoes = recording(scene), scene.trains[0].samples
    assert np.abs(samples).max() < 32_767
    samples = without_rumble(samples)
    assert 20 * np.log10(peaks(samples, echoes - 5000) / peaks(samples, echoes)) == pytest.approx(30, abs=0.3)


def test_a_far_target_still_gives_one_train():
    for train in scenes.bottle_scene(np.random.default_rng(4), 6, range_m=300).trains:
        assert np.diff(train.samples).max() < 0.5 * bottles.RATE_HZ
        assert np.ptp(train.samples) < 5 * bottles.RATE_HZ


def test_a_chirps_level_is_its_specular_power_over_the_noise_in_its_band():
    chirp = Chirp(500_000, 30e3, 90e3, 0.004)
    scene = scenes.chirp_scene(np.random.default_rng(5), 2, chirp, snr_db=(10, 10))
    samples, replica = recording(scene), chirp.replica(chirp.rate_hz)
    frequency_hz, density = signal.welch(samples[:300_000], chirp.rate_hz)
    noise = density[(frequency_hz > 30e3) & (frequency_hz < 90e3)].mean() * 60e3
    amplitude = np.abs(signal.correlate(samples, replica, "valid")) / (len(replica) / 2)
    assert {train.label for train in scene.trains} == {"cylinder", "rock"}
    for train in scene.trains:
        specular = peaks(amplitude, train.samples).mean() ** 2 / 2
        assert 10 * np.log10(specular / noise) == pytest.approx(10, abs=0.3)


@given(st.floats(0.02, 1))
def test_pings_are_over_two_sweeps_apart_and_within_the_train_gap_if_they_can_be(duration_s):
    least_s, most_s = scenes.ping_interval_s(Chirp(8000, 500, 1100, duration_s))
    assert 2 * duration_s < least_s <= most_s
    assert most_s < 0.5 or duration_s > 0.24


def test_a_recording_is_never_held_whole():
    scene = scenes.bottle_scene(np.random.default_rng(6), 15)
    tracemalloc.start()
    frames = sum(map(len, scene.blocks()))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8e6 < frames


@pytest.mark.parametrize("range_m", [6, 100])
def test_a_chirps_returns_follow_its_sweeps_at_the_range(range_m):
    chirp = Chirp(250_000, 30_000, 90_000, 0.004)
    scene = chirp_scene(np.random.default_rng(0), 2, chirp, snr_db=(10, 15), range_m=range_m)
    segmenter = Segmenter(Analysis(range=(0.8 * range_m, 1.2 * range_m)), Ear(chirp, chirp.band_hz))
    block = Block(Source("x", chirp.rate_hz), 0, None, np.concatenate(list(scene.blocks()))[:, None])
    batches = [
        each for item in (block, Closed("x")) for each in segmenter.push(item) if isinstance(each, Echoes)
    ]
    ranges_m = np.concatenate([batch.measures.get("range_m", []) for batch in batches])
    assert ranges_m.tolist() == pytest.approx([range_m] * len(scene.truth().sample), abs=0.3)
