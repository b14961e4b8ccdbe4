"""Simulates the records of a narrow-band sonar in air, such as a robot's rangefinder."""

from typing import NamedTuple

import numpy as np

SOUND_SPEED = 343.0
TARGETS = ("post", "two posts", "hedge")
RECORD_S = 0.015
PITCH_HZ = 40_000
RISE_S = 8e-5  # The transducer's envelope peaks after three of these.
NOISE = 5e-4


class SimulatedPings(NamedTuple):
    """Records as pings × samples, with each one's label, and the number and the range of its placement."""

    pings: np.ndarray
    labels: np.ndarray
    placements: np.ndarray
    ranges_m: np.ndarray
    rate_hz: int


def example_pings(
    placements: int = 90, repeats: int = 3, rate_hz: int = 250_000, seed: int = 0
) -> SimulatedPings:
    """Simulated records of a post, two posts or a hedge, 0.6 to 1.6 m away, each pinged `repeats` times.

    A record lasts 15 ms. It starts with the outgoing 40 kHz pulse, and has a few electrical spikes.
    """
    rng, times_s = np.random.default_rng(seed), np.arange(round(RECORD_S * rate_hz)) / rate_hz
    labels, ranges_m = np.resize(TARGETS, placements), rng.uniform(0.6, 1.6, placements)
    records = rng.normal(0, NOISE, (placements, repeats, len(times_s)))
    for own, label, range_m in zip(records, labels, ranges_m, strict=True):
        depths_m = {"post": [], "two posts": [rng.uniform(0.12, 0.3)], "hedge": rng.uniform(0, 0.6, 20)}[
            label
        ]
        distances_m = range_m + np.r_[0, depths_m]
        heights = rng.uniform(0.01, 0.03) * rng.uniform(0.6, 1, len(distances_m)) / distances_m**2
        for record in own:
            delays_s = 2 * (distances_m + rng.normal(0, 2e-4, len(distances_m))) / SOUND_SPEED
            record += np.r_[0.7, heights] @ _pulse(times_s - np.r_[0, delays_s][:, None])
            record[rng.integers(len(record), size=2)] += rng.normal(0, 0.02, 2)
    numbers = np.arange(placements).repeat(repeats)
    return SimulatedPings(
        records.reshape(len(numbers), -1).astype(np.float32),
        labels[numbers],
        numbers,
        ranges_m[numbers],
        rate_hz,
    )


def _pulse(since_s: np.ndarray) -> np.ndarray:
    """The transducer's ringing, with a peak of 1."""
    rises = np.clip(since_s / RISE_S, 0, 40)
    pulse: np.ndarray = (rises / 3) ** 3 * np.exp(3 - rises) * np.sin(2 * np.pi * PITCH_HZ * since_s)
    return pulse
