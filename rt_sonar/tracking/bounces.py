"""Finds pulses that only repeat an earlier one: bounces off the surface, and a sperm whale's later pulses.

A bounce has its click's shape and its click's rhythm, so neither tells it from a second animal. What gives it
away is a delay that stays the same from click to click. Once such a *path* is known, its bounces are
explained as they come, even in a buzz, where several clicks lie between a click and its bounce.

A *doublet* is two similar pulses close together, which may be a click and its bounce. A chain *shadows* a
track if its pulses follow that track's echoes at one delay.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from rt_sonar.tracking.history import History
from rt_sonar.tracking.hypothesiser import Hypotheses
from rt_sonar.tracking.ledger import Ledger
from rt_sonar.tracking.likeness import REACH
from rt_sonar.tracking.track import Track

LONGEST_DELAY_GAPS = 0.04  # of the train gap: 20 ms by default, and more for slow clickers in deep water
# A bounce is at least WEAKER_DB under its click. It may be up to LOUDER_DB over it if its delay cannot be a
# train's interval, which is when the delay is under the share FAR_SHORTER of the time since the last bounce.
WEAKER_DB = 1.5
LOUDER_DB = 2.0
FAR_SHORTER = 0.1
WEAKEST_DB = 22.0  # a pulse that is further under a click than this is a target's echo of it, not a bounce
LIKE_ITS_CLICK = 0.01  # the likeness that makes a doublet
TIMING_SAMPLES = 25  # the error in a measured delay
DRIFT = 0.003  # the most that a delay changes for each sample that passes: 4.5 m/s over the speed of sound
SHADOWED = 0.6  # the share of a chain's pulses that must follow a track's echoes at one delay
MOST_PATHS = 8
# A chain's pulse is the bounce of a held click that is at most WAKE of the chain's interval before it, and
# whose likeness to it is at least LIKE_THE_CHAIN of the chain's usual one.
WAKE = 0.08
LIKE_THE_CHAIN = 0.1
# A chain is reverberation if the share REVERBERANT of its pulses follow a track's echoes this soon, in paces.
REVERBERATION = 0.05
REVERBERANT = 0.75
RARE = 0.4  # a doublet's likeness must pass this many times that of the look-alikes in one train gap
LOOSELY_ALIKE = 0.001  # the least likeness of a bounce to its click, and to the bounce before


@dataclass(slots=True)
class _Path:
    """A way by which bounces come `delay` after their clicks. The last to do so was `pulse`, at `sample`."""

    delay: int
    pulse: int
    sample: int

    def tolerance(self, now: int) -> float:
        return TIMING_SAMPLES + DRIFT * (now - self.sample)


def may_be_bounce(history: History, click: int, pulse: int) -> bool:
    """Whether a pulse is soon and weak enough after a click to be its bounce."""
    return (
        not history.ranged
        and 0 < history.interval(click, pulse) <= LONGEST_DELAY_GAPS * history.gap
        and -LOUDER_DB < history.level_db(click) - history.level_db(pulse) < WEAKEST_DB
    )


def is_weak_repeat(history: History, click: int, pulse: int) -> bool:
    """Whether a pulse may be a click's bounce, and is clearly the weaker."""
    weaker = history.level_db(pulse) < history.level_db(click) - WEAKER_DB
    return weaker and may_be_bounce(history, click, pulse)


def doublets(hypotheses: Hypotheses, gap: int) -> np.ndarray:
    """For each pulse, how far back its best predecessor is, if strays are seldom so alike; otherwise 0."""
    back = hypotheses.predecessors[:, 0]
    likeness = hypotheses.likeness[np.arange(len(back)), -back]
    return np.where(likeness > RARE * gap * hypotheses.lookalike_rate, back, 0)


def direct(history: History, chain: list[int]) -> list[int]:
    """The chain, with any pulse that is only the bounce of a held click replaced by that click.

    A click is not taken if the pause after it would then be longer than the train gap.
    """
    wake = WAKE * history.interval(chain[0], chain[-1]) / (len(chain) - 1)
    least = LIKE_THE_CHAIN * median(history.links(chain))
    clicks: list[int] = []  # from the last to the first
    for pulse, previous in pairwise([*reversed(chain), -1]):
        following = clicks[-1] if clicks else pulse
        since = max(history.sample(pulse) - wake, history.sample(following) - history.gap)
        earlier = (
            click
            for click in history.held(max(previous + 1, history.first_from(since, pulse)), pulse)
            if history.likeness(pulse, click) > least and may_be_bounce(history, click, pulse)
        )
        clicks.append(next(earlier, pulse))
    return clicks[::-1]


