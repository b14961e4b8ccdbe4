"""Makes windows at a front end's rate from the sound around each echo."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

RESAMPLER_MARGIN = 48  # samples that the resampler's filter needs on each side, at the lower rate
LONGEST_BY_MATRIX = 512  # for longer windows, the resampling matrix would cost more than it saves
LONGEST_CUT_BY_MATRIX = 2048


@dataclass(frozen=True)
class Windowing:
    """Makes windows of `length` samples at `rate_hz`, with the first highlight at `onset`.

    Only the sound around echoes is resampled. That gives what resampling the whole stream would, at a
    fraction of the work and with no delay.
    """

    source_rate_hz: int
    rate_hz: int
    onset: int
    length: int

    @property
    def cut(self) -> tuple[int, int]:
        """The source samples that a window needs before the first highlight, and in all."""
        if self.source_rate_hz == self.rate_hz:
            return self.onset, self.length
        ratio = self.source_rate_hz / self.rate_hz
        margin = RESAMPLER_MARGIN * max(1, ratio)
        return math.ceil(self.onset * ratio + margin), math.ceil(self.length * ratio + 2 * margin)

    def from_cuts(self, cuts: np.ndarray) -> np.ndarray:
        """The windows of echoes that were cut from the source as `cut` says."""
        if self.source_rate_hz == self.rate_hz:
            return cuts
        # A cut that starts and ends at zero has no edges to ring.
        cuts = cuts - np.linspace(cuts[:, 0], cuts[:, -1], cuts.shape[1], axis=1, dtype=np.float64)
        by_matrix = self.length <= LONGEST_BY_MATRIX and cuts.shape[1] <= LONGEST_CUT_BY_MATRIX
        return cuts @ _resampling_matrix(self) if by_matrix else self.resampled(cuts)

    def cuts_of(self, clips: np.ndarray) -> np.ndarray:
        """Extends clips that are laid out like windows, but at the source's rate, to what `cut` needs."""
        if self.source_rate_hz == self.rate_hz:
            return clips
        lead, length = self.cut
        mirrored = np.pad(clips, ((0, 0), (length, length)), "reflect", reflect_type="odd")
        return mirrored[:, length + self.onset - lead :][:, :length]

    def resampled(self, cuts: np.ndarray) -> np.ndarray:
        import soxr

        resampled: np.ndarray = soxr.resample(cuts.T, self.source_rate_hz, self.rate_hz).T
        start = round(self.cut[0] * self.rate_hz / self.source_rate_hz) - self.onset
        return resampled[:, start : start + self.length]


@lru_cache(maxsize=16)
def _resampling_matrix(windowing: Windowing) -> np.ndarray:
    """The resampler's response to each sample of a cut, so that one product resamples a whole batch."""
    impulses = np.eye(windowing.cut[1], dtype=np.float32)
    parts = [windowing.resampled(impulses[start : start + 16]) for start in range(0, len(impulses), 16)]
    return np.vstack(parts, dtype=np.float64)
