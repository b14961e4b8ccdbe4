"""A decision's echoes, slowed into hearing range."""

import io
from collections.abc import Sequence

import numpy as np
import soundfile

from rt_sonar.events.messages import Echo
from rt_sonar.monitor.traces import floats

PLAYED_RATE_HZ = 12_500  # about: a dolphin's 120 kHz becomes 3 kHz, where hearing is keenest
LONGEST_PAUSE_S = 0.25
FADE = 8  # samples, so that a window's edges add no clicks of their own
PEAK = 0.7


def slowing(rate_hz: int) -> int:
    return max(1, round(rate_hz / PLAYED_RATE_HZ))


def slowed(echoes: Sequence[Echo]) -> bytes:
    """A WAV file of echoes that have windows. One gain serves them all, and long pauses are cut short."""
    rate_hz = echoes[0].window_rate_hz or PLAYED_RATE_HZ
    played_hz = round(rate_hz / slowing(rate_hz))
    longest = round(LONGEST_PAUSE_S * played_hz)
    parts = []
    for echo in echoes:
        window = floats(echo.window or b"")
        pause = round(echo.interval_s * rate_hz) - len(window) if echo.interval_s else longest
        inside = np.minimum(np.arange(len(window)), np.arange(len(window))[::-1])
        parts += [np.zeros(np.clip(pause, 0, longest)), window * np.minimum(inside / FADE, 1)]
    sound = np.concatenate([*parts, np.zeros(longest)])
    file = io.BytesIO()
    soundfile.write(file, sound * PEAK / (np.abs(sound).max() or 1), played_hz, "PCM_16", format="WAV")
    return file.getvalue()
