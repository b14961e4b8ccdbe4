"""The initiator: finds new sources among the held pulses.

The hypothesiser's rough scores say where to look. From such a pulse the best chain is traced backward, and
its evidence against "these are strays", a log likelihood ratio, is worked out in full.
"""

from itertools import pairwise
from math import inf, log
from statistics import median_high

import numpy as np

from rt_sonar.tracking.bounces import direct, is_weak_repeat, without_own_bounces
from rt_sonar.tracking.chains import RIVAL, first_density, short_interval
from rt_sonar.tracking.even_runs import EVEN_RATIO, LONG_RUN_IN_A_BUZZ
from rt_sonar.tracking.history import QUIET_STRAYS, History
from rt_sonar.tracking.likeness import REACH, UNLIKE
from rt_sonar.tracking.rhythm import Rhythm

LEAST_PULSES = 4
MOST_PULSES = 16
# A link with less than this share of the chain's usual likeness probably joins two sources. Near the chain's
# start it is cut off, with what came before. Near its end, the chain waits to see which source goes on.
WEAK_LINK = 0.05
# A pulse that a chain has skipped needs a share of that usual likeness to join it. The first share is tried
# first, and suits quiet water. The second leaves out snaps.
SKIPPED_LIKENESSES = (0.002, 0.1)
ROUGHLY_EVEN = 2.2  # the longest interval over the shortest. Two sources that take turns are seldom so even.
WAKE = 0.05  # of an interval: pulses this soon after a chain's own are its reverberation, not strays
STRANGER_LIKENESS = 0.0006  # what any other pulse heard meanwhile adds to the rate of look-alikes
LINK_COST = 0.3  # the evidence that each link loses for having been picked from several
# A chain needs EVIDENCE + log(strays a second + LEAST_STRAYS_PER_S), as more strays form more chance chains.
EVIDENCE = 3.3
LEAST_STRAYS_PER_S = 0.5
SWAMPED_PER_S = 350  # among more strays than this, no chain begins a track

# A *flurry* is a sudden rise in the rate of pulses, as when a shower begins. The rate of look-alikes has not
# caught up with it, so a chain within it must stand out by its rhythm or by a close likeness. The flurry is
# what exceeds USUAL_TIMES × the rate of the last `REACH` pulses + USUAL_ADDED_PER_S.
USUAL_TIMES = 2
USUAL_ADDED_PER_S = 100
FLURRY_LIKENESS = 0.005  # what each of its pulses adds to the rate of look-alikes

# A *quiet burst* is a few pulses between two pauses, in water that has almost no strays.
STEADY_PULSES = 5  # that keep a beat are a source before the second pause has come
QUIET_LIKENESS = 0.001  # the likeness that each of its pulses needs to one of the three before
CLEAR_LIKENESS = 0.02  # a likeness that strays seldom have to each other
QUIET_EVIDENCE = 5.0  # the log of the odds that it needs against being strays that fell together
CLEAR_ECHO_DB = 20.0  # with --range, echoes this far over the noise join a burst whatever their shape


