"""A station's stored decisions, then its live ones, with no hole and no repeat."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from pathlib import Path

from rt_sonar.events.messages import Decision, Message
from rt_sonar.store.backlog import LIMITS
from rt_sonar.store.reader import LogReader


def stored_then_live(
    batches: Iterable[list[Message]], log: Path, since_unix_s: float
) -> Iterator[list[Message]]:
    """Yields the log's decisions and then the stream's, each once.

    A decision is stored before it is published, so the log is read on before each batch. The stream adds only
    what the log has not given, as happens while storing fails.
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
                    if reader.already_returned(message, since_unix_s, last_id):
                        continue
                    early[_key(message)] = None
                    if len(early) > LIMITS["decisions"]:  # the station has given up on storing it
                        early.popitem(last=False)
                fresh.append(message)
            yield fresh


def _key(decision: Decision) -> int:
    return hash((decision.run, decision.key))
