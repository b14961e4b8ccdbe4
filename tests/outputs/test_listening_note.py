"""The summary says what was listened for."""

import io

import numpy as np
import pytest

import rt_sonar
from rt_sonar.outputs.text import TextReport


@pytest.mark.parametrize(
    ("pitch_hz", "height", "advice"),
    [
        (16_000, 0.5, "Most of the pulses heard peak outside"),
        (16_000, 0, "Nothing was heard"),
        (90_000, 0.5, None),
    ],
)
def test_the_summary_names_the_band_and_says_when_the_clicks_lie_outside_it(pitch_hz, height, advice):
    sound, t = np.random.default_rng(0).normal(0, 1e-4, 384_000), np.arange(-100, 100) / 384_000
    for start in range(40_000, 340_000, 30_000):
        sound[start : start + 200] += height * np.cos(2 * np.pi * pitch_hz * t) * np.exp(-((t / 3e-5) ** 2))
    out = io.StringIO()
    TextReport(out).write(list(rt_sonar.classify(sound, 384_000, model="none")))
    _, notes = out.getvalue().split("Listened from 40 to 170 kHz, with no model.\n")
    assert [line[: len(advice)] for line in notes.splitlines()] == [advice] * bool(advice)
