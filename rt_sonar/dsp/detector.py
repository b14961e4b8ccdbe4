"""Finds pulses in an unbroken stream of samples.

A frame's *level* is the filtered energy of it and the next two. A pulse is a level that

1. is over the threshold, counted from the noise floor,
2. is the greatest within its guard, so that an echo of several highlights is one pulse, and
3. stands out from the levels just outside the guard on both sides, which a step in the noise does not.

Frames and epochs are counted from the stream's start and no rule looks at earlier findings, so the
result does not depend on how the stream is cut into blocks.
"""

import math

import numpy as np

from rt_sonar.dsp.arrays import decibels, runs, vertex
from rt_sonar.dsp.noise import NoiseFloor
from rt_sonar.dsp.pulses import Pulses, joined, taken
from rt_sonar.dsp.trigger import POINTS, SPAN, Trigger
from rt_sonar.events.internal import CLIPPING, full_scale

SIDE = 8  # levels that make the surroundings on one side
SIDE_MARGIN = 1.3  # so few levels are a rough measure: allow for that
# A highlight is a little over halfway, in decibels, from the noise to the peak, and near enough the peak.
HIGHLIGHT_OVER_HALFWAY = 1.4
HIGHLIGHT_UNDER_PEAK = 1 / 16
LONG_BLOCK = 200  # A block of more seams than this is not copied whole.


