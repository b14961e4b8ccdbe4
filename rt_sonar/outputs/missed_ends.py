"""Completes a stream in which the ends of some trains are missing, so that each decision gets its row."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from rt_sonar.events.messages import Closed, Decision, End, Message, Opened, Train, TrainKey


class MissedEnds:
    """A train's end is missed if a node was killed, or if a subscriber fell behind or takes only decisions.

    Such a train is ended once its source or its run is over or, if no `ends_come` at all, at its decision.
    """

    def __init__(self, ends_come: bool = True) -> None:
        self._ends_come = ends_come
        self._decided: dict[TrainKey, Decision] = {}

    def complete(self, messages: Sequence[Message]) -> Iterator[Message]:
        for message in messages:
            match message:
                case Decision():
                    self._decided[message.key] = message
                case Train() if (decision := self._decided.pop(message.key, None)) and not message.decision:
                    message = replace(message, decision=decision)  # as release 0.1.0 publishes it
                case Closed() | End():
                    yield from self.finish()
                case Opened() if any(decision.run != message.run for decision in self._decided.values()):
                    yield from self.finish()
            yield message
            if not self._ends_come:
                yield from self.finish()

    def finish(self) -> list[Train]:
        """Ends every train that is decided and still open."""
        decided, self._decided = self._decided, {}
        return list(map(Train.known_from, decided.values()))
