"""The hypothesiser: all that can be said of a batch of pulses at once, without knowing the trains."""

from typing import NamedTuple

import numpy as np

from rt_sonar.bearings.geometry import unit_vectors
from rt_sonar.dsp.measures import SHAPE_BINS
from rt_sonar.dsp.pulses import Pulses
from rt_sonar.tracking.chains import PREDECESSORS, Chains, short_interval
from rt_sonar.tracking.likeness import REACH, direction_factor, earlier, likeness, range_factor

# The rate of strays that look like a pulse is their summed likeness to it, over the time that they span.
MEMORY_GAPS = 20  # train gaps after which a stray is forgotten
# Recent, or *young*, look-alikes may be a new source's own pulses. They count little, lest they hide it.
YOUNG_GAPS = 3.0  # a pulse is young for this many train gaps,
YOUNG_SHARE = 0.4  # or for this share of the span if that is shorter
YOUNG_LIKENESS = 0.01  # the greatest likeness with which a young pulse counts
WEIGHT_SCALE = 1 << 17  # weights are whole numbers whose sum float32 holds exactly
UNSEEN_WEIGHT = 0.001 * WEIGHT_SCALE  # stands for the strays that have not been heard yet

EVEN_RATIO = 1.3  # the most by which an even interval differs from the one before, either way
IN_STEP_LIKENESS = 0.01  # that a pulse needs to the one just before, to be in step with it
# This many even intervals in a row must be one source's, because two that click in turn soon drift apart.
LONG_RUN = 32
LONG_RUN_IN_A_BUZZ = 6
BUZZ_GAPS = 0.015  # of the train gap: the longest interval in a buzz

# A chain is traced if its rough score passes PROMISING × (the pulses a second + PROMISING_ADDED_PER_S).
PROMISING = 0.25
PROMISING_ADDED_PER_S = 2.0

LONG_AGO = -(1 << 52)  # the sample of the imaginary pulses that fill the memory at the start


class Hypotheses(NamedTuple):
    """One row for each new pulse. `likeness` and `weights` are bands, as `likeness.py` defines them.

    The rate of look-alikes, for each sample, is `(weights · chosen + unseen) × rate_scale`, where `chosen`
    marks the earlier pulses to count; `lookalike_rate` counts them all. `predecessors` are the pulses that
    most plausibly came before from the same source, best first, as counts of pulses back, padded with 0.
    `score` and `promise` are those of the links to them, as `Chains` describes. A pulse is `in_step` if it
    is like the one just before, and repeats that one's interval. It is `in_long_run` if many pulses in a row
    have repeated the interval, and `promising` if a chain that ends with it is worth tracing.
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
    in_long_run: np.ndarray


class Hypothesiser:
    """Compares each pulse with the `REACH` before it. `gap` and `start` are in samples."""

    def __init__(self, rate_hz: int, gap: int, start: int) -> None:
        self._rate_hz, self._gap, self._start = rate_hz, gap, start
        self._short = short_interval(rate_hz, gap)
        self._chains = Chains(gap, self._short)
        self._run = 0
        self._latest: Pulses = {
            "sample": np.full(REACH, LONG_AGO, np.float64),
            "level_db": np.zeros(REACH),
            "shape": np.zeros((REACH, 2, SHAPE_BINS), np.float32),
            "bearing_deg": np.full(REACH, np.nan),
            "elevation_deg": np.full(REACH, np.nan),
            "range_m": np.full(REACH, np.nan),
        }

    def push(self, pulses: Pulses, one_track_alone: bool) -> Hypotheses:
        """Compares each new pulse with those before it.

        That is skipped if `one_track_alone` is heard and every pulse continues its long run, as in a buzz.
        """
        known = {
            name: np.concatenate([old, pulses[name]]) for name, old in self._latest.items() if name in pulses
        }
        self._latest |= {name: column[-REACH:] for name, column in known.items()}
        samples = known["sample"]
        run = self._even_runs(samples)
        in_a_buzz = samples[REACH:] - samples[REACH - 1 : -1] < BUZZ_GAPS * self._gap
        in_long_run = run >= np.where(in_a_buzz, LONG_RUN_IN_A_BUZZ, LONG_RUN)
        if one_track_alone and in_long_run.all():
            return self._uncompared(in_long_run)

        ages = np.empty((len(run), REACH), np.float32)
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
        in_step = in_long_run | (run > 0) & (alike[:, -1] > IN_STEP_LIKENESS)
        links = back.T, score.T, promise.T
        return Hypotheses(alike, weights, rate_scale, rates, *links, promising, in_step, in_long_run)

    def _uncompared(self, in_long_run: np.ndarray) -> Hypotheses:
        count = len(in_long_run)
        self._chains.skip(count)
        band, rates = np.zeros((count, REACH), np.float32), np.zeros(count)
        back, promise = (
            np.zeros((count, PREDECESSORS), np.intp),
            np.zeros((count, PREDECESSORS, PREDECESSORS)),
        )
        return Hypotheses(
            band, band, rates, rates, back, back, promise, in_long_run, in_long_run, in_long_run
        )

    def _even_runs(self, samples: np.ndarray) -> np.ndarray:
        """For each new pulse, how many intervals in a row have been about as long as the one before."""
        intervals = samples[REACH - 1 :] - samples[REACH - 2 : -1]
        own, before = intervals[1:], intervals[:-1]
        even = (own < EVEN_RATIO * before) & (before < EVEN_RATIO * own) & (own <= self._gap)
        rows = np.arange(len(even))
        runs: np.ndarray = rows - np.maximum.accumulate(np.where(even, -1 - self._run, rows))
        self._run = int(runs[-1])
        return runs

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
