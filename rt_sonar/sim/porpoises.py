"""Porpoise-like click trains: narrow-band clicks from an animal that scans, changes its pace and buzzes."""

import numpy as np

from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET

RATE_HZ = 500_000
JITTER = 0.08  # rms share by which an interval departs from the pace, outside a buzz
SCAN_DB = 30.0  # lost when the beam points furthest away

_PACE_S = (0.02, 0.09)
_BUZZ_S = (0.002, 0.004)
_WANDER = 0.04  # rms step of the pace's logarithm from click to click
_CALM_IN_A_BUZZ = 0.2  # what is left of the jitter and the wander there


def intervals_s(rng: np.random.Generator, buzz: bool, jitter: float = JITTER) -> np.ndarray:
    """One train's inter-click intervals. With `buzz` they glide down to a few milliseconds, and back up."""
    depth = np.zeros(rng.integers(14, 45))  # 0 at the animal's own pace, 1 in the buzz
    if buzz:
        into, out = (np.linspace(0, 1, rng.integers(8, 40)) for _ in range(2))
        depth = np.r_[depth[::2], into, np.ones(rng.integers(60, 200)), 1 - out, depth[:5]]
    own, fastest = (rng.uniform(*np.log(span_s)) for span_s in (_PACE_S, _BUZZ_S))
    unrest = 1 - (1 - _CALM_IN_A_BUZZ) * depth
    pace = own + (fastest - own) * depth + (unrest * rng.normal(0, _WANDER, len(depth))).cumsum()
    intervals: np.ndarray = np.exp(pace + unrest * rng.normal(0, jitter, len(depth)))
    return intervals


def clicks(rng: np.random.Generator, times_s: np.ndarray) -> np.ndarray:
    """One new animal's clicks at these times: clicks × 256, float32, with a peak of up to 1.

    Off the beam's axis a click is weaker, its pitch is less certain, and it also comes by a second path.
    """
    each = (len(times_s), 1)
    sweep_hz, phases = rng.uniform(0.3, 1.6, 2), rng.uniform(0, 2 * np.pi, 2)
    heading = np.sin(2 * np.pi * np.outer(times_s, sweep_hz) + phases).mean(axis=1, keepdims=True)
    off_axis = np.abs(heading) ** 1.5
    pitch_hz = rng.uniform(120e3, 138e3) * (1 + (0.002 + 0.012 * off_axis) * rng.standard_normal(each))
    rise_s = rng.uniform(15e-6, 22e-6) * rng.lognormal(0, 0.025, each)
    fall_s = rise_s * rng.uniform(1.3, 1.9)

    def pulse(delay_s: np.ndarray) -> np.ndarray:
        t = (np.arange(WINDOW) - ONSET) / RATE_HZ - delay_s
        waves: np.ndarray = np.exp(2j * np.pi * pitch_hz * t - (t / np.where(t < 0, rise_s, fall_s)) ** 2)
        return waves

    second_path = (0.02 + 0.5 * off_axis**2) * rng.random(each) * pulse(rng.uniform(15e-6, 90e-6, each))
    waves = ((pulse(np.zeros(each)) + second_path) * np.exp(2j * np.pi * rng.random(each))).real
    loss_db = SCAN_DB * off_axis + np.abs(rng.normal(0, 2, each))
    scaled: np.ndarray = waves / np.abs(waves).max(axis=1, keepdims=True) * 10 ** (-loss_db / 20)
    return scaled.astype(np.float32)
