"""A station's stored decisions, then its live ones, with no hole and no repeat."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from pathlib import Path

from rt_sonar.events.internal import Closed, Result
from rt_sonar.events.messages import Decision, Message, Train
from rt_sonar.settings import Format
from rt_sonar.store.backlog import LIMITS
from rt_sonar.store.reader import LogReader


def stored_then_live(
    batches: Iterable[list[Message]], log: Path, since_unix_s: float
) -> Iterator[list[Message]]:
    """A decision is stored before it is published, so the log is followed, and read on before each batch.

    The stream adds only what the log has not given, as while storing fails.
    """
    early: OrderedDict[int, None] = OrderedDict()  # given from the stream, and perhaps still to be stored
    last_id = 0
    with LogReader(log) as reader:
        for batch in batches:
            while stored := reader.decisions_since(since_unix_s, last_id):
                last_id = max(stored)
                yield [decision for decision in stored.values() if early.pop(_key(decision), True)]
            fresh = []
            for message in batch:
                if isinstance(message, Decision):
                    if reader.gave(message, since_unix_s, last_id):
                        continue
                    early[_key(message)] = None
                    if len(early) > LIMITS["decisions"]:  # the station has given up on storing it
                        early.popitem(last=False)
                fresh.append(message)
            yield fresh


def without_waiting(batch: list[Message], form: Format) -> list[Result]:
    """A table holds a decision back until its train ends, which these batches never tell of."""
    decisions = [message for message in batch if isinstance(message, Decision)]
    if form == "csv":  # where a train that has no end gets empty cells
        return [*batch, *(Closed(decision.source) for decision in decisions[-1:])]
    if form in ("raven", "audacity"):  # which select the deciding echo
        ends = (Train(d.source, d.channel, d.train, d.time_s, d.time_s, d.utc, d.echoes) for d in decisions)
        return [*batch, *ends]
    return list(batch)


def _key(decision: Decision) -> int:
    return hash((decision.run, decision.source, decision.channel, decision.train))
