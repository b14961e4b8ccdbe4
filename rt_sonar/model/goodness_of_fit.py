"""The test of whether a train fits a label's own training data.

A network says which label fits best, but not whether that one fits well. So each label keeps the principal
components of its training echoes. An echo's *misfit* measures what those leave unexplained, and a label can
be decided only while the train's mean misfit is within that label's limit.
"""

from dataclasses import dataclass

import numpy as np

from rt_sonar.model.analytic import analytic, power
from rt_sonar.model.cues import Observed
from rt_sonar.model.front_end import Ear

NOISE_PEAK = 8  # how far the power of noise alone usually peaks over its median, in one window
SLIGHT = 0.02  # of an echo's peak power: so weak a highlight may go unexplained, however clear the echo
WAVEFORM_MISFITS = (-1.0, 1.2)  # Misfits are clipped, so that one misplaced echo cannot fail a train.
RESPONSE_MISFITS = (-9.0, 0.0)
SOFTNESS = 0.1  # the excess misfit that divides a label's ratio by e
LEAST_SHARE = 0.01  # of its ratio, which a label keeps however badly it fits: the best guess needs it
AT_ONCE = 64  # echoes


def vectors_of(ear: Ear | None, echoes: Observed, of_waveforms: bool) -> np.ndarray:
    """Each echo's analytic signal, or the square root of its response, scaled to a length of 1."""
    if of_waveforms and ear:
        assert echoes.windows is not None
        vectors = analytic(ear, echoes.windows)
    else:
        vectors = np.sqrt(echoes.responses.clip(0), dtype=np.float64)
    vectors *= 1 / (np.sqrt(np.vecdot(vectors, vectors).real)[:, None] + 1e-30)
    return vectors


@dataclass(frozen=True)
class FitTest:
    """Each target's orthonormal `bases`, as targets × values × components, and its `limits` on the misfit.

    Complex bases are of waveforms, and real ones of responses. Components that a target lacks are zero.
    """

    bases: np.ndarray
    limits: np.ndarray

    @property
    def of_waveforms(self) -> bool:
        return self.bases.dtype.kind == "c"

    def misfits(self, vectors: np.ndarray) -> np.ndarray:
        """Each echo's misfit to each target, as echoes × targets. It is the logarithm of a ratio.

        For a waveform that is the strongest highlight left unexplained, over what the window's noise would
        leave. For a response it is the share of the energy that is left.
        """
        misfits = np.empty((len(vectors), len(self.bases)))
        for start in range(0, len(vectors), AT_ONCE):
            some = vectors[start : start + AT_ONCE]
            left = power(some - some @ self.bases @ self.bases.conj().mT)
            if self.of_waveforms:
                left.sort(axis=2)
                allowed = NOISE_PEAK * left[..., left.shape[2] // 2] + SLIGHT * power(some).max(axis=1)
                ratios = left[..., -1] / (allowed + 1e-30)
            else:
                ratios = left.sum(axis=2)
            misfits[start : start + AT_ONCE] = np.log(ratios.T + 1e-30)
        return misfits.clip(*WAVEFORM_MISFITS if self.of_waveforms else RESPONSE_MISFITS, out=misfits)

    def shares_kept(self, mean_misfits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The share of its ratio that each target keeps, after trains' first `counts` echoes: 1 if it fits.

        Each echo can take away at most half, so that a misfit alone settles no train before its fifth.
        """
        shares = np.exp(np.minimum(self.limits - mean_misfits, 0) / SOFTNESS)
        kept: np.ndarray = np.maximum(shares, np.maximum(0.5 ** counts[:, None], LEAST_SHARE))
        return kept
