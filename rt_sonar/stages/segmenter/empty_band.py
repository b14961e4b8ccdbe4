"""Notices sound that was upsampled, and so is empty in the band, and leaves out the false pulses in it."""

import logging

import numpy as np

from rt_sonar.dsp.pulses import FOREVER, Pulses, joined, taken
from rt_sonar.dsp.upsampling import NEEDED, are_images, upsampled_from
from rt_sonar.stages.segmenter.plan import SegmenterPlan

LOOK_EVERY_S = 0.25
FULL_LOOKS = 8  # So many looks in a row must find sound in the band to overturn a finding that it is empty.


class EmptyBandCheck:
    """Looks at a source's first sound that is not silence, on the first channel that has any.

    If the band is empty there, it goes on looking, since a loud low call can make it seem so for a moment.
    """

    def __init__(self, plan: SegmenterPlan) -> None:
        self._plan = plan
        self._heard: list[np.ndarray] = []
        self._next: int | None = None  # the next sample to look at, once the silence is over
        self._waiting: Pulses = {}
        self._looks_left = 1
        self._old_hz = 0  # the rate that the sound first seemed to come from
        self._empty_until = -FOREVER
        self.is_deaf = False  # The whole band is empty, so this is no listening effort.

    def hear(self, first: int, samples: np.ndarray) -> None:
        """Takes the frames that start at sample `first`."""
        if self._next is None:
            if not (samples[0].any() or samples.any()):  # Noise shows at once, so the rest is seldom read.
                return
            self._next = first + (0 if samples[0].any() else int(samples.any(axis=1).argmax()))
        while self._looks_left and (start := max(0, self._next - first)) < len(samples):
            self._heard.append(samples[start : start + NEEDED - sum(map(len, self._heard))].copy())
            self._next = first + start + len(self._heard[-1])
            if sum(map(len, self._heard)) == NEEDED:
                sound, self._heard = np.concatenate(self._heard), []
                self._look(sound[:, sound.any(axis=0).argmax()], self._next)
                self._next += round(LOOK_EVERY_S * self._plan.rate_hz)

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        """Leaves out the pulses that only leak into an empty band. The first ones wait for the first look."""
        if self._heard and self._empty_until < 0 and settled < (self._next or 0):
            self._waiting = joined([self._waiting, pulses])
            return {}, int(self._waiting["sample"][0]) if self._waiting else settled
        if self._waiting:
            pulses, self._waiting = joined([self._waiting, pulses]), {}
        if not pulses or not (suspect := pulses["sample"] < self._empty_until).any():
            return pulses, settled
        false = suspect & are_images(pulses["cut"], self._plan.rate_hz, self._old_hz, self._plan.band_hz)
        return {} if false.all() else taken(pulses, ~false), settled

    def _look(self, sound: np.ndarray, until: int) -> None:
        plan, was_empty = self._plan, self._empty_until == FOREVER
        if old_hz := upsampled_from(sound, plan.rate_hz, plan.band_hz[1]):
            self._looks_left, self._empty_until = FULL_LOOKS, FOREVER
            self.is_deaf = old_hz / 2 <= plan.band_hz[0]
            if not was_empty:
                self._old_hz = old_hz
                logging.getLogger(__name__).warning(
                    "%s: the band is empty above about %g kHz, as if the sound were upsampled from %g kHz, "
                    "so nothing can be heard there: record at %g kHz without resampling, or lower --band",
                    *(plan.source.name, old_hz / 2000, old_hz / 1000, plan.rate_hz / 1000),
                )
        elif sound.any() or not was_empty:
            self._looks_left -= 1
            if was_empty and not self._looks_left:
                self._empty_until, self.is_deaf = until, False
