"""The last stage: the integrator gateway's verdicts, and all else, as public messages in time order."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from rt_sonar.events.internal import Block, Closed, Echoes, Item, Progress, Result
from rt_sonar.events.messages import UNKNOWN, Confidence, Decision, End, Gap, Outcome, Train
from rt_sonar.model.gateway import running_totals
from rt_sonar.model.model import Model
from rt_sonar.stages.capture import train_starts
from rt_sonar.stages.echo_messages import Places, echo_messages, places_of

FIRST_LOOK = 4  # echoes of each train judged before the rest, which a settled train does not need
DECIMALS = 6
RESTARTED = "a node restarted"

Key = tuple[int | None, int]  # channel and train


@dataclass(slots=True)
class _Unsettled:
    total: np.ndarray | float = 0.0
    latest: Confidence | None = None


class Decider:
    """A train is unsettled from its first echo until a ratio reaches the criterion or the train ends.

    Either gives its one decision. A train whose first echo this stage did not see is never judged, as an
    earlier process may have decided it.
    """

    def __init__(self, criterion: float, model: Model | None, with_windows: bool = False) -> None:
        self._criterion, self._model, self._with_windows = criterion, model, with_windows
        self._unsettled: dict[Key, _Unsettled] = {}
        self._until: int | None = None  # how far the source is accounted for
        self._reported = 0  # samples in the gaps since then

    def push(self, item: Item) -> list[Result]:
        match item:
            case Echoes():
                return self._missed(item) + self._results(item)
            case Closed() | End():
                self._until = 0
                return [*self._give_up(), item]
            case Gap():
                self._reported += item.lost_samples or 0
                return [item]
            case Block():
                return []
            case _:
                return [item]

    def _missed(self, echoes: Echoes) -> list[Result]:
        """Reports a hole before these echoes, as far as no gap has."""
        expected, reported = self._until, self._reported
        self._until, self._reported = echoes.until, 0
        if echoes.since == (expected or 0):
            return []
        if expected is None or echoes.since < expected:
            return [*self._give_up(), Gap(echoes.source.name, echoes.since, None, None, RESTARTED)]
        lost = max(0, echoes.since - expected - reported)
        return [*self._give_up(), Gap(echoes.source.name, expected, None, lost, RESTARTED)]

    def _give_up(self) -> list[Decision]:
        unsettled, self._unsettled = self._unsettled, {}
        return [self._decision(train) for train in unsettled.values()]

    def _results(self, echoes: Echoes) -> list[Result]:
        places = places_of(echoes)
        heard = echo_messages(echoes, places, self._with_windows)
        # Each message that is not an echo, with the number of echoes that come before it.
        others: list[tuple[int, Confidence | Decision | Train]] = []
        if self._model and echoes.responses is not None:
            others += self._judge(echoes, places)
        for row, train in echoes.ends:
            if unsettled := self._unsettled.pop((train.channel, train.train), None):
                others.append((row, self._decision(unsettled)))
            others.append((row, train))
        others.sort(key=itemgetter(0))
        results: list[Result] = []
        done = 0
        for row, message in others:
            results += heard[done:row]
            results.append(message)
            done = row
        results += heard[done:]
        if echoes.source.frames:
            results.append(Progress(min(1, echoes.until / echoes.source.frames)))
        return results

    def _judge(self, echoes: Echoes, places: Places) -> list[tuple[int, Confidence | Decision]]:
        keys: list[Key] = list(zip(places[1], places[2], strict=True))
        rows = np.lexsort((echoes.train, echoes.channel))
        starts = train_starts(echoes.channel[rows], echoes.train[rows])
        early = np.arange(len(rows)) - np.flatnonzero(starts)[np.cumsum(starts) - 1] < FIRST_LOOK
        self._unsettled |= {keys[row]: _Unsettled() for row in np.flatnonzero(echoes.position == 0).tolist()}
        verdicts: list[tuple[int, Confidence | Decision]] = []
        for look in (rows[early], rows[~early]):
            if wanted := [row for row in look.tolist() if keys[row] in self._unsettled]:
                verdicts += self._integrate(echoes, places, keys, wanted)
        return verdicts

    def _integrate(
        self, echoes: Echoes, places: Places, keys: list[Key], rows: list[int]
    ) -> Iterator[tuple[int, Confidence | Decision]]:
        """Adds `rows`, which are grouped by train, to their trains, up to the echo that settles each."""
        assert self._model
        assert echoes.responses is not None
        gateway, labels, picked = self._model.gateway, self._model.labels, np.array(rows)
        starts, counts = (
            train_starts(echoes.channel[picked], echoes.train[picked]),
            echoes.position[picked] + 1,
        )
        evidence = gateway.evidence(echoes.responses[picked])
        for start in np.flatnonzero(starts & (counts > 1)).tolist():
            evidence[start] += self._unsettled[keys[rows[start]]].total
        totals = running_totals(evidence, starts)
        ratios = gateway.ratios(totals, counts).round(DECIMALS).tolist()
        place_of = list(zip(*places, strict=True))
        for row, count, total, values in zip(rows, counts.tolist(), totals, ratios, strict=True):
            if train := self._unsettled.get(keys[row]):
                fields: tuple[Any, ...] = (*place_of[row], count, dict(zip(labels, values, strict=True)))
                train.total, train.latest = total, Confidence(*fields)
                yield row + 1, train.latest
                if max(values) >= self._criterion:
                    yield row + 1, self._decision(self._unsettled.pop(keys[row]))

    def _decision(self, train: _Unsettled) -> Decision:
        assert self._model
        assert train.latest
        last = train.latest
        label, ratio = max(last.ratios.items(), key=itemgetter(1))
        outcome: Outcome = (
            "unknown" if label == UNKNOWN else "decided" if ratio >= self._criterion else "undecided"
        )
        place = (last.source, last.channel, last.train, last.sample, last.time_s, last.utc)
        return Decision(
            *place, last.echoes, outcome, None if label == UNKNOWN else label, ratio, self._model.name
        )
