"""Pairs each train with its decision, for the exports that give one row a train."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rt_sonar.events.internal import Closed, Result
from rt_sonar.events.messages import Decision, Echo, Train, unix_s_of


def unix_s(utc: str | None) -> float | None:
    return None if utc is None else unix_s_of(utc)


@dataclass(slots=True)
class Judged:
    """There is no decision without a model. If the train's end was missed, `whole` is false, and `train`
    holds what is known: from the first message that was seen up to the decision."""

    train: Train
    decision: Decision | None
    whole: bool = True


@dataclass(slots=True)
class _Open:
    first: Echo | Decision
    decision: Decision | None = None


class Pairing:
    """Following echoes costs a little, and tells when the trains that are still open began."""

    def __init__(self, follow_echoes: bool = False) -> None:
        self._follow_echoes = follow_echoes
        self._open: dict[tuple[str, int | None, int], _Open] = {}  # in the order in which they began

    @property
    def earliest_open_s(self) -> float | None:
        return next((train.first.time_s for train in self._open.values()), None)

    def push(self, results: Sequence[Result]) -> Iterator[Judged | Result]:
        """The results without their echoes and decisions, and with a Judged for each Train."""
        for result in results:
            if isinstance(result, Echo):
                if self._follow_echoes:
                    key = result.source, result.channel, result.train
                    if key not in self._open:
                        self._open[key] = _Open(result)
            elif isinstance(result, Decision):
                key = result.source, result.channel, result.train
                self._open.setdefault(key, _Open(result)).decision = result
            elif isinstance(result, Train):
                yield from self._end(result)
            else:
                if isinstance(result, Closed):
                    yield from self.finish()
                yield result

    def finish(self) -> Iterator[Judged]:
        """The trains that were decided, but whose ends never came."""
        return self._abandon(list(self._open))

    def _end(self, train: Train) -> Iterator[Judged]:
        key = train.source, train.channel, train.train
        # The segmenter's trains take turns on a channel, so any other has lost its end.
        # Recorded trains may overlap.
        if not train.source.lower().endswith(".npz"):
            yield from self._abandon([other for other in self._open if other[:2] == key[:2] and other != key])
        ended = self._open.pop(key, None)
        yield Judged(train, ended.decision if ended else None)

    def _abandon(self, keys: list[tuple[str, int | None, int]]) -> Iterator[Judged]:
        for key in keys:
            train = self._open.pop(key)
            if decision := train.decision:
                times = train.first.time_s, decision.time_s, train.first.utc
                yield Judged(Train(*key, *times, decision.echoes), decision, whole=False)
