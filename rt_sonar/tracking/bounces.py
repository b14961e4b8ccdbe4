"""Finds pulses that only repeat an earlier one: bounces off the surface, and a sperm whale's later pulses.

A bounce has its click's looks and its click's rhythm, so neither tells it from a second animal. What gives it
away is a delay that stays the same from click to click. Once such a *path* is known, its bounces are
explained as they come, even in a buzz, where several clicks lie between a click and its bounce.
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
LOUDER_DB = 2.0  # the most by which a bounce outdoes its click
WEAKER_DB = 1.5  # the least by which it falls short, unless its delay is far too short to be the rhythm
FAR_SHORTER = 0.1  # of the time since the last bounce
WEAKEST_DB = 22.0  # a pulse that falls shorter still is a target's echo of an outgoing click
LIKE_ITS_CLICK = 0.01  # the likeness that makes a doublet
TIMING_SAMPLES = 25  # by which a path's delay seems to change, with the error in placing the pulses
DRIFT = 0.003  # by which it can change, for each sample that passes: 4.5 m/s over the speed of sound
SHADOWED = 0.6  # the share of a chain's pulses that must follow a track's echoes at one delay
MOST_PATHS = 8
WAKE = 0.08  # of a chain's interval: a held click this soon before one of its pulses may be the direct one
LIKE_THE_CHAIN = 0.1  # if it has this share of the chain's usual likeness
REVERBERATION = 0.05  # of a track's pace: a chain that mostly follows its echoes this soon is reverberation
RARE = 0.4  # a doublet's likeness must pass this many times that of the look-alikes in one train gap
LOOSELY_ALIKE = 0.001


@dataclass(slots=True)
class _Path:
    """`pulse` is the last one that came this way, at `sample`."""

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
    least = LIKE_THE_CHAIN * median(history.likeness(later, pulse) for pulse, later in pairwise(chain))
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
            if sum(bool(own) and own[-1] < soon for own in followed) >= 0.75 * len(chain):
                for pulse in chain:
                    self._release(pulse)
                return True
        return False

    def _fits(self, path: _Path, click: int) -> bool:
        """Whether the newest pulse has the level and the looks of this click's bounce."""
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
