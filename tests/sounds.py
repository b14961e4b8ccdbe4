"""Sounds with known contents, and the pipeline in one call."""

from itertools import pairwise

import numpy as np
import soundfile

from rt_sonar.events.internal import Block, Source
from rt_sonar.events.messages import Closed, Opened
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Analysis
from rt_sonar.sim.scenes import bottle_scene

RATE_HZ = 500_000
HISS = 24.0  # rms, in 16-bit counts


def short_scene(seed=1, trains=3):
    rng = np.random.default_rng(seed)
    return bottle_scene(rng, trains, snr_db=(22, 28), echoes=(6, 9), interval_s=(0.01, 0.02), pause_s=0.55)


def hiss(seconds, seed=0, channels=1, rate_hz=RATE_HZ):
    shape = (round(seconds * rate_hz), channels)
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32) * HISS


def gabor(t_s, centre_hz=100e3, width_s=30e-6):
    return np.cos(2 * np.pi * centre_hz * t_s) * np.exp(-((np.pi * t_s / width_s) ** 2))


def add_clicks(samples, at, snr_db, column=0, rate_hz=RATE_HZ, **shape):
    """In place; each click peaks at its sample."""
    for sample in at:
        near = np.arange(max(0, sample - 200), min(len(samples), sample + 200))
        samples[near, column] += HISS * 10 ** (snr_db / 20) * gabor((near - sample) / rate_hz, **shape)
    return samples


def pcm(samples):
    return np.clip(np.round(samples), -32768, 32767).astype(np.int16)


def source_of(samples, rate_hz=RATE_HZ, live=False):
    return Source("test", rate_hz, samples.shape[1], 2**-15, live=live)


def as_blocks(samples, cuts=(), rate_hz=RATE_HZ, live=False):
    source, edges = (
        source_of(samples, rate_hz, live),
        sorted({0, *(min(cut, len(samples)) for cut in cuts), len(samples)}),
    )
    return [
        Block(source, start, 1.7e9 + start / rate_hz, samples[start:stop]) for start, stop in pairwise(edges)
    ]


def pipeline(with_windows=False, **settings):
    return Pipeline.prepare(Analysis(**settings), with_windows)


def through(items, with_windows=False, **settings):
    """The messages that lie between the source's opening and its end."""
    batches = pipeline(with_windows, **{"model": "none"} | settings).analyse([*items, Closed("test")])
    return [
        message for batch in batches for message in batch.messages if not isinstance(message, Opened | Closed)
    ]


def heard(samples, cuts=(), rate_hz=RATE_HZ, **settings):
    """Every message about float `samples` in counts, which are digitised first."""
    return through(as_blocks(pcm(samples), cuts, rate_hz), **settings)


def of(kind, results):
    return [result for result in results if isinstance(result, kind)]


def write_deployment(folder):
    """Two dated recordings of two channels, whose trains overlap in time. Returns their names."""
    names = ["site_20240601_115958.wav", "site_20240601_120130.wav"]
    for seed, name in enumerate(names):
        scenes = short_scene(2 * seed + 1, trains=2), short_scene(2 * seed + 2, trains=2)
        columns = [np.concatenate(list(scene.blocks())) for scene in scenes]
        frames = min(map(len, columns))
        soundfile.write(folder / name, np.column_stack([column[:frames] for column in columns]), RATE_HZ)
    return names
