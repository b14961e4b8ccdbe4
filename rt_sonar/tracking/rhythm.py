"""When a source's next pulse is due, learnt from its inter-click intervals."""

from collections.abc import Sequence
from functools import reduce
from math import sqrt

MISSES = (0.9, 0.06, 0.025, 0.015)  # the chances that 0, 1, 2 or 3 pulses in a row go unheard
FIRST_JITTER = 0.1  # the share by which a new source's intervals are taken to vary
LEAST_JITTER = 0.02
FIRST_ERRATIC = 0.1  # the share of a new source's pulses that are taken to keep no beat
LEAST_ERRATIC = 0.05
MOST_ERRATIC = 0.95
PACE_GAIN = 0.5  # how far each interval moves the pace: enough to follow a glide into a buzz
HABIT_GAIN = 0.22  # how far each interval moves the jitter and the erratic share

_MOST_MISSED = len(MISSES)
_STUDENT_PEAK = 0.3676  # the density at 0 of Student's t with three degrees of freedom
_LATEST = 0.6  # of a pace; a pulse that is later than this on one beat is early on the next


class Rhythm:
    """A source's `pace`, which is its running interval in samples, and how well it keeps it.

    The next interval is a mixture of two cases. *On the beat* it is Student's t about a whole number of
    paces, with this `variance` for each. The share `erratic` is log-logistic about the pace instead, which
    allows any interval at all.
    """

    __slots__ = ("erratic", "pace", "variance")

    def __init__(self, pace: float, variance: float, erratic: float) -> None:
        self.pace, self.variance, self.erratic = pace, variance, erratic

    @classmethod
    def first(cls, interval: int) -> "Rhythm":
        """The rhythm of a source of which one interval is known."""
        return cls(float(interval or 1), FIRST_JITTER**2, FIRST_ERRATIC)

    @classmethod
    def of(cls, intervals: Sequence[int]) -> "Rhythm":
        """The rhythm after these intervals."""
        return reduce(cls.after, intervals[1:], cls.first(intervals[0]))

    def density(self, interval: int) -> float:
        """The chance, for each sample, that the next pulse comes `interval` samples after the last."""
        erratic, on_beat, _ = self._cases(interval)
        return (erratic + on_beat) / self.pace

    def after(self, interval: int) -> "Rhythm":
        """The rhythm once a pulse has come after this interval. Each case counts as far as it is likely."""
        erratic, on_beat, beats = self._cases(interval)
        erratic /= erratic + on_beat
        on_beat, paces = 1.0 - erratic, interval / self.pace
        error = paces / beats - 1.0
        step = on_beat * error + erratic * (paces - 1.0) / (paces + 1.0)
        variance = error * error * beats + LEAST_JITTER * LEAST_JITTER
        share = LEAST_ERRATIC + (MOST_ERRATIC - LEAST_ERRATIC) * erratic
        return Rhythm(
            self.pace + self.pace * PACE_GAIN * step,
            self.variance + HABIT_GAIN * on_beat * (variance - self.variance),
            self.erratic + HABIT_GAIN * (share - self.erratic),
        )

    def _cases(self, interval: int) -> tuple[float, float, float]:
        """The densities of `interval / pace` if erratic and if on the beat, and the nearest beat."""
        paces = (interval or 1) / self.pace
        spread = 1.0 + paces * paces
        erratic = self.erratic * 2.0 * paces / (spread * spread)
        missed = 0 if paces < 1.0 + _LATEST else int(paces - _LATEST)
        beats = missed + 1.0
        if missed >= _MOST_MISSED:
            return erratic, 0.0, beats
        variance, error = self.variance * beats, paces - beats
        tail = 1.0 + error * error / (3.0 * variance)
        on_beat = (1.0 - self.erratic) * MISSES[missed] * _STUDENT_PEAK / (tail * tail * sqrt(variance))
        return erratic, on_beat, beats
