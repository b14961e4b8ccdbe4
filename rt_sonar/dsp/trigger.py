"""The filter that the detector listens through, and what plain noise looks like behind it.

The filter is complex, so its output's magnitude is the envelope, and only every `step`th output is
needed. The eight outputs of a frame come from one matrix product, which BLAS does several times faster
than any sample-by-sample filter.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from rt_sonar.dsp.arrays import runs

POINTS = 8  # envelope points in a frame
SPAN = 3  # frames in a level: 96 samples hold both walls of an echo
EPOCH = 128  # frames between estimates of the noise: 8 ms at 500 kHz
CHUNK = 1 << 18  # samples filtered at once, to stay in the processor's cache
_ONES = np.ones(2 * POINTS, np.float32)


@dataclass(frozen=True, eq=False)
class Trigger:
    """`taps` are a whole number of frames long, and answer most to a highlight `delay` samples in.

    An echo owns `guard` frames either side of its strongest level, and its first highlight lies at most
    `reach` frames before that. The noise is estimated once every `epoch` frames.
    """

    taps: np.ndarray
    step: int
    delay: float
    reach: int
    guard: int
    epoch: int = EPOCH

    @classmethod
    @lru_cache(maxsize=16)
    def for_band(cls, low: float, high: float, step: int, guard: int, epoch: int = EPOCH) -> Self:
        """A band-pass filter; `low` and `high` are in cycles a sample."""
        frame = POINTS * step
        length = frame * math.ceil(max(2.3 / low, 2 / (high - low)) / frame)
        t = np.arange(length) - (length - 1) / 2
        taper = np.kaiser(length, 5)
        taps = taper * np.sinc((high - low) * t) * np.exp(1j * np.pi * (high + low) * t)
        # A triple zero at 0 Hz: offset, hum and rumble can be 100 dB above the hiss.
        trends = np.vander(t / length, 3)
        taps -= taper * (trends @ np.linalg.solve(trends.T * taper @ trends, trends.T @ taps))
        gain = abs(taps @ np.exp(-1j * np.pi * (high + low) * t)) / 2
        return cls(taps / gain, step, (length - 1) / 2, reach=2, guard=guard, epoch=max(epoch, EPOCH))

    @classmethod
    def matched(cls, replica: np.ndarray, bandwidth: float) -> Self:
        """The matched filter of a complex sweep, tapered so that its side lobes are not taken for highlights.

        `bandwidth` is in cycles a sample.
        """
        step = max(1, int(1 / bandwidth / 1.5))
        taper = np.kaiser(len(replica), 4)
        frames = math.ceil(len(replica) / (POINTS * step))
        taps = replica * taper * 2 / taper.sum()
        taps -= taper * taps.sum() / taper.sum()
        taps = np.pad(taps, (0, frames * POINTS * step - len(taps)))
        return cls(taps, step, 0, reach=2 + frames // 4, guard=max(7, frames))

    @property
    def frame(self) -> int:
        return POINTS * self.step

    @cached_property
    def _matrix(self) -> np.ndarray:
        """From a frame and the samples that follow it to its eight outputs' real and imaginary parts."""
        shifts = range(0, self.frame, self.step)
        columns = np.stack([np.pad(self.taps, (shift, shifts[-1] - shift)) for shift in shifts], axis=1)
        return columns.astype(np.complex64).view(np.float32)

    def frames_in(self, samples: int) -> int:
        return max(0, (samples - len(self.taps)) // self.frame)

    def _squared_outputs(self, rows: np.ndarray) -> np.ndarray:
        """Filters rows × samples as one long row, in which each row takes a whole number of frames.

        Neighbouring frames share samples, but every nth do not, and so form a matrix with no copy. The result
        is therefore n × groups of n frames × 16. A frame whose taps run past its row's end means nothing.
        """
        width, span = -(-rows.shape[1] // self.frame) * self.frame, len(self.taps) + self.frame
        groups = -(-len(rows) * width // span)
        sound = np.empty((groups + 1) * span, np.float32)
        laid_out = sound[: len(rows) * width].reshape(len(rows), width)
        laid_out[:, : rows.shape[1]], laid_out[:, rows.shape[1] :], sound[laid_out.size :] = rows, 0, 0
        apart = runs(sound, groups * span)[: span : self.frame].reshape(-1, groups, span)
        outputs: np.ndarray = apart[..., : len(self._matrix)] @ self._matrix
        outputs *= outputs
        return outputs

    def _by_row(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Puts values that are laid out like `_squared_outputs` in order, as rows × whole frames."""
        width, each = -(-rows.shape[1] // self.frame), values.shape[2:]
        in_order = values.swapaxes(0, 1).reshape(-1, *each)[: len(rows) * width]
        return in_order.reshape(len(rows), width, *each)[:, : self.frames_in(rows.shape[1])]

    def envelope(self, rows: np.ndarray) -> np.ndarray:
        """The squared envelope, as rows × points, of rows × samples."""
        squares = self._squared_outputs(rows)
        return self._by_row(squares[..., ::2] + squares[..., 1::2], rows).reshape(len(rows), -1)

    def energies(self, samples: np.ndarray) -> np.ndarray:
        """The squared envelope summed over each whole frame, as channels × frames, of samples × channels."""
        frames, channels = self.frames_in(len(samples)), samples.shape[1]
        energies = np.empty((channels, frames), np.float32)
        at_once = max(CHUNK // channels, 64 * len(self.taps)) // self.frame
        for start in range(0, frames, at_once):
            rows = samples[start * self.frame : (start + at_once) * self.frame + len(self.taps)].T
            energies[:, start : start + at_once] = self._by_row(self._squared_outputs(rows) @ _ONES, rows)
        return energies

    @cached_property
    def noise_gain(self) -> float:
        """The mean level of white noise of variance 1."""
        return float(SPAN * POINTS * np.vdot(self.taps, self.taps).real)

    @cached_property
    def _modes(self) -> np.ndarray:
        """A level of white noise, over its mean, is a sum of exponential variables with these weights."""
        lags = np.arange(SPAN * POINTS)
        padded = np.pad(self.taps, (0, len(lags) * self.step))
        overlap = np.array([np.vdot(self.taps, padded[lag * self.step :][: len(self.taps)]) for lag in lags])
        lower_triangle = overlap[abs(lags[:, None] - lags)]  # of their covariance; eigvalsh reads no more
        weights: np.ndarray = np.linalg.eigvalsh(lower_triangle).clip(0)
        weights /= weights.sum()
        return weights

    def noise_quantile(self, sigmas: float) -> float:
        """A level of white noise over its mean, near the middle of its distribution (Wilson and Hilferty)."""
        variance = float(self._modes @ self._modes) / 9
        return float((1 - variance + sigmas * variance**0.5) ** 3)

    def threshold_db(self, chance: float) -> float:
        """How far over its median a level of white noise rises with this small chance."""
        return 10 * math.log10(np.interp(-math.log(chance), *self._tail) / self.noise_quantile(0))

    @cached_property
    def _tail(self) -> tuple[np.ndarray, np.ndarray]:
        """Minus the logarithm of the chance that white noise passes some levels (saddle point), and those."""
        tilts = np.linspace(0.02, 0.999, 400)[:, None] / self._modes.max()
        tilted = self._modes / (1 - tilts * self._modes)
        levels, spreads, tilts = tilted.sum(axis=1), np.linalg.norm(tilted, axis=1), tilts[:, 0]
        exponents = tilts * levels + np.log1p(-tilts[:, None] * self._modes).sum(axis=1)
        return exponents + np.log(tilts * spreads * math.sqrt(2 * math.pi)), levels
