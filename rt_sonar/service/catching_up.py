"""A station's stored decisions, then its live ones, with no hole and no repeat."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from rt_sonar.messages import Decision, End, Message
from rt_sonar.service.subscriber import BATCH, Subscription
from rt_sonar.store.reader import Reader


def stored_then_live(
    subscription: Subscription, log: Path, since_unix_s: float | None
) -> Iterator[list[Message]]:
    """A decision is stored before it is published. So whatever the subscription has not brought is in the
    log, which is read again whenever the stream may have had a hole."""
    given: set[int] = set()

    def new(messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            if not isinstance(message, Decision):
                yield message
            elif (key := hash((message.run, message.source, message.channel, message.train))) not in given:
                given.add(key)
                yield message

    with Reader(log) as reader:
        breaks = -1
        for batch in subscription.batches():
            if subscription.breaks != breaks or (batch and isinstance(batch[-1], End)):
                breaks = subscription.breaks
                stored = new(reader.decisions_since(since_unix_s or 0))
                yield from iter(lambda: list(islice(stored, BATCH)), [])  # noqa: B023
            yield list(new(batch))