def without_own_bounces(history: History, chain: list[int]) -> list[int]:
    """The chain, less the weaker pulses that follow its others at one delay, if that is not its beat.

    A bounce that comes about halfway between two clicks makes the train seem twice as fast.
    """
    delays = dict(zip(chain[1:], history.intervals(chain), strict=True))
    weak = [pulse for click, pulse in pairwise(chain) if is_weak_repeat(history, click, pulse)]
    for delay in map(delays.__getitem__, weak):
        bounces = [pulse for pulse in chain[1:] if abs(delays[pulse] - delay) <= 2 * TIMING_SAMPLES]
        if len(bounces) > 1 and set(bounces) <= set(weak) and 2 * len(bounces) <= len(chain):
            return [pulse for pulse in chain if pulse not in bounces]
    return chain


class Bounces:
    """Learns paths in two ways: from two doublets with one delay, and from a chain that shadows a track."""

    def __init__(self, history: History, ledger: Ledger) -> None:
        self._history, self._ledger = history, ledger
        self.paths: list[_Path] = []
        self._doublets: list[_Path] = []  # paths that have been heard only once

    def by_known_path(self) -> bool:
        """Releases the newest pulse as a stray if it came by a known path."""
        history = self._history
        pulse, now = history.newest, history.now
        self.paths = [path for path in self.paths if now - path.sample <= history.gap]
        for path in self.paths:
            due, tolerance = now - path.delay, path.tolerance(now)
            click = history.first_from(due - tolerance, pulse)
            if click < pulse and history.sample(click) <= due + tolerance and self._fits(path, click):
                path.delay, path.pulse, path.sample = now - history.sample(click), pulse, now
                self._release(pulse)
                return True
        return False

    def by_new_path(self, click: int) -> bool:
        """Releases the newest pulse as a stray if it and this click repeat an earlier doublet."""
        history = self._history
        pulse, now = history.newest, history.now
        if history.likeness(pulse, click) < LIKE_ITS_CLICK or not may_be_bounce(history, click, pulse):
            return False
        new = _Path(now - history.sample(click), pulse, now)
        for old in self._doublets:
            if (
                2 * new.delay < now - old.sample <= history.gap
                and abs(new.delay - old.delay) <= old.tolerance(now)
                and history.is_held(old.pulse)
                and history.likeness(pulse, old.pulse) > LOOSELY_ALIKE
                and self._fits(old, click)
            ):
                self._learn(new, (old.pulse, pulse))
                return True
        self._doublets = [*self._doublets[1 - MOST_PATHS :], new]
        return False

    def shadow(self, chain: Sequence[int], tracks: list[Track]) -> bool:
        """Releases a chain as strays if it follows a track's echoes at one delay."""
        history = self._history
        for track in tracks:
            clicks = [echo for echo in track.echoes if echo >= chain[0] - REACH]
            followed = [
                [history.interval(click, pulse) for click in clicks if may_be_bounce(history, click, pulse)]
                for pulse in chain
            ]
            tolerance = TIMING_SAMPLES + DRIFT * track.rhythm.pace
            for delay in followed[-1] + followed[-2]:
                alike = sum(any(abs(other - delay) <= tolerance for other in own) for own in followed)
                if alike >= max(2, SHADOWED * len(chain)):
                    self._learn(_Path(delay, chain[-1], history.sample(chain[-1])), chain)
                    return True
            soon = REVERBERATION * track.rhythm.pace
            if sum(bool(own) and own[-1] < soon for own in followed) >= REVERBERANT * len(chain):
                for pulse in chain:
                    self._release(pulse)
                return True
        return False

    def _fits(self, path: _Path, click: int) -> bool:
        """Whether the newest pulse has the level and the shape of this click's bounce."""
        history = self._history
        loss_db = history.level_db(click) - history.level_db(history.newest)
        isolated = path.delay < FAR_SHORTER * (history.now - path.sample)
        like = history.likeness(history.newest, click) > LOOSELY_ALIKE
        return like and (-LOUDER_DB if isolated else WEAKER_DB) < loss_db < WEAKEST_DB

    def _learn(self, path: _Path, bounces: Sequence[int]) -> None:
        self.paths = [*self.paths[1 - MOST_PATHS :], path]
        for pulse in bounces:
            self._release(pulse)

    def _release(self, pulse: int) -> None:
        self._history.explain(pulse)
        self._ledger.stray(pulse, self._history.now)
