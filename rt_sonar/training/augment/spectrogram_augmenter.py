"""Augments the responses to long echoes, whose windows would be too slow to work on afresh each time."""

import numpy as np

from rt_sonar.model.long_window import Spectrogram, compressed
from rt_sonar.training.augment.draws import Augmented, each_echo, log_uniform, mixed, ripples

# Most trains are changed little, so that fine differences can be learnt. A few are changed much, so that a
# target unlike any in the data goes to the label of its own kind.
STRETCH = (0.02, 0.4)  # rms, in nepers of the time from the onset
SHIFT = 0.2  # rms, in frames
SPECKLE = (0.002, 0.05)  # rms, in nepers of power: more would drown the fine cues of a narrow band
NOISIER = 0.5  # the share of trains that get more noise
NOISE = (1e-4, 0.03)  # of the peak's power


class SpectrogramAugmenter:
    """Stretches, speckles and adds noise to the powers behind the responses."""

    def __init__(self, front_end: Spectrogram) -> None:
        # An envelope varies along its frames, and a spectrum along its filters.
        self._in_time = front_end.frames > 1
        self._shape = (front_end.filters, front_end.frames) if self._in_time else (1, front_end.filters)
        self._points = np.arange(self._shape[1], dtype=np.float32)
        self._since = self._points - len(self._points) * front_end.onset / front_end.length

    def augmented(
        self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray, labels: np.ndarray
    ) -> Augmented:
        stretches = each_echo(np.expm1(rng.normal(0, log_uniform(rng, *STRETCH, len(lengths)))), lengths)
        if self._in_time:
            moves = stretches * self._since + each_echo(rng.normal(0, SHIFT, len(lengths)), lengths)
        else:  # A longer echo has a narrower spectrum. Its pitch is a cue, and stays where it is.
            powers = np.expm1(rows)
            pitches = powers @ self._points / (powers.sum(axis=1) + 1e-30)
            moves = stretches * (self._points - pitches[:, None])
        places = np.clip(self._points + moves, 0, len(self._points) - 1.001)[:, None]
        values, before = rows.reshape(-1, *self._shape), places.astype(int)
        low, high = (np.take_along_axis(values, index, axis=2) for index in (before, before + 1))
        return self._varied(rng, np.expm1(low + (high - low) * (places % 1)), lengths)

    def unknowns(self, rng: np.random.Generator, lengths: np.ndarray) -> Augmented:
        """Flat and rolling responses, as steady noise and other sounds would give."""
        trains, (filters, points) = len(lengths), self._shape
        waves = ripples(6, points)
        shapes = (
            log_uniform(rng, 0.05, 2, trains)[:, None] * rng.standard_normal((trains, len(waves))) @ waves
        )
        shapes = shapes[:, None] + rng.normal(0, 1.5, (trains, filters, 1)) * rng.random((trains, 1, 1))
        powers = np.repeat(np.exp(shapes, dtype=np.float32), lengths, axis=0)
        return mixed(rng, self._varied(rng, powers, lengths), lengths)

    def _varied(self, rng: np.random.Generator, powers: np.ndarray, lengths: np.ndarray) -> Augmented:
        trains, (filters, points) = len(lengths), self._shape
        knots = rng.standard_normal((trains, 1, points + 2), np.float32)
        smooth = (knots[..., :-2] + knots[..., 1:-1] + knots[..., 2:]) / np.float32(3**0.5)
        speckle = smooth + rng.standard_normal((trains, filters, 1), np.float32) / 2
        speckle *= log_uniform(rng, *SPECKLE, trains)[:, None, None].astype(np.float32)
        powers = (powers * np.repeat(np.exp(speckle), lengths, axis=0)).reshape(len(powers), -1)
        noise = each_echo(log_uniform(rng, *NOISE, trains) * (rng.random(trains) < NOISIER), lengths)
        powers += (
            noise * powers.max(axis=1, keepdims=True) * rng.standard_exponential(powers.shape, np.float32)
        )
        return Augmented(compressed(powers))
