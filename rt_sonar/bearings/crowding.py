"""Keeps a click from being mistaken for its neighbour, on an array that sound takes long to cross.

In a buzz, or with a bounce close behind, several like pulses lie within the delays that the array allows.
Such a pulse is *crowded*: the one that was found on another hydrophone may not be the same. Its direction is
then far off, and its time on the first hydrophone may be its neighbour's.
"""

import numpy as np

from rt_sonar.bearings.geometry import unit_vectors
from rt_sonar.dsp.pulses import Pulses, taken

SAME_S = 40e-6  # two pulses that reach the first hydrophone within this time are one
REMEMBERED = 32  # pulses that kept their directions
WITNESSES = 3  # of those, that must have come from a crowded pulse's direction
MEMORY_S = 0.5
SAME_DEG = 0.2  # how far apart the directions of one source's pulses can be,
TURNING_DEG_PER_S = 6.0  # and how that grows with the time between them


class Crowding:
    """The step that withholds a crowded pulse's direction, unless the pulses just before it bear that out.

    Only pulses that kept their own directions are witnesses. So the slower clicks that lead into a buzz hand
    their direction on through it, and a buzz that is heard without them has none. A crowded pulse that is
    found twice is passed on once. The step removes the column `crowded`.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._last_sample, self._last_crowded = -rate_hz, False
        self._witnesses = np.empty((0, 3))  # the time, bearing and elevation of each

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        if not pulses:
            return pulses, settled
        pulses = dict(pulses)
        samples, crowded = pulses["sample"], pulses.pop("crowded")
        again = samples - np.append(self._last_sample, samples[:-1]) <= SAME_S * self._rate_hz
        again &= crowded | np.append(self._last_crowded, crowded[:-1])
        self._last_sample, self._last_crowded = int(samples[-1]), bool(crowded[-1])

        told = np.column_stack([samples / self._rate_hz, pulses["bearing_deg"], pulses["elevation_deg"]])
        keeps, start = np.isfinite(pulses["bearing_deg"]), 0
        for row in np.flatnonzero(crowded & keeps).tolist():
            self._remember(told[start:row][keeps[start:row]])
            keeps[row], start = self._borne_out(told[row]), row
        self._remember(told[start:][keeps[start:]])
        for name in ("bearing_deg", "elevation_deg"):
            pulses[name] = np.where(keeps, pulses[name], np.nan)
        return taken(pulses, ~again) if again.any() else pulses, settled

    def _remember(self, told: np.ndarray) -> None:
        self._witnesses = np.concatenate([self._witnesses, told])[-REMEMBERED:]

    def _borne_out(self, told: np.ndarray) -> bool:
        times_s, bearings, elevations = np.vstack([self._witnesses, told]).T
        toward = unit_vectors(bearings, np.where(np.isnan(elevations), 0, elevations))
        ages_s = times_s[-1] - times_s[:-1]
        near = toward[:-1] @ toward[-1] >= np.cos(np.radians(SAME_DEG + TURNING_DEG_PER_S * ages_s))
        return bool(np.count_nonzero(near & (ages_s <= MEMORY_S)) >= WITNESSES)
