"""What only a whole run knows: each source's offset within it, and the counts at its end."""

from collections import Counter

from msgspec.structs import replace

from rt_sonar.events.messages import Closed, Decision, Echo, End, Gap, Message, Opened, Train


class Tally:
    """Takes all of a run's messages in order, and fills in those of `Opened` and `End`."""

    def __init__(self) -> None:
        self._kinds: Counter[type] = Counter()
        self._frames = self._failed = self._strays = 0
        self._duration_s = self._offset_s = 0.0
        self._rate_hz: int | None = None
        self._latest_s: float | None = None  # of a source of clips, whose last train stands in for its length

    def count(self, messages: list[Message]) -> list[Message]:
        kinds = Counter(map(type, messages))
        self._kinds += kinds
        self._strays += sum([message.train is None for message in messages if type(message) is Echo])
        if self._latest_s is None and kinds.keys().isdisjoint((Opened, Closed, End)):
            return messages
        return [self._completed(message) for message in messages]

    def _completed(self, message: Message) -> Message:
        match message:
            case Opened():
                self._latest_s = 0.0 if message.kind in ("clips", "pings") else None
                self._rate_hz = message.rate_hz
                return replace(message, offset_s=self._offset_s)
            case Train() if self._latest_s is not None:
                self._latest_s = max(self._latest_s, message.end_s or 0)
            case Closed():
                self._frames += message.frames
                self._failed += message.error is not None
                length_s = message.duration_s or 0
                if self._rate_hz:  # A recorder's pauses have no frames.
                    length_s = min(length_s, message.frames / self._rate_hz)
                self._duration_s += length_s
                self._offset_s += length_s or self._latest_s or 0
                self._latest_s = None
            case End():
                kinds = {
                    "sources": Closed,
                    "echoes": Echo,
                    "trains": Train,
                    "decisions": Decision,
                    "gaps": Gap,
                }
                counts = {name: self._kinds[kind] for name, kind in kinds.items()}
                return replace(
                    End(self._frames, round(self._duration_s, 6), failed=self._failed, strays=self._strays),
                    **counts,
                )
        return message
