"""Removes offset, hum and rumble from echoes' windows."""

import math
from functools import lru_cache

import numpy as np


def without_rumble(windows: np.ndarray, rate_hz: int, low_hz: float) -> np.ndarray:
    """Echoes × samples as float32, less all that lies an octave or more below a band that starts at `low_hz`.

    It is a projection: it needs nothing outside the window, and doing it twice changes nothing.
    """
    length = windows.shape[1]
    basis = _slow_shapes(length, math.ceil(low_hz / rate_hz * length))
    cleaned = windows.astype(np.float64)
    cleaned -= cleaned @ basis @ basis.T
    return cleaned.astype(np.float32)


@lru_cache(maxsize=16)
def _slow_shapes(length: int, cosines: int) -> np.ndarray:
    """An orthonormal basis of slow cosines, with a ramp and a parabola for the slopes at the ends."""
    t = (np.arange(length) + 0.5) / length
    basis: np.ndarray = np.linalg.qr(np.c_[t, t**2, np.cos(np.pi * np.outer(t, np.arange(cosines)))]).Q
    return np.ascontiguousarray(basis)
