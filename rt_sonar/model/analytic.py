"""Windows as complex analytic signals inside an ear's band, whose magnitude is the envelope."""

from functools import lru_cache

import numpy as np

from rt_sonar.model.front_end import ClickWindow, Ear

LONGEST = 1024  # samples: the matrix grows with the square of a window's length
OVERSAMPLING = 1.7  # points a second, for each hertz of the band
FLAT, ROLL_OFF = 0.6, 0.8  # of the filter, in half widths of the band


def has_analytic(ear: Ear) -> bool:
    """Whether a model with this ear always has its echoes' windows, and they are short enough."""
    return isinstance(ear.front_end, ClickWindow) and ear.front_end.length <= LONGEST


def step_of(ear: Ear) -> int:
    """The samples from one point of an analytic signal to the next."""
    low_hz, high_hz = ear.band_hz
    return max(1, int(ear.front_end.rate_hz / (high_hz - low_hz) / OVERSAMPLING))


def analytic(ear: Ear, windows: np.ndarray, span: tuple[int, int] | None = None) -> np.ndarray:
    """The analytic signals, as echoes × points, of windows as echoes × samples. It keeps their precision.

    With a `span` of samples, it gives only the points within that.
    """
    step, length = step_of(ear), ear.front_end.length
    start, stop = span or (0, length)
    samples = range(start + -start % step, min(stop, length), step)
    matrix = _matrix(ear.front_end.rate_hz, length, ear.band_hz, samples, windows.dtype)
    signals: np.ndarray = (windows @ matrix).view(np.promote_types(windows.dtype, np.complex64))
    return signals


def power(signals: np.ndarray) -> np.ndarray:
    squares: np.ndarray = signals.real**2 + signals.imag**2
    return squares


@lru_cache(maxsize=8)
def _matrix(
    rate_hz: int, length: int, band_hz: tuple[float, float], samples: range, dtype: np.dtype
) -> np.ndarray:
    """The real matrix from a window's samples to each point's real and imaginary parts, side by side."""
    from_middle = abs(2 * np.fft.rfftfreq(length, 1 / rate_hz) - sum(band_hz)) / (band_hz[1] - band_hz[0])
    gains = np.cos(np.pi / 2 * np.clip((from_middle - FLAT) / ROLL_OFF, 0, 1))
    response = np.fft.ifft(gains, length)
    matrix: np.ndarray = response[np.array(samples, int) - np.arange(length)[:, None]]
    return matrix.view(np.float64).astype(dtype)