class Initiator:
    """Each method that looks for a source returns its pulses in order, or none if there is no source."""

    def __init__(self, history: History, rate_hz: int) -> None:
        self._history, self._rate_hz = history, rate_hz
        self._short = short_interval(rate_hz, history.gap)
        self.has_refused = False  # set when a chain is passed over because of too many strays

    def source(self, scores: np.ndarray, in_long_run: bool) -> list[int]:
        """The source whose latest pulse is the newest. `scores` are those of that pulse's links."""
        history = self._history
        if in_long_run:
            chain = history.held(history.newest - LONG_RUN_IN_A_BUZZ, history.newest + 1)
        else:
            chain = self._traced(scores.tolist())
        links = history.links(chain)
        while len(chain) >= LEAST_PULSES and min(links[:2]) <= WEAK_LINK * median_high(links[1:]):
            del chain[0], links[0]
        if len(chain) < LEAST_PULSES:
            return []
        if history.strays_outpace(SWAMPED_PER_S / self._rate_hz):
            self.has_refused = True
            return []
        if min(links[-3:]) < WEAK_LINK * median_high(links):
            return []
        proved = self._proved(without_own_bounces(history, direct(history, chain)))
        return proved and self._with_skipped(proved)

    def steady_burst(self) -> list[int]:
        """The latest pulses, if they are the first after a pause, and keep a beat."""
        history, first = self._history, self._history.newest + 1 - STEADY_PULSES
        if history.interval(first - 1, first) <= history.gap:
            return []
        chain = history.held(first, history.newest + 1)
        if len(chain) < STEADY_PULSES:
            return []
        intervals = history.intervals(chain)
        steady = max(intervals) < min(EVEN_RATIO * min(intervals), history.gap)
        return chain if steady and median_high(history.links(chain)) > QUIET_LIKENESS else []

    def quiet_burst(self, burst: range) -> list[int]:
        """The similar pulses of a burst, whatever their rhythm, if strays are too rare to explain them."""
        history = self._history
        if len(burst) < 2 or not all(map(history.is_held, burst)):
            return []
        chain = [burst[0]]
        for pulse in burst[1:]:
            # A rough target's echo changes from ping to ping, but a clear echo in range is never a stray.
            clear = history.ranged and min(map(history.level_db, (chain[-1], pulse))) >= CLEAR_ECHO_DB
            if (
                (clear or max(history.likeness(pulse, earlier) for earlier in chain[-3:]) > QUIET_LIKENESS)
                and history.interval(chain[-1], pulse) <= history.gap
                and not is_weak_repeat(history, chain[-1], pulse)
            ):
                chain.append(pulse)
        return direct(history, chain) if len(chain) > 1 and self._stands_out(chain) else []

    def _stands_out(self, chain: list[int]) -> bool:
        """Whether the strays within memory are too few to have made a chain of this length and likeness."""
        history = self._history
        memory = min(history.memory, history.now - history.start)
        strays = history.unexplained_since(history.now - memory) - len(chain)
        if strays <= 0 or (strays <= QUIET_STRAYS and median_high(history.links(chain)) > CLEAR_LIKENESS):
            return True
        return (len(chain) - 1) * log(memory / history.gap / strays) > QUIET_EVIDENCE

    def _traced(self, scores: list[float]) -> list[int]:
        """Follows the best links back from the newest pulse, for as long as each raises the chain's score."""
        history = self._history
        pulse, least = history.newest, 0.0
        chain = [pulse]
        while len(chain) < MOST_PULSES:
            chosen = None
            for link, back in enumerate(history.predecessors(pulse)):
                if scores[link] > least and back and history.is_held(pulse - back):
                    least, chosen = scores[link], (link, back)
            if not chosen:
                break
            scores, least = history.promise(pulse, chosen[0]), 1.0
            pulse -= chosen[1]
            chain.append(pulse)
        return chain[::-1]

    def _proved(self, chain: list[int]) -> list[int]:
        """The chain, if its evidence is enough, less any first pulses that only weaken it."""
        history = self._history
        since = history.sample(chain[0])
        # From the newest pulse backward, as the doubtful end of a chain is its start.
        evidence, most, count, rhythm = 0.0, -inf, 0, None
        with history.supposing_explained(self._with_wakes(chain)):
            stray_rate = history.unexplained_since(since) / (history.now - since + 1)
            others = STRANGER_LIKENESS * stray_rate + FLURRY_LIKENESS * self._flurry_rate(chain, stray_rate)
            for pulses, (pulse, earlier) in enumerate(pairwise(reversed(chain)), 2):
                if (interval := history.interval(earlier, pulse)) > history.gap:
                    break
                density = rhythm.density(interval) if rhythm else first_density(interval, self._short)
                likeness = history.likeness(pulse, earlier) + UNLIKE
                rivals = RIVAL * likeness / rhythm.pace if rhythm else 0
                rate = history.lookalike_rate(pulse) + others + rivals
                evidence += log(density * likeness / rate) - LINK_COST
                if evidence > most:
                    most, count = evidence, pulses
                rhythm = rhythm.after(interval) if rhythm else Rhythm.first(interval)
        needed = EVIDENCE + log(stray_rate * self._rate_hz + LEAST_STRAYS_PER_S)
        return chain[-count:] if count >= LEAST_PULSES and most > needed else []

    def _with_skipped(self, chain: list[int]) -> list[int]:
        """The chain, with the like pulses that it has skipped, if its intervals are then roughly even.

        Every second or third pulse of an uneven train keeps a better beat than the train itself does.
        """
        history = self._history
        skipped = {
            own: max(history.links([pulse, own, later]))
            for pulse, later in pairwise(chain)
            for own in history.held(pulse + 1, later)
            if not is_weak_repeat(history, pulse, own)
        }
        usual = median_high(history.links(chain))
        for share in SKIPPED_LIKENESSES if skipped else ():
            whole = sorted([*chain, *(own for own, alike in skipped.items() if alike > share * usual)])
            intervals = history.intervals(whole)
            if max(intervals) < ROUGHLY_EVEN * min(intervals):
                return whole
        return chain

    def _flurry_rate(self, chain: list[int], stray_rate: float) -> float:
        """How far the rate of strays and of the chain's own pulses exceeds what is usual."""
        history = self._history
        rate = stray_rate + (len(chain) - 1) / (history.interval(chain[0], chain[-1]) + 1)
        usual = REACH / (history.interval(history.newest - REACH, history.newest) + 1)
        return max(0, rate - USUAL_TIMES * usual - USUAL_ADDED_PER_S / self._rate_hz)

    def _with_wakes(self, chain: list[int]) -> list[int]:
        """The chain's pulses, and the held pulses that follow each so soon as to be its reverberation."""
        history = self._history
        wake = WAKE * history.interval(chain[0], chain[-1]) / (len(chain) - 1)
        return [
            pulse
            for first, stop in pairwise([*chain, history.newest + 1])
            for pulse in range(first, history.first_from(history.sample(first) + wake + 1, stop))
            if history.is_held(pulse)
        ]
