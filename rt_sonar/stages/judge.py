"""Runs the integrator gateway over the open trains, and gives each its ratios and its one decision."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from rt_sonar.events.internal import STRAY, Echoes
from rt_sonar.events.messages import UNKNOWN, Confidence, Decision, Message, TrainKey
from rt_sonar.model.cues import NO_MARKS, Observed
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import outcome_of, stops
from rt_sonar.model.trains import lengths_of, positions, running_totals, train_starts
from rt_sonar.stages.echo_messages import Places

# A batch's trains are judged in looks, each at so many more echoes: most settle early, and need no more.
LOOKS = (3, 16)


@dataclass(slots=True)
class _Unsettled:
    total: np.ndarray | float = 0.0  # of the evidence so far
    marks: np.ndarray = field(default_factory=lambda: NO_MARKS)  # of the latest echo, for the next one's cues
    latest: Confidence | None = None


def _key(places: Places, row: int) -> TrainKey:
    return places.source[row], places.channel[row], places.train[row]


class Judge:
    """A train is unsettled from its first echo until a ratio reaches the criterion or the train ends.

    Either gives its decision, which is kept until the train ends and then carried by its `Train`. A train
    whose first echo was not seen here is never judged, as an earlier process may have decided it.
    """

    def __init__(self, criterion: float, model: Model) -> None:
        self._criterion, self._model = criterion, model
        self._unsettled: dict[TrainKey, _Unsettled] = {}
        self._decided: dict[TrainKey, Decision] = {}

    def push(self, echoes: Echoes, places: Places) -> list[tuple[int, Message]]:
        """The batch's ratios, decisions and finished trains, each with the number of echoes before it."""
        messages = self._judge(echoes, places) if len(echoes.train) else []
        for row, train in echoes.ends:
            if train.key in self._unsettled:
                messages.append((row, self._decide(train.key, settled=False)))
            messages.append((row, replace(train, decision=self._decided.pop(train.key, None))))
        return messages

    def give_up(self) -> list[Decision]:
        """Decides every unsettled train on what has been heard, because some of its echoes may be lost."""
        return [self._decide(key, settled=False) for key in list(self._unsettled)]

    def end_source(self) -> list[Decision]:
        decisions = self.give_up()
        self._decided.clear()
        return decisions

    def _judge(self, echoes: Echoes, places: Places) -> list[tuple[int, Message]]:
        for row in np.flatnonzero(echoes.position == 0).tolist():
            self._unsettled[_key(places, row)] = _Unsettled()
        if not self._unsettled:
            return []
        rows = np.flatnonzero(echoes.position != STRAY)
        rows = rows[np.lexsort((echoes.train[rows], echoes.channel[rows]))]
        position = positions(lengths_of(train_starts(echoes.channel[rows], echoes.train[rows])))
        looks = np.searchsorted(LOOKS, position + 1 - self._model.least_echoes, "right")
        messages: list[tuple[int, Message]] = []
        for look in range(len(LOOKS) + 1):
            candidates = rows[looks == look].tolist() if self._unsettled else []
            if wanted := [row for row in candidates if _key(places, row) in self._unsettled]:
                messages += self._integrate(echoes, places, wanted)
        return messages

    def _integrate(self, echoes: Echoes, places: Places, rows: list[int]) -> Iterator[tuple[int, Message]]:
        """Adds `rows`, which are grouped by train, to their trains, up to the echo that settles each."""
        model, picked = self._model, np.array(rows)
        starts, counts = (
            train_starts(echoes.channel[picked], echoes.train[picked]),
            echoes.position[picked] + 1,
        )
        firsts = np.flatnonzero(starts).tolist()
        trains = [self._unsettled[_key(places, rows[first])] for first in firsts]
        windows = (
            echoes.windows[picked].astype(float)
            if echoes.windows is not None and model.hears_waveforms
            else None
        )
        observed = Observed(self._responses(echoes, picked), windows, echoes.time_s[picked], starts)
        evidence, marks = model.evidence(observed, np.array([train.marks for train in trains]))
        for first, train in zip(firsts, trains, strict=True):
            if train.latest:
                evidence[first] += train.total
        totals = running_totals(evidence, starts)
        ratios = model.ratios_of(model.scores(totals, counts))
        stopped = stops(
            ratios, lengths_of(starts), self._criterion, (model.least_echoes - counts[starts]).clip(0)
        )
        all_counts, all_ratios = counts.tolist(), ratios.tolist()
        for first, train, used, settled in zip(
            firsts, trains, stopped.echoes.tolist(), stopped.settled.tolist(), strict=True
        ):
            key = _key(places, rows[first])
            for index in range(first, first + used):
                row, by_label = rows[index], dict(zip(model.labels, all_ratios[index], strict=True))
                when = places.sample[row], places.time_s[row], places.utc[row]
                train.latest = Confidence(*key, *when, all_counts[index], by_label)
                yield row + 1, train.latest
            if settled:
                yield row + 1, self._decide(key, settled=True)
            else:
                train.total, train.marks = totals[index], NO_MARKS if marks is None else marks[index]

    def _responses(self, echoes: Echoes, rows: np.ndarray) -> np.ndarray:
        if echoes.responses is not None:
            picked: np.ndarray = echoes.responses[rows]
            return picked
        assert self._model.ear
        assert echoes.windows is not None
        return self._model.ear.front_end.respond(echoes.windows[rows])

    def _decide(self, key: TrainKey, settled: bool) -> Decision:
        last = self._unsettled.pop(key).latest
        assert last
        ranked = sorted(last.ratios, key=last.ratios.__getitem__, reverse=True)
        outcome, best_guess = outcome_of(ranked[0], settled), ranked[ranked[0] == UNKNOWN]
        label = None if outcome == "unknown" else best_guess
        place, confidence = (*key, last.sample, last.time_s, last.utc), last.ratios[ranked[0]]
        decision = Decision(*place, last.echoes, outcome, label, confidence, self._model.name, best_guess)
        self._decided[key] = decision
        return decision
