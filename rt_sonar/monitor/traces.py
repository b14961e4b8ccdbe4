"""An echo's window and response, as the numbers that the page draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rt_sonar.events.messages import Echo

MOST_POINTS = 1000  # of a waveform
FLOOR_DB = -40


def floats(content: bytes) -> np.ndarray:
    values: np.ndarray = np.frombuffer(content, "<f4", count=len(content) // 4).astype(float)
    return np.where(np.isfinite(values), values, 0)


def shades(responses: Sequence[bytes]) -> list[bytes]:
    """Responses of one length, as a byte for each filter: 0 at `FLOOR_DB`, and 255 for the strongest."""
    if not (responses and (filters := len(responses[0]) // 4)):
        return []
    powers = floats(b"".join(response[: 4 * filters] for response in responses)).reshape(-1, filters)
    return list(map(bytes, np.rint(255 * (1 - _under_peak(powers) / FLOOR_DB)).astype(np.uint8)))


def under_peak_db(powers: np.ndarray) -> list[float]:
    """Each power in dB under the strongest, down to `FLOOR_DB`."""
    levels: list[float] = _under_peak(powers).round(1).tolist()
    return levels


def _under_peak(powers: np.ndarray) -> np.ndarray:
    shares = powers / powers.max(axis=-1, keepdims=True, initial=1e-100)
    levels: np.ndarray = 10 * np.log10(np.maximum(shares, 10 ** (FLOOR_DB / 10)))
    return levels


def waveform(samples: np.ndarray) -> np.ndarray:
    """A long window is drawn as the lowest and highest sample of each stretch, which keeps its peaks."""
    if len(samples) <= MOST_POINTS:
        return samples
    starts = np.linspace(0, len(samples), MOST_POINTS // 2, endpoint=False).astype(int)
    return np.column_stack(
        [np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)]
    ).ravel()


def drawn(echo: Echo) -> dict[str, Any]:
    """The waveform is a share of full scale. `centres_hz` is None if the echo does not tell its filters."""
    samples, response = floats(echo.window or b""), under_peak_db(floats(echo.response or b""))
    centres_hz = floats(echo.response_hz or b"")
    known = len(centres_hz) == len(response) > 0 and (np.diff(centres_hz, prepend=0) > 0).all()
    return {
        "time_s": echo.time_s,
        "utc": echo.utc,
        "snr_db": echo.snr_db,
        "peak_hz": echo.peak_hz,
        "range_m": echo.range_m,
        "clipped": echo.clipped,
        "window_s": len(samples) / echo.window_rate_hz if echo.window_rate_hz else None,
        "waveform": waveform(samples).round(7).tolist(),
        "response_db": response,
        "centres_hz": centres_hz.round().tolist() if known else None,
    }
