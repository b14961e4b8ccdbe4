"""The associator: which track a pulse continues, at once or with hindsight.

Every choice is a likelihood ratio. Its numerator is the density with which the track would give a pulse at
that time, with that shape and level. Its denominator is the rate at which anything else would: the strays
that look like the pulse, and a *rival*, which is a similar source that has not been recognised yet.
"""

from collections.abc import Iterable

from rt_sonar.tracking.bounces import may_be_bounce
from rt_sonar.tracking.history import History
from rt_sonar.tracking.likeness import REACH
from rt_sonar.tracking.track import Track

# A rival's pulses for each of the track's. A pulse that is taken at once may be taking the place of a better
# one that is about to come. With hindsight, it is known that none came.
RIVAL = 0.1
RIVAL_WITH_HINDSIGHT = 0.0005
RIVAL_LIKENESS_POWER = 1.2  # the less a track's echoes resemble each other, the less still does a rival's

# The likelihood ratio that a pulse needs to be taken.
AT_ONCE = 0.7
BETWEEN_ECHOES = 7.5
BEFORE_THE_FIRST = 4.0
AFTER_THE_LAST = 0.4

# The share of a track's usual likeness below which a pulse is not considered.
LEAST_LIKENESS = 0.01
LEAST_LIKENESS_AT_ONCE = 0.05
LEAST_LIKENESS_BEFORE = 0.1

# In quiet water likeness is ignored. A pulse is taken if its interval's density, times the pace, passes this.
QUIET_AT_ONCE = 0.3
QUIET_BETWEEN = 0.3
QUIET_AT_AN_END = 0.05

OFF_BEAT = 0.6  # of the pace: a pulse that comes sooner, and may be the last echo's bounce, is not taken


class Associator:
    """Only chooses among pulses and tracks. The tracker acts on its answers."""

    def __init__(self, history: History) -> None:
        self._history = history

    def best_track(self, tracks: list[Track], lookalike_rate: float) -> Track | None:
        """The track that the newest pulse continues, or None if that is in doubt.

        `lookalike_rate` counts explained pulses too, so it is an upper bound that often saves a sum.
        """
        history, chosen, most = self._history, None, 0.0
        pulse = history.newest
        for track in tracks:
            likeness = track.likeness(pulse, history)
            if likeness < LEAST_LIKENESS_AT_ONCE * track.usual_likeness:
                if len(tracks) == 1 and self._is_due_and_alone(track):
                    return track
                continue
            density = track.rhythm.density(history.now - track.last_sample) * likeness
            # The ratio passes AT_ONCE if the rate of look-alikes is under this.
            spare = density / AT_ONCE - RIVAL * _rival_rate(track)
            if (
                density > most
                and spare > 0
                and (spare > lookalike_rate or spare > history.lookalike_rate(pulse))
                and not self._too_soon(track, track.last, pulse)
            ):
                chosen, most = track, density
        return chosen

    def _is_due_and_alone(self, track: Track) -> bool:
        """Whether the newest pulse keeps the track's beat, and no stray was heard in the last train gap."""
        history, rhythm = self._history, track.rhythm
        return (
            track.last == history.newest - 1
            and not history.ranged
            and rhythm.density(history.now - track.last_sample) * rhythm.pace > QUIET_AT_ONCE
            and history.unexplained_since(history.now - history.gap) == 1
        )

    def between(self, track: Track, first: int, last: int) -> list[int]:
        """The held pulses that the track must have passed over between two of its echoes, in order."""
        if not 1 < last - first <= REACH:
            return []
        history, density = self._history, track.rhythm.density
        quiet = last - first <= 3 and history.is_quiet()
        chosen, most = None, BETWEEN_ECHOES
        for pulse in history.held(first + 1, last):
            likeness = (history.likeness(pulse, first) + history.likeness(last, pulse)) / 2
            unlike = likeness < LEAST_LIKENESS * track.usual_likeness and not quiet
            if unlike or self._too_soon(track, first, pulse):
                continue
            before, after = history.interval(first, pulse), history.interval(pulse, last)
            detour = density(before) * density(after) / density(before + after)
            ratio = detour * likeness / self._other_rate(track, history.lookalike_rate(pulse))
            if quiet:
                ratio = max(ratio, BETWEEN_ECHOES * detour * track.rhythm.pace / QUIET_BETWEEN)
            if ratio > most:
                chosen, most = pulse, ratio
        if chosen is None:
            return []
        return [*self.between(track, first, chosen), chosen, *self.between(track, chosen, last)]

    def before(self, track: Track, first: int) -> int | None:
        """The held pulse that came before the track's first echo, if any did."""
        history, quiet = self._history, self._history.is_quiet()
        rate = history.lookalike_rate(first)
        ratios = (
            (self._ratio(track, pulse, first, max(rate - history.weight(first, pulse), 0), quiet), pulse)
            for pulse in history.held(history.first_from(history.sample(first) - history.gap, first), first)
            if quiet or history.likeness(first, pulse) > LEAST_LIKENESS_BEFORE * track.usual_likeness
        )
        return _best(ratios, BEFORE_THE_FIRST)

    def after(self, track: Track) -> int | None:
        """The held pulse that came after the track's last echo, if any did, once the gap has run out."""
        history, quiet, last = self._history, self._history.is_quiet(), track.last
        ratios = (
            (self._ratio(track, last, pulse, history.lookalike_rate(pulse), quiet), pulse)
            for pulse in history.held(last + 1, min(last + REACH, history.newest) + 1)
            if quiet or history.likeness(pulse, last) > LEAST_LIKENESS * track.usual_likeness
        )
        return _best(ratios, AFTER_THE_LAST)

    def _ratio(self, track: Track, earlier: int, later: int, lookalike_rate: float, quiet: bool) -> float:
        """The likelihood ratio of a link at either end of a track."""
        if self._too_soon(track, earlier, later):
            return 0.0
        density = track.rhythm.density(self._history.interval(earlier, later))
        if quiet and density * track.rhythm.pace > QUIET_AT_AN_END:
            return BEFORE_THE_FIRST * density * track.rhythm.pace / QUIET_AT_AN_END
        return density * self._history.likeness(later, earlier) / self._other_rate(track, lookalike_rate)

    def _other_rate(self, track: Track, lookalike_rate: float) -> float:
        return lookalike_rate + RIVAL_WITH_HINDSIGHT * _rival_rate(track)

    def _too_soon(self, track: Track, earlier: int, later: int) -> bool:
        """Whether the later pulse is far too early for the track's beat, and may be a bounce instead."""
        history = self._history
        early = history.interval(earlier, later) < OFF_BEAT * track.rhythm.pace
        return early and may_be_bounce(history, earlier, later)


def _rival_rate(track: Track) -> float:
    """The rate of look-alikes from a rival that keeps the track's own pace."""
    likeness: float = track.usual_likeness**RIVAL_LIKENESS_POWER
    return track.wariness * likeness / track.rhythm.pace


def _best(ratios: Iterable[tuple[float, int]], needed: float) -> int | None:
    ratio, pulse = max(ratios, default=(0.0, None))
    return pulse if ratio > needed else None
