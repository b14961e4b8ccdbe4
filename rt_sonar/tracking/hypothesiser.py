"""The hypothesiser: all that can be said of a batch of pulses at once, without knowing the trains."""

from typing import NamedTuple

import numpy as np

from rt_sonar.bearings.geometry import unit_vectors
from rt_sonar.dsp.measures import SHAPE_BINS
from rt_sonar.dsp.pulses import Pulses, count
from rt_sonar.tracking.chains import PREDECESSORS, Chains, short_interval
from rt_sonar.tracking.even_runs import LONG_AGO, Evenness
from rt_sonar.tracking.likeness import REACH, direction_factor, earlier, likeness, range_factor

# The rate of strays that look like a pulse is their summed likeness to it, over the time that they span.
MEMORY_GAPS = 20  # train gaps after which a stray is forgotten
# Recent, or *young*, look-alikes may be a new source's own pulses. They count little, lest they hide it.
YOUNG_GAPS = 3.0  # a pulse is young for this many train gaps,
YOUNG_SHARE = 0.4  # or for this share of the span if that is shorter
YOUNG_LIKENESS = 0.01  # the greatest likeness with which a young pulse counts
WEIGHT_SCALE = 1 << 17  # weights are whole numbers whose sum float32 holds exactly
UNSEEN_WEIGHT = 0.001 * WEIGHT_SCALE  # stands for the strays that have not been heard yet

IN_STEP_LIKENESS = 0.01  # that a pulse needs to the one just before, to be in step with it

# A chain is traced if its rough score passes PROMISING × (the pulses a second + PROMISING_ADDED_PER_S).
PROMISING = 0.25
PROMISING_ADDED_PER_S = 2.0


class Hypotheses(NamedTuple):
    """One row for each new pulse. `likeness` and `weights` are bands, as `likeness.py` defines them.

    The rate of look-alikes, for each sample, is `(weights · chosen + unseen) × rate_scale`, where `chosen`
    marks the earlier pulses to count; `lookalike_rate` counts them all. `predecessors` are the pulses that
    most plausibly came before from the same source, best first, as counts of pulses back, padded with 0.
    `score` and `promise` are those of the links to them, as `Chains` describes. A pulse is `in_step` if it
    is like the one just before, and repeats that one's interval. It is `promising` if a chain that ends with
    it is worth tracing. A pulse in a long run is both.
    """

    likeness: np.ndarray
    weights: np.ndarray
    rate_scale: np.ndarray
    lookalike_rate: np.ndarray
    predecessors: np.ndarray
    score: np.ndarray
    promise: np.ndarray
    promising: np.ndarray
    in_step: np.ndarray


class Hypothesiser:
    """Compares each pulse with the `REACH` before it. `gap` and `start` are in samples."""

    def __init__(self, rate_hz: int, gap: int, start: int) -> None:
        self._rate_hz, self._gap, self._start = rate_hz, gap, start
        self._short = short_interval(rate_hz, gap)
        self._chains = Chains(gap, self._short)
        self._latest: Pulses = {
            "sample": np.full(REACH, LONG_AGO, np.float64),
            "level_db": np.zeros(REACH),
            "shape": np.zeros((REACH, 2, SHAPE_BINS), np.float32),
            "bearing_deg": np.full(REACH, np.nan),
            "elevation_deg": np.full(REACH, np.nan),
            "range_m": np.full(REACH, np.nan),
        }

    def push(self, pulses: Pulses, evenness: Evenness) -> Hypotheses:
        """Compares each new pulse with those before it."""
        known, in_long_run = self._remember(pulses), evenness.in_long_run
        samples = known["sample"]
        ages = np.empty((len(in_long_run), REACH), np.float32)
        np.subtract(samples[REACH:, None], earlier(samples), out=ages)
        alike = likeness(known["level_db"], known["shape"])
        if "bearing_deg" in known:
            # An unknown elevation counts as level.
            directions = unit_vectors(known["bearing_deg"], np.nan_to_num(known["elevation_deg"]))
            alike *= direction_factor(directions, ages / self._rate_hz)

        reached = ages[:, 0] + 1
        listened = samples[REACH:] - self._start + self._short
        spans = np.minimum(np.minimum(listened, MEMORY_GAPS * self._gap), reached)
        weights, rate_scale = self._weights(alike, ages, spans), 1 / (WEIGHT_SCALE * spans)
        rates = (weights @ np.ones(REACH, np.float32) + UNSEEN_WEIGHT) * rate_scale
        # Strays are spread over all ranges, so range has no part in their rate.
        if "range_m" in known:
            alike *= range_factor(known["range_m"], ages / self._rate_hz)

        back, score, promise = self._chains.push(alike, ages, rates, in_long_run)
        pulses_per_s = REACH * self._rate_hz / reached + PROMISING_ADDED_PER_S
        promising = in_long_run | (score.max(axis=0) > PROMISING * pulses_per_s)
        in_step = in_long_run | evenness.even & (alike[:, -1] > IN_STEP_LIKENESS)
        links = back.T, score.T, promise.T
        return Hypotheses(alike, weights, rate_scale, rates, *links, promising, in_step)

    def skip(self, pulses: Pulses) -> Hypotheses:
        """Remembers pulses that need no comparing, and gives hypotheses in which they are like no other."""
        self._remember(pulses)
        self._chains.skip(rows := count(pulses))
        band, rates, no = np.zeros((rows, REACH), np.float32), np.zeros(rows), np.zeros(rows, bool)
        back, promise = np.zeros((rows, PREDECESSORS), np.intp), np.zeros((rows, PREDECESSORS, PREDECESSORS))
        return Hypotheses(band, band, rates, rates, back, back, promise, no, no)

    def _remember(self, pulses: Pulses) -> Pulses:
        """Gives the columns of the `REACH` pulses before these, and of these."""
        known = {
            name: np.concatenate([old, pulses[name]]) for name, old in self._latest.items() if name in pulses
        }
        self._latest |= {name: column[-REACH:] for name, column in known.items()}
        return known

    def _weights(self, alike: np.ndarray, ages: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """The band of what each earlier pulse, if it is a stray, adds to a pulse's rate of look-alikes."""
        young = np.minimum(YOUNG_SHARE * spans, YOUNG_GAPS * self._gap).astype(np.float32)
        # These two lines give each pulse a cap: YOUNG_LIKENESS if it is young, and otherwise far more than 1.
        weights: np.ndarray = ages - young[:, None]
        np.maximum(weights, YOUNG_LIKENESS, out=weights)
        np.minimum(weights, alike, out=weights)
        np.minimum(weights, 1, out=weights)
        weights *= WEIGHT_SCALE
        weights *= ages <= MEMORY_GAPS * self._gap
        np.rint(weights, out=weights)
        return weights
