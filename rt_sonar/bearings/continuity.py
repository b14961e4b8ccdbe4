"""Settles which cycle a pulse lies on, by where the pulses just before it seemed to come from.

A faint or distorted narrow-band click can fit a few directions about equally well. Only the true one recurs
from click to click. So each candidate's likelihood is multiplied by its support among the earlier pulses'
candidates. Nothing is averaged, and a clear pulse is never overruled. Support comes from what those pulses
showed by themselves and not from what was chosen for them, so a wrong choice does not spread.
"""

import numpy as np

from rt_sonar.bearings.direction import CANDIDATES
from rt_sonar.dsp.arrays import runs
from rt_sonar.dsp.pulses import Pulses, count, joined

EARLIER = 16  # pulses that can give support
MEMORY_S = 2.0
SAME_CYCLES = 0.15  # two candidates agree if their delays across the array differ by about this much, or less
NEW_SOURCE = 0.05  # the support that any direction has, in pulses
_REMEMBERED = ("sample", "candidate_cycles", "candidate_chances")


class Continuity:
    """The step that replaces the beamformer's candidates by the columns `bearing_deg` and `elevation_deg`."""

    def __init__(self, rate_hz: int) -> None:
        self._memory = MEMORY_S * rate_hz
        self._earlier: Pulses = {
            "sample": np.zeros(EARLIER, np.int64),
            "candidate_cycles": np.zeros((EARLIER, CANDIDATES, 3)),
            "candidate_chances": np.zeros((EARLIER, CANDIDATES)),
        }

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        if not pulses:
            return pulses, settled
        known = joined([self._earlier, pulses])
        self._earlier = {name: column[-EARLIER:] for name, column in known.items()}
        samples, cycles, chances = (pulses[name] for name in _REMEMBERED)
        # These have the earlier pulses along their last axis.
        then, their_cycles, their_chances = (
            np.moveaxis(runs(known[name][:-1].T, EARLIER), -2, 0) for name in _REMEMBERED
        )
        recent = samples[:, None] - then <= self._memory
        others = their_cycles.reshape(len(samples), 3, -1)
        squares = (
            np.vecdot(cycles, cycles)[..., None] - 2 * cycles @ others + (others**2).sum(axis=1)[:, None]
        )
        agreement = np.exp(np.maximum(squares / (-2 * SAME_CYCLES**2), -30))
        support = np.vecdot(agreement, (their_chances * recent[:, None]).reshape(len(samples), 1, -1))
        chosen = (chances * (NEW_SOURCE + support)).argmax(axis=1)
        bearings, elevations = pulses["candidate_angles"][np.arange(count(pulses)), chosen].T
        kept = {name: column for name, column in pulses.items() if not name.startswith("candidate_")}
        return kept | {"bearing_deg": bearings, "elevation_deg": elevations}, settled
