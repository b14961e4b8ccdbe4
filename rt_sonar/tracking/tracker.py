"""The tracker of one channel or one array, which puts the other parts to work on each pulse in turn."""

from itertools import pairwise
from operator import attrgetter
from statistics import geometric_mean

import numpy as np

from rt_sonar.dsp.pulses import Pulses, taken
from rt_sonar.tracking.associator import Associator
from rt_sonar.tracking.bounces import Bounces, doublets
from rt_sonar.tracking.even_runs import Evenness, EvenRuns
from rt_sonar.tracking.history import History
from rt_sonar.tracking.hypothesiser import Hypotheses, Hypothesiser
from rt_sonar.tracking.initiator import SWAMPED_PER_S, Initiator
from rt_sonar.tracking.ledger import Ledger, Released
from rt_sonar.tracking.likeness import UNLIKE
from rt_sonar.tracking.rhythm import Rhythm
from rt_sonar.tracking.track import Track

RESUMES = 0.1  # of the usual likeness: a new chain that is this like a paused track continues it
# A channel whose noise crackles is swamped if it has lately given this many strays within this time.
CRACKLING_STRAYS = 24
CRACKLING_S = 0.6
_NEVER = 1 << 62


class Tracker:
    """Gives each pulse to a train, or releases it as a stray. `start` is the first sample heard.

    A pulse meets one of four fates as it comes. It is a known bounce; it continues a track; it completes a
    chain of held pulses, which then begins a track; or it is held. A held pulse can still be taken with
    hindsight, and becomes a stray when its wait runs out. A track ends after a pause of one train gap.
    Pulses that are `ranged` are one echo for each outgoing click, so none of them is a bounce.
    """

    def __init__(
        self, rate_hz: int, train_gap_s: float, train_limit_s: float, start: int = 0, ranged: bool = False
    ) -> None:
        self._rate_hz, gap = rate_hz, max(1, round(train_gap_s * rate_hz))
        self._even_runs = EvenRuns(gap)
        self._hypothesiser = Hypothesiser(rate_hz, gap, start)
        self._history = History(gap, start, ranged)
        self._ledger = Ledger(round(train_limit_s * rate_hz))
        self._associator = Associator(self._history)
        self._bounces = Bounces(self._history, self._ledger)
        self._initiator = Initiator(self._history, rate_hz)
        self._tracks: list[Track] = []
        self._burst = 0  # the first pulse since the last pause in which nothing was heard
        self._due = _NEVER  # no pause reaches the train gap before this sample

    @property
    def first_held(self) -> int:
        """The index of the first pulse that may not have been released yet."""
        return self._history.first_held

    def is_swamped(self, crackling: bool) -> bool:
        """Whether strays came too thickly, in the latest push, for a new train to be told from chance.

        In `crackling` noise most pulses have merged, and only the loudest are still heard as strays.
        """
        history = self._history
        if self._initiator.has_refused:
            return True
        if crackling:
            return history.strays_crowded(CRACKLING_STRAYS, CRACKLING_S * self._rate_hz)
        return history.strays_outpace(SWAMPED_PER_S / self._rate_hz)

    def push(self, pulses: Pulses, settled: int) -> Released:
        """Takes pulses in time order, and releases all that is decided before the sample `settled`.

        It reads `sample`, `level_db` and `shape`, and any `bearing_deg`, `elevation_deg` and `range_m`.
        """
        self._initiator.has_refused = False
        for evenness in self._even_runs.push(pulses["sample"]) if pulses else ():
            part = taken(pulses, evenness.rows)
            samples, levels_db = part["sample"], part["level_db"]
            if self._hears_one_track_alone() and evenness.in_long_run.all():
                self._history.extend(samples, levels_db, self._hypothesiser.skip(part))
                self._add_run(self._tracks[0], samples)
            else:
                self._history.extend(
                    samples, levels_db, hypotheses := self._hypothesiser.push(part, evenness)
                )
                self._judge(samples, hypotheses, evenness)
        self._expire(settled)
        return self._ledger.release(*self._history.lapse(settled))

    def _hears_one_track_alone(self) -> bool:
        """Whether the only track took the last two pulses, and no bounces are expected."""
        tracks, newest = self._tracks, self._history.newest
        return len(tracks) == 1 and tracks[0].echoes[-2] == newest - 1 and not self._bounces.paths

    def _judge(self, samples: np.ndarray, hypotheses: Hypotheses, evenness: Evenness) -> None:
        """Gives each new pulse its fate. The cheap cases, of a steady train heard alone, are tried first."""
        history, tracks, bounces = self._history, self._tracks, self._bounces
        first = history.newest + 1
        columns = (
            samples,
            evenness.even,
            hypotheses.in_step,
            evenness.in_long_run,
            hypotheses.lookalike_rate,
            doublets(hypotheses, history.gap),
            hypotheses.promising,
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for pulse, (sample, even, in_step, in_long_run, rate, doublet, promising) in enumerate(rows, first):
            if sample > self._due:
                self._expire(sample)
            self._due = min(self._due, sample + history.gap)
            history.newest, history.now = pulse, sample
            if bounces.paths and bounces.by_known_path():
                continue
            if in_long_run and (track := next((own for own in tracks if own.last >= pulse - 2), None)):
                if history.is_held(pulse - 1):  # The track had settled on every other pulse.
                    self._add(track, pulse - 1)
                history.explain(pulse)
                track.keep_pace(range(pulse, pulse + 1), history)
                self._ledger.echo(track, pulse, sample, sample)
            elif in_step and len(tracks) == 1 and tracks[0].echoes[-2] == pulse - 2:
                self._add(tracks[0], pulse)
            elif tracks and (track := self._associator.best_track(tracks, rate)):
                self._continue(track, pulse)
            elif doublet and bounces.by_new_path(pulse - doublet):
                continue
            elif (chain := even and self._initiator.steady_burst()) or promising:
                self._begin(chain or self._initiator.source(hypotheses.score[pulse - first], in_long_run))

    def _add(self, track: Track, pulse: int) -> None:
        history = self._history
        sample = history.sample(pulse)
        track.learn(pulse, sample, track.likeness(pulse, history))
        history.explain(pulse)
        self._ledger.echo(track, pulse, sample, history.now)

    def _add_run(self, track: Track, samples: np.ndarray) -> None:
        """Gives a track all the new pulses, which continue its long run. This is what makes a buzz cheap."""
        history = self._history
        pulses = range(history.newest + 1, history.newest + 1 + len(samples))
        history.explain_up_to(pulses)
        track.keep_pace(pulses, history)
        self._ledger.run(track, pulses.start, samples)

    def _continue(self, track: Track, pulse: int) -> None:
        """Gives a track a pulse, after any held pulses that it must have passed over on the way."""
        for own in (*self._associator.between(track, track.last, pulse), pulse):
            self._add(track, own)

    def _begin(self, chain: list[int]) -> None:
        """Makes a track of a chain, unless it is a track's bounces or a paused track's change of pace."""
        if not chain or self._bounces.shadow(chain, self._tracks):
            return
        new, (first, *others) = self._with_hindsight(chain)
        if track := self._paused_source_of([first, *others[:2]], new.usual_likeness):
            self._continue(track, first)
            track.rhythm = new.rhythm
        else:
            self._tracks.append(track := new)
            self._ledger.echo(track, first, track.last_sample, self._history.now)
        for pulse in others:
            self._add(track, pulse)
        self._due = min(self._due, track.last_sample + self._history.gap)

    def _with_hindsight(self, chain: list[int]) -> tuple[Track, list[int]]:
        """Completes a chain with the held pulses before and within it that are its source's.

        Returns a track that has taken only the first pulse so far, and all the pulses.
        """
        history, associator = self._history, self._associator
        for pulse in chain:
            history.explain(pulse)
        rhythm = Rhythm.of(history.intervals(chain)[::-1])
        usual = geometric_mean([likeness + UNLIKE for likeness in history.links(chain)])
        backward = Track(chain[0], history.sample(chain[0]), rhythm, usual)
        while (pulse_before := associator.before(backward, chain[0])) is not None:
            backward.rhythm = backward.rhythm.after(history.interval(pulse_before, chain[0]))
            chain = [pulse_before, *chain]
            history.explain(pulse_before)
        whole = chain[:1]
        for pulse, later in pairwise(chain):
            whole += *associator.between(backward, pulse, later), later
        return Track(chain[0], history.sample(chain[0]), backward.rhythm, usual), whole

    def _paused_source_of(self, pulses: list[int], usual_likeness: float) -> Track | None:
        """The track that these pulses resemble most, of those that have had no echo since they began."""
        resemblances = {
            track: max(track.likeness(pulse, self._history) for pulse in pulses)
            / min(track.usual_likeness, usual_likeness)
            for track in self._tracks
            if track.last < pulses[0]
        }
        track = max(resemblances, key=resemblances.__getitem__, default=None)
        return track if track and resemblances[track] > RESUMES else None

    def _expire(self, settled: int) -> None:
        """Deals with each pause that reaches the train gap before the sample `settled`, in order.

        A paused track takes a held pulse with hindsight, or else ends. If there is no track, the pulses since
        the last such pause may be a short train in quiet water.
        """
        history = self._history
        while self._due < settled:
            track = min(self._tracks, key=attrgetter("last_sample"), default=None)
            burst = range(self._burst, history.newest + 1)
            last_sample = track.last_sample if track else history.sample(history.newest)
            self._due = last_sample + history.gap if track or burst else _NEVER
            if self._due >= settled:
                break
            history.now = max(history.now, self._due)
            if not track:
                self._burst = burst.stop
                self._begin(self._initiator.quiet_burst(burst))
            elif (pulse := self._associator.after(track)) is not None:
                self._continue(track, pulse)
            else:
                self._tracks.remove(track)
                self._ledger.end(track, history.now)
