"""When a source was really listened to: its span, less its gaps and the time when every channel was dead."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from rt_sonar.events.messages import Background, Gap, Opened, Status, unix_s_or_none

Span = tuple[float, float]

# A clock that departs from the count of samples by more than these allow has stepped.
JITTER_S = 0.05
DRIFT = 0.002


@dataclass(slots=True)
class _Clock:
    """A clock between two steps: the Unix time of the source's time 0, by its first sign and its latest."""

    since_s: float
    origin_s: float
    latest_s: float
    latest_origin_s: float

    def unix_s(self, time_s: float) -> float:
        """Turns the source's time into Unix time, taking the clock to have drifted evenly."""
        share = min(max((time_s - self.since_s) / (self.latest_s - self.since_s or 1), 0), 1)
        return self.origin_s + time_s + share * (self.latest_origin_s - self.origin_s)


class Effort:
    """Works out one source's listening time from its messages.

    It counts in the source's own time, and turns that into Unix seconds last, if the source is `dated`. So a
    step of a station's clock moves the time that follows, and neither adds any nor takes any away.
    For a subscriber that `joined_late`, it starts when the first sign comes.
    """

    def __init__(self, opened: Opened | None = None, joined_late: bool = False) -> None:
        self._joined_s = math.inf if joined_late else -math.inf
        self._rate_hz, self._may_step = opened and opened.rate_hz, not opened or opened.live
        origin_s = unix_s_or_none(opened.utc if opened else None)
        self._clocks = [] if origin_s is None else [_Clock(0, origin_s, 0, origin_s)]
        self._first, self._last = math.inf, -math.inf
        self._lost: list[Span] = []
        self._lost_since: float | None = None  # the start of a gap of unknown length
        self._status_s = self._background_s = -math.inf  # how far each kind of message has told of

    @property
    def dated(self) -> bool:
        return bool(self._clocks)

    def take(self, message: Gap | Status | Background) -> None:
        match message:
            case Gap(sample=int(sample), lost_samples=int(lost)) if self._rate_hz:
                self._lost.append((sample / self._rate_hz, (sample + lost) / self._rate_hz))
            case Gap() if self._lost_since is None:  # It lasts from the last sign of the source to the next.
                self._lost_since = self._last
            case Background():
                self.hear(message.utc, message.time_s, message.duration_s)
                self._background_s = message.time_s + message.duration_s
                if not message.noise_dbfs:
                    self._lost.append((message.time_s, self._background_s))
            case Status():
                if not all(channel.dead for channel in message.channels):
                    self.hear(message.utc, message.time_s)
                elif self._background_s < 0:  # A log has few statuses, so its backgrounds tell this better.
                    self._lost.append((self._status_s, message.time_s))
                self._status_s = message.time_s

    def hear(self, utc: str | None, time_s: float, length_s: float = 0.0) -> float:
        """Notes a sign that the source was running, and returns its Unix time, or else `time_s`."""
        if (unix_s := unix_s_or_none(utc)) is not None:
            self._follow_clock(unix_s - time_s, time_s)
        if self._joined_s == math.inf:
            self._joined_s = time_s + length_s
        self._first, self._last = min(self._first, time_s), max(self._last, time_s + length_s)
        if self._lost_since is not None:
            self._lost.append((self._lost_since, time_s))
            self._lost_since = None
        return time_s if unix_s is None else unix_s

    def spans(self, duration_s: float | None, with_losses: bool = False) -> list[Span]:
        """The spans that were listened to or, `with_losses`, all that the source covers.

        Without a duration, they run from the first sign to the last.
        """
        start, end = (self._first, self._last) if duration_s is None else (0.0, duration_s)
        start = max(start, self._joined_s)
        lost = self._lost if self._lost_since is None else [*self._lost, (self._lost_since, end)]
        spans: list[Span] = []
        for lost_from, lost_until in [*merged(() if with_losses else lost), (end, end)]:
            spans += self._by_the_clock(start, min(lost_from, end))
            start = max(start, lost_until)
        return spans

    def _by_the_clock(self, start: float, end: float) -> Iterator[Span]:
        """Turns a span of the source into Unix seconds, cutting it where the clock stepped."""
        while start < end:
            index = bisect_right(self._clocks, start, lo=1, key=attrgetter("since_s"))
            until = min(end, self._clocks[index].since_s) if index < len(self._clocks) else end
            clock = self._clocks[index - 1] if self._clocks else _Clock(0, 0, 0, 0)
            yield clock.unix_s(start), clock.unix_s(until)
            start = until

    def _follow_clock(self, origin_s: float, time_s: float) -> None:
        """Notes where a sign puts the source's time 0. Signs that come late are passed over."""
        clock = self._clocks[-1] if self._clocks else None
        if clock and (time_s <= clock.latest_s or not self._may_step):
            return
        if clock and abs(origin_s - clock.latest_origin_s) <= JITTER_S + DRIFT * (time_s - clock.latest_s):
            clock.latest_s, clock.latest_origin_s = time_s, origin_s
        else:
            self._clocks.append(_Clock(time_s, origin_s, time_s, origin_s))


def repeated(spans: Sequence[Span]) -> list[Span]:
    """The time that one source's spans cover again after its clock stepped back. Both passes are effort."""
    starts, ends = sorted(start for start, _ in spans), sorted(end for _, end in spans)
    return [(start, end) for start, end in zip(starts[1:], ends, strict=False) if start < end]


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        elif start < end:
            joined.append((start, end))
    return joined
