"""Finds the one echo in each of some records, such as the sound that follows a ping.

The echo is the nearest reflection that is not much weaker than the strongest. Its onset is its first
highlight, which may be weaker still and lie up to `reach` earlier.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rt_sonar.dsp.arrays import vertex
from rt_sonar.dsp.detector import HIGHLIGHT_OVER_HALFWAY, HIGHLIGHT_UNDER_PEAK
from rt_sonar.dsp.placing import cuts_from
from rt_sonar.dsp.trigger import Trigger

NEARLY_THE_STRONGEST = 1 / 4  # in power
OVER_NOISE = 16  # An echo's peak power must be this many times the noise's mean.
QUIET_SHARE = 0.25  # of a record, which must hold only noise
DEEPEST_NOISE = 1e-9  # of the record's peak power: a simulated record may have none at all
RISE = 1 / 4  # of a highlight's power: a long pulse begins where it has half its amplitude
SPIKE = 8  # times the median size of the samples around it
FEWEST_AROUND_A_SPIKE = 16
NARROW = 0.15  # cycles a sample: in a wider band, a highlight may be as short as a spike


class Found(NamedTuple):
    """Each record's echo: the sample of its onset, and its peak power and the noise's mean power.

    Only the rows that `heard` marks mean anything.
    """

    heard: np.ndarray
    onsets: np.ndarray
    powers: np.ndarray
    noises: np.ndarray


@dataclass(frozen=True)
class EchoFinder:
    """Listens through `trigger`, whose band is `width` cycles a sample wide.

    A click's onset is the peak of its first highlight. A `long` pulse may have no clear peak, so its onset
    is on the rise.
    """

    trigger: Trigger
    width: float
    reach: int
    long: bool
    over_noise: float = OVER_NOISE

    def cleaned(self, records: np.ndarray) -> np.ndarray:
        """Records × samples as float32, without their offsets and without electrical spikes.

        Sound in a narrow band cannot swell and fade within a few samples, so whatever does is not sound.
        """
        cleaned: np.ndarray = (records - records.mean(axis=1, keepdims=True, dtype=float)).astype(np.float32)
        around = max(int(0.5 / self.width), FEWEST_AROUND_A_SPIKE)
        if self.long and self.width <= NARROW:
            sizes = np.pad(abs(cleaned), ((0, 0), (0, -cleaned.shape[1] % around)), "reflect")
            sizes = sizes.reshape(len(sizes), -1, around)
            spikes = sizes > SPIKE * np.sort(sizes)[..., around // 2, None]
            cleaned[spikes.reshape(len(sizes), -1)[:, : cleaned.shape[1]]] = 0
        return cleaned

    def envelopes(self, records: np.ndarray) -> np.ndarray:
        """The squared envelopes of clean records. Point `n` lies at sample `n * trigger.step`."""
        trigger = self.trigger
        margins = round(trigger.delay), len(trigger.taps) + trigger.frame
        envelopes = trigger.envelope(np.pad(records, ((0, 0), margins), "reflect", reflect_type="odd"))
        return envelopes[:, : math.ceil(records.shape[1] / trigger.step)]

    def find(self, records: np.ndarray, gate: tuple[float, float]) -> Found:
        """The echoes whose highlights lie between two samples of clean records."""
        envelopes, step = self.envelopes(records), self.trigger.step
        rows, points = np.arange(len(records)), np.arange(envelopes.shape[1])
        noises = noise_powers(envelopes)
        # Only crests count, so the tail of a pulse that came before the gate is no echo.
        padded = np.zeros((len(rows), len(points) + 2), envelopes.dtype)
        padded[:, 1:-1] = envelopes
        crests = (envelopes >= padded[:, :-2]) & (envelopes > padded[:, 2:])
        heights = envelopes * (crests & (points * step >= gate[0]) & (points * step <= gate[1]))

        powers = heights.max(axis=1)
        nearest = (heights >= NEARLY_THE_STRONGEST * powers[:, None]).argmax(axis=1)
        bars = np.clip(
            HIGHLIGHT_OVER_HALFWAY * np.sqrt(noises) * np.sqrt(powers),
            HIGHLIGHT_UNDER_PEAK * powers,
            heights[rows, nearest],
        )
        first = ((heights >= bars[:, None]) & (points >= (nearest - self.reach / step)[:, None])).argmax(
            axis=1
        )
        onsets = _rises(envelopes, first, gate[0] / step) if self.long else vertex(padded, first + 1) - 1
        samples = np.rint(onsets * step).astype(np.int64).clip(0, records.shape[1] - 1)
        return Found(powers > self.over_noise * noises, samples, powers.astype(np.float64), noises)


def noise_powers(envelopes: np.ndarray) -> np.ndarray:
    """The mean power of each record's noise, from the quiet part of its squared envelope."""
    quiet = np.sort(envelopes)[:, int(QUIET_SHARE * envelopes.shape[1])] / -math.log(1 - QUIET_SHARE)
    powers: np.ndarray = np.maximum(quiet, DEEPEST_NOISE * envelopes.max(axis=1), dtype=np.float64) + 1e-37
    return powers


def cut_around(records: np.ndarray, onsets: np.ndarray, cut: tuple[int, int]) -> np.ndarray:
    """Each record's samples around its onset, as `Windowing.cut` asks. Its end samples continue it."""
    lead, length = cut
    return cuts_from(records.ravel(), np.full(len(records), records.shape[1]), onsets - lead, length)


def _rises(envelopes: np.ndarray, crests: np.ndarray, earliest: float) -> np.ndarray:
    """Where each envelope last rose through half the amplitude of its crest, between points.

    An echo that grows out of the tail of the outgoing pulse may never have been that low. It then begins at
    the `earliest` point that an echo can have a crest.
    """
    rows, points = np.arange(len(envelopes)), np.arange(envelopes.shape[1])
    bars = RISE * envelopes[rows, crests]
    below = np.where((envelopes < bars[:, None]) & (points < crests[:, None]), points, 0).max(axis=1)
    low, high = np.sqrt(envelopes[rows, below]), np.sqrt(envelopes[rows, np.minimum(below + 1, crests)])
    rises = below + np.clip((np.sqrt(bars) - low) / np.maximum(high - low, 1e-30), 0, 1)
    louder = (envelopes > envelopes[rows, crests, None]) & (points > below[:, None]) & (points < earliest)
    return np.where(louder.any(axis=1), earliest, rises)
