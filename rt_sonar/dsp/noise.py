"""The running estimate of the noise that echoes must stand out from."""

import math

import numpy as np

from rt_sonar.dsp.arrays import runs
from rt_sonar.dsp.trigger import Trigger

MEMORY = 32  # epochs behind each estimate
# One epoch's median, and the spread, are rough; they count only where they clearly exceed what is expected.
RISE_MARGIN = 1.15
SPREAD_MARGIN = 1.1
MOST_RAISED = 3  # the greatest factor on the threshold's decibels


class NoiseFloor:
    """Gives each epoch a floor and a threshold from the epochs before it; the first goes by itself.

    The floor is a median of medians, so even a buzz barely lifts it. Noise that is coloured or unsteady
    swings more than white noise does: if `adaptive`, the threshold rises with that spread. `crackling`
    marks the channels on which it could rise no further in the latest epochs, as when pulses have merged.
    """

    def __init__(self, trigger: Trigger, thresholds_db: np.ndarray, adaptive: bool, least: float) -> None:
        self._thresholds_db = thresholds_db[:, None]
        self.least = least
        white = math.log(trigger.noise_quantile(0) / trigger.noise_quantile(-1))
        self._usual_spread = SPREAD_MARGIN * white if adaptive else math.inf
        self._history: np.ndarray | None = None  # medians and spreads × channels × MEMORY
        self.crackling = np.zeros(len(thresholds_db), bool)

    def after(self, levels: np.ndarray) -> np.ndarray:
        """Floors and thresholds, as 2 × channels × epochs, for the epoch after each of these.

        `levels` is channels × epochs × frames. The first call's answer starts with the first epoch's own.
        """
        ranked = np.sort(levels)
        ranks = ranked.shape[-1] // 2, round(0.159 * ranked.shape[-1])
        medians, lows = (np.maximum(ranked[..., rank], self.least) for rank in ranks)
        newest = np.array([medians, np.log(medians / lows)])
        if self._history is None:
            history = np.repeat(newest[..., :1], MEMORY, axis=-1)
            history[1] = 0
        else:
            history = self._history[..., 1:]
        history = np.concatenate([history, newest], axis=-1)
        self._history = history[..., -MEMORY:]
        floors, spreads = np.sort(runs(history, MEMORY))[..., MEMORY // 2]
        floors = np.maximum(floors, history[0, :, MEMORY - 1 :] / RISE_MARGIN)
        raised = np.clip(spreads / self._usual_spread, 1, MOST_RAISED)
        self.crackling, thresholds_db = raised.max(axis=1) == MOST_RAISED, self._thresholds_db * raised
        return np.array([floors, 10 ** (thresholds_db / 10)], np.float32)
