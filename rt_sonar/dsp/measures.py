"""What acousticians measure on a click. docs/recordings.md gives the definitions.

The same pass gives each click's shape, by which the tracker tells one source from another.
"""

from functools import lru_cache

import numpy as np

from rt_sonar.dsp.arrays import decibels, runs, vertex

OVER_NOISE = 12  # times the envelope's median power; noise alone gets there in one window of 30
SKIRT = 16  # samples over which the gate around a pulse fades
BANDWIDTHS = {"bandwidth_3db_hz": 10**-0.3, "bandwidth_10db_hz": 0.1}  # and the fall in power for each
SHAPE_BINS = 40  # in a shape's spectrum, and in its envelope
SHAPE_SCALE = 256  # the length of each as a vector


def measure(windows: np.ndarray, rate_hz: int, band_hz: tuple[float, float]) -> dict[str, np.ndarray]:
    """One column for each measure of echoes × samples, named as in `Echo`, and the column `shape`.

    A shape is 2 × `SHAPE_BINS`: a coarse amplitude spectrum and a coarse envelope, whatever the level and the
    phase. Its values are whole numbers in float32, so that products of shapes are exact in any order.
    """
    length = windows.shape[1]
    bin_hz, skirt_hz = rate_hz / length, (band_hz[1] - band_hz[0]) / 4
    lowest = min(max(0, int((band_hz[0] - skirt_hz) / bin_hz)), length // 2 - 3)
    band = slice(lowest, min(max(lowest + 3, int((band_hz[1] + skirt_hz) / bin_hz) + 1), length // 2))
    rows = np.arange(len(windows))
    tops, bottoms = windows[rows, windows.argmax(axis=1)], windows[rows, windows.argmin(axis=1)]
    peaks = np.maximum(tops, -bottoms)
    windows = windows / np.maximum(peaks, 1e-30)[:, None]

    analytic = np.zeros((len(windows), length // 2), np.complex64)  # one point for every two samples
    analytic[:, band] = _spectra(windows)[:, band]
    np.fft.ifft(analytic, out=analytic)
    envelope = _power(analytic)
    crests, medians = np.sort(envelope)[:, [-1, envelope.shape[1] // 2]].T
    # In a faint echo, -10 dB lies in the noise. A long one has no noise in its window to go by.
    bars = np.where(
        medians < crests / 10, np.clip(OVER_NOISE * medians, crests / 10, crests / 2), crests / 10
    )
    over = envelope >= bars[:, None]
    first, last = over.argmax(axis=1), over.shape[1] - 1 - over[:, ::-1].argmax(axis=1)
    points = _span(envelope, first, last, bars)

    # Most of a window is noise, which would pull every frequency towards the middle of the spectrum.
    rising, falling = _gates(length)
    windows *= rising[length - 2 * first]
    windows *= falling[length - 2 * last]
    spectra = _power(_spectra(windows)[:, band])
    top = spectra.argmax(axis=1)
    moments = np.einsum("ij,j->i", spectra, np.arange(spectra.shape[1], dtype=np.float32))
    bins = {
        "peak_hz": lowest + vertex(spectra, top),
        "centroid_hz": lowest + moments / np.maximum(spectra.sum(axis=1), 1e-30),
        **dict(zip(BANDWIDTHS, _widths(spectra, top), strict=True)),
    }
    around = envelope[:, length // 16 : 3 * length // 8]  # from just before a click's first highlight
    frequencies_hz = (np.array([*bins.values()], np.float64) * bin_hz).round(-1)
    levels_db = (2 * decibels(np.array([peaks, tops - bottoms]))).round(2)
    return dict(zip(bins, frequencies_hz, strict=True)) | {
        "duration_s": (points * (2 / rate_hz)).round(7),
        "peak_dbfs": levels_db[0],
        "peak_to_peak_dbfs": levels_db[1],
        "shape": _shapes(spectra, around),
    }


def _shapes(*powers: np.ndarray) -> np.ndarray:
    """Pools each array's rows into coarse bins, and scales their square roots to one length."""
    shapes = np.zeros((len(powers[0]), len(powers), SHAPE_BINS), np.float32)
    for part, power in enumerate(powers):
        pooled = -(-power.shape[1] // SHAPE_BINS)
        bins = power.shape[1] // pooled
        shapes[:, part, :bins] = sum(power[:, offset : bins * pooled : pooled] for offset in range(pooled))
    shapes *= SHAPE_SCALE**2 / np.maximum(shapes.sum(axis=2, keepdims=True), 1e-20)
    return np.rint(np.sqrt(shapes, out=shapes), out=shapes)


def _spectra(windows: np.ndarray) -> np.ndarray:
    return np.fft.rfft(windows, norm="forward")  # with its default norm, numpy works in float64


def _power(values: np.ndarray) -> np.ndarray:
    power: np.ndarray = np.abs(values)
    power *= power
    return power


@lru_cache(maxsize=4)
def _gates(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Row `length - n` of the first opens for a pulse that starts at n; of the second, closes after n."""
    beyond = np.arange(2 * length) - length
    fade = np.sin(np.pi / 2 * np.clip(1.5 - np.stack([-beyond, beyond]) / SKIRT, 0, 1)) ** 2
    rising, falling = runs(fade.astype(np.float32), length)
    return rising, falling


def _span(values: np.ndarray, first: np.ndarray, last: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """How far apart each row falls to its bar, just before `first` and just after `last` or at its ends."""
    rows, inside = np.arange(len(values)), np.array([first, last])
    outside = np.array([np.maximum(first - 1, 0), np.minimum(last + 1, values.shape[1] - 1)])
    high, low = np.sqrt(values[rows, inside]), np.sqrt(values[rows, outside])
    share = np.minimum((high - np.sqrt(bars)) / np.maximum(high - low, 1e-30), 1)
    starts, stops = inside + (outside - inside) * share
    spans: np.ndarray = stops - starts
    return spans


def _widths(spectra: np.ndarray, top: np.ndarray) -> np.ndarray:
    """For each of `BANDWIDTHS`, the bins between the nearest points either side of the peak that low."""
    bars = spectra[np.arange(len(spectra)), top] * np.array([*BANDWIDTHS.values()], np.float32)[:, None]
    # The rows lie end to end, with a fallen bin at either end of each. A peak lies between two crossings.
    fallen = np.ones((*bars.shape, spectra.shape[1] + 2), bool)
    np.less(spectra, bars[..., None], out=fallen[..., 1:-1])
    flat, starts = fallen.ravel(), np.arange(0, fallen.size, fallen.shape[-1]).reshape(bars.shape)
    crossings = np.flatnonzero(flat[1:] != flat[:-1])
    falls = crossings.searchsorted(starts + top, "right")
    return _span(spectra, crossings[falls - 1] - starts, crossings[falls] - starts - 1, bars)
