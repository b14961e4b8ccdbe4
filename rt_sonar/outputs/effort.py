"""When a source was really listened to: its span, less its gaps."""

import math
from collections.abc import Iterable, Iterator

from rt_sonar.events.internal import Closed
from rt_sonar.events.messages import Gap
from rt_sonar.outputs.trains import unix_s

Span = tuple[float, float]


class Effort:
    """One source. Its times are Unix seconds if it is `dated`, and otherwise count from its start."""

    def __init__(self) -> None:
        self._origin: float | None = None  # the time of sample 0, by the latest message: clocks drift
        self._first, self._last = math.inf, -math.inf
        self._gaps: list[tuple[Gap, float | None]] = []  # each with the origin at the time
        self._unheard: list[Span] = []
        self._unheard_since: float | None = None
        self.dated = False
        self.rate_hz: float | None = None

    def hear(self, utc: str | None, time_s: float, length_s: float = 0.0) -> float:
        """Notes a sign that the source was being listened to, and returns its time."""
        time = unix_s(utc) or time_s
        self.dated, self._origin = utc is not None, time - time_s
        self._first, self._last = min(self._first, time), max(self._last, time + length_s)
        if self._unheard_since is not None:
            self._unheard.append((self._unheard_since, time))
            self._unheard_since = None
        return time

    def lose(self, gap: Gap) -> None:
        if gap.sample is not None and gap.lost_samples is not None:
            self._gaps.append((gap, self._origin))
        elif self._unheard_since is None:  # of unknown length, so it lasts from one sign to the next
            self._unheard_since = self._last

    def spans(self, closed: Closed) -> list[Span]:
        """Without a duration, the source counts from the first sign of it to the last."""
        start, end, origin = self._first, self._last, self._origin
        if closed.duration_s is not None:
            self.dated |= closed.utc is not None
            start = unix_s(closed.utc) or origin or 0.0
            origin = origin or start
            end = origin + closed.duration_s
        if origin is None:
            return []
        lost = [*self._unheard, *self._lost(closed, origin)]
        if self._unheard_since is not None:
            lost.append((self._unheard_since, end))
        spans = []
        for lost_from, lost_until in [*merged(lost), (end, end)]:
            spans.append((start, min(lost_from, end)))
            start = max(start, lost_until)
        return [span for span in spans if span[0] < span[1]]

    def _lost(self, closed: Closed, origin: float) -> Iterator[Span]:
        # No message gives the sample rate, but a sample with its time does.
        rate_hz = self.rate_hz
        for gap, origin_then in reversed(self._gaps):
            if not rate_hz and gap.sample and (time := unix_s(gap.utc)) and time > (origin_then or origin):
                rate_hz = gap.sample / (time - (origin_then or origin))
        if not rate_hz and closed.duration_s:
            rate_hz = closed.frames / closed.duration_s
        for gap, origin_then in self._gaps:
            if rate_hz:
                start = unix_s(gap.utc) or (origin_then or origin) + (gap.sample or 0) / rate_hz
                yield start, start + (gap.lost_samples or 0) / rate_hz
            else:
                yield -math.inf, self._first


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same time in order, with no moment twice."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        elif start < end:
            joined.append((start, end))
    return joined