def first_highlights(envelope: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Finds the first highlight, between points, in each row of a squared envelope with this mean noise."""
    powers = envelope.max(axis=1)
    bars = np.clip(
        HIGHLIGHT_OVER_HALFWAY * np.sqrt(noise) * np.sqrt(powers), HIGHLIGHT_UNDER_PEAK * powers, powers
    )
    highlights = envelope >= bars[:, None]
    highlights[:, :-1] &= envelope[:, :-1] >= envelope[:, 1:]
    return vertex(envelope, highlights.argmax(axis=1))


class Detector:
    """Finds pulses in blocks of samples × `channels` that follow on from each other, until `finish`.

    Pulses have the columns `sample`, `channel`, `power`, `snr_db`, `clipped`, and `cut`, the sound around
    each. The argument `cut` gives how many samples that keeps before the first highlight, and in all. No
    pulse still to come lies before `settled`.
    """

    def __init__(
        self, trigger: Trigger, noise: NoiseFloor, channels: tuple[int, ...], cut: tuple[int, int], start: int
    ) -> None:
        self._channels = np.array(channels)
        self._trigger, self.noise, self._start = trigger, noise, start
        self._lead, self._length = cut
        self._margin = trigger.guard + SIDE - 2  # levels that a judgement needs on each side
        # The frames of samples that it needs before and after the frame that is judged.
        self._before = trigger.reach + math.ceil(self._lead / trigger.frame) + 1
        self._after = max(self._margin, math.ceil((trigger.delay + self._length) / trigger.frame))
        # The seam is the start of a block. It is longer than the samples that are kept from block to block.
        self._seam = (self._before + self._after + SPAN) * trigger.frame + len(trigger.taps)
        self._judged, self._epoch = 0, trigger.epoch
        self._samples: np.ndarray | None = None  # from frame `_judged - _before`
        self._energies: np.ndarray = np.empty(0)  # from frame `_kept`; NaN outside the stream
        self._kept = -self._margin
        self._estimates: np.ndarray = np.empty(0)  # floors and thresholds, from epoch `_judged // _epoch`
        self._epochs = 0

    @property
    def settled(self) -> int:
        return self._start + (self._judged - self._trigger.reach) * self._trigger.frame

    @property
    def noise_powers(self) -> np.ndarray | None:
        """Each channel's mean square inside the band, with full scale 1."""
        if self._samples is None or not self._epochs:
            return None
        powers: np.ndarray = self._point_noise(self._estimates[0, :, -1]) / 2 / full_scale(self._samples) ** 2
        return powers

    def push(self, samples: np.ndarray) -> Pulses:
        if self._samples is None:
            self._samples = np.repeat(samples[:1], self._before * self._trigger.frame, axis=0)
            self._energies = np.full((samples.shape[1], self._margin), np.nan, np.float32)
            self._estimates = np.empty((2, samples.shape[1], 0), np.float32)
        # Copying a long block would take time. Only its seam is joined to the samples that were kept, and
        # once that is judged, all that is still needed lies in the block itself.
        seam = self._seam if self._epochs and len(samples) > LONG_BLOCK * self._seam else len(samples)
        pulses = self._hear(np.concatenate([self._samples, samples[:seam]]))
        if seam == len(samples):
            return pulses
        return joined([pulses, self._hear(samples[seam - len(self._samples) :])])

    def _hear(self, samples: np.ndarray) -> Pulses:
        """Filters and judges samples that begin with those that were kept."""
        self._samples = samples
        filtered = self._kept + self._energies.shape[1] - self._judged + self._before
        fresh = self._trigger.energies(samples[filtered * self._trigger.frame :])
        self._energies = np.concatenate([self._energies, fresh], axis=1)
        levels = self._levels()
        known = self._kept + levels.shape[1]
        if (epochs := known // self._epoch - self._epochs) > 0:
            whole = levels[:, self._epochs * self._epoch - self._kept :][:, : epochs * self._epoch]
            self._estimate(whole.reshape(len(levels), epochs, self._epoch))
        return self._judge(levels, known - self._after) if self._epochs else {}

    def finish(self) -> Pulses:
        levels = self._levels() if self._samples is not None else np.empty((0, 0))
        known = self._kept + levels.shape[1]
        if self._samples is None or known <= 0:
            return {}
        if not self._epochs:
            self._estimate(levels[:, None, -self._kept :])
        self._samples = np.pad(self._samples, ((0, self._after * self._trigger.frame), (0, 0)), "edge")
        return self._judge(np.pad(levels, ((0, 0), (0, self._margin)), constant_values=np.nan), known)

    def _levels(self) -> np.ndarray:
        levels: np.ndarray = self._energies[:, :-2] + self._energies[:, 1:-1]
        levels += self._energies[:, 2:]
        return levels

    def _estimate(self, epochs: np.ndarray) -> None:
        self._estimates = np.concatenate([self._estimates, self.noise.after(epochs)], axis=2)
        self._epochs += epochs.shape[1]

    def _point_noise(self, floors: np.ndarray) -> np.ndarray:
        """The mean of the squared envelope."""
        means: np.ndarray = floors / (SPAN * POINTS * self._trigger.noise_quantile(0))
        return means

    def _judge(self, levels: np.ndarray, until: int) -> Pulses:
        """The pulses up to frame `until`. Then forgets what no later frame needs."""
        assert self._samples is not None
        count = until - self._judged
        if count <= 0:
            return {}
        levels = levels[:, self._judged - self._margin - self._kept :]
        into_epoch = self._judged % self._epoch
        bars = np.repeat(self._estimates[0] * self._estimates[1], self._epoch, axis=1)
        loud = np.flatnonzero(levels[:, self._margin :][:, :count] > bars[:, into_epoch : into_epoch + count])
        pulses = self._pulses(self._samples, levels, *np.divmod(loud, count)) if len(loud) else {}

        self._samples = self._samples[count * self._trigger.frame :].copy()
        self._estimates = self._estimates[..., (into_epoch + count) // self._epoch :]
        keep = min(until - self._margin, self._epochs * self._epoch)
        self._energies, self._kept, self._judged = self._energies[:, keep - self._kept :], keep, until
        return pulses

    def _pulses(
        self, samples: np.ndarray, levels: np.ndarray, channels: np.ndarray, frames: np.ndarray
    ) -> Pulses:
        """Applies rules 2 and 3 to the loud frames, which count from `_judged`."""
        margin, guard = self._margin, self._trigger.guard
        peaks, earlier, later = (levels[channels, frames + margin + shift] for shift in (0, -1, 1))
        crests = ~((earlier >= peaks) | (later > peaks))
        channels, frames, peaks = channels[crests], frames[crests], peaks[crests]

        around = runs(levels, 2 * margin + 1)[channels, frames]
        greatest = np.fmax(around[:, margin - guard : margin + guard + 1], 0).argmax(axis=1) == guard
        behind, ahead = np.sort([around[:, :SIDE], around[:, -SIDE:]])[..., SIDE // 2]
        floors, thresholds = self._estimates[
            :, channels, (frames + self._judged % self._epoch) // self._epoch
        ]
        found = greatest & ~(np.fmax(behind, ahead) * thresholds > SIDE_MARGIN * peaks)
        if not found.any():
            return {}
        least = self.noise.least
        by_silence = (np.fmin(behind, ahead) <= least) & (np.fmax(behind, ahead) > least)
        return self._place(samples, channels[found], frames[found], floors[found], by_silence[found])

    def _place(
        self,
        samples: np.ndarray,
        channels: np.ndarray,
        frames: np.ndarray,
        floors: np.ndarray,
        by_silence: np.ndarray,
    ) -> Pulses:
        """Finds each pulse's first highlight, and cuts the sound around it."""
        trigger, scale = self._trigger, full_scale(samples)
        starts = (frames + self._before - trigger.reach) * trigger.frame
        searched = (trigger.reach + SPAN) * trigger.frame + len(trigger.taps)
        envelope = trigger.envelope(runs(samples.T, searched)[channels, starts])
        powers, noise = envelope.max(axis=1), self._point_noise(floors)
        points = first_highlights(envelope, noise)
        onsets = starts + np.rint(points * trigger.step + trigger.delay).astype(np.int64)

        cuts = runs(samples.T, self._length)[channels, onsets - self._lead]
        extremes = np.zeros(len(cuts))  # They are slow to find, and matter only where a cut clips or jumps.
        if by_silence.any() or max(cuts.max() / scale, cuts.min() / -scale) >= CLIPPING:
            extremes = np.maximum(cuts.max(axis=1) / scale, cuts.min(axis=1) / -scale)
        origin = self._start + (self._judged - self._before) * trigger.frame
        pulses = {
            "sample": np.maximum(origin + onsets, self._start),
            "channel": self._channels[channels],
            "power": powers.astype(np.float64),
            "snr_db": decibels(2 * powers / noise).round(1),
            "clipped": extremes >= CLIPPING,
            "cut": np.multiply(cuts, np.float32(1 / scale), dtype=np.float32, casting="unsafe"),
        }
        # Where digital silence meets an offset, the jump rings in every band, at a fraction of its height.
        jumps = by_silence & (extremes * scale > 2 * np.sqrt(powers))
        return taken(pulses, ~jumps) if jumps.any() else pulses
