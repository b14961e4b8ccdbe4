"""Warns of sound that was upsampled, and so is empty in the band."""

import logging

import numpy as np

from rt_sonar.dsp.upsampling import NEEDED, upsampled_from
from rt_sonar.stages.segmenter.plan import SegmenterPlan


class EmptyBandCheck:
    """Looks once at a source's first sound that is not silence, on the first channel that has any."""

    def __init__(self, plan: SegmenterPlan) -> None:
        self._plan = plan
        self._heard: list[np.ndarray] = []
        self._needed = NEEDED

    def hear(self, samples: np.ndarray) -> None:
        if not self._needed or not (samples := samples[-self._needed :]).any():
            return
        self._heard.append(samples)
        self._needed -= len(samples)
        if self._needed:
            return
        sound, self._heard, plan = np.concatenate(self._heard), [], self._plan
        if old_hz := upsampled_from(sound[:, sound.any(axis=0).argmax()], plan.rate_hz, plan.band_hz[1]):
            logging.getLogger(__name__).warning(
                "%s: the band is empty above about %g kHz, as if the sound were upsampled from %g kHz. "
                "Echoes found there are false: record at %g kHz without resampling, or lower --band",
                *(plan.source.name, old_hz / 2000, old_hz / 1000, plan.rate_hz / 1000),
            )
