"""When a source was really listened to: its span, less its gaps."""

import math
from collections.abc import Iterable

from rt_sonar.events.messages import Gap, Opened, unix_s_or_none

Span = tuple[float, float]


class Effort:
    """The listening time of one source, in Unix seconds if it is `dated` and otherwise from its start."""

    def __init__(self, opened: Opened | None = None) -> None:
        self._rate_hz = opened and opened.rate_hz
        self._start = unix_s_or_none(opened.utc if opened else None)
        self._origin = self._start or 0.0  # the time of sample 0 by the latest message, since clocks drift
        self._first, self._last = math.inf, -math.inf
        self._lost: list[Span] = []
        self._lost_since: float | None = None  # the start of a gap of unknown length
        self.dated = self._start is not None

    def hear(self, utc: str | None, time_s: float, length_s: float = 0.0) -> float:
        """Notes a sign that the source was being listened to, and returns its time."""
        time = unix_s_or_none(utc) or time_s
        self.dated, self._origin = utc is not None, time - time_s
        self._first, self._last = min(self._first, time), max(self._last, time + length_s)
        if self._lost_since is not None:
            self._lost.append((self._lost_since, time))
            self._lost_since = None
        return time

    def lose(self, gap: Gap) -> None:
        if gap.sample is not None and gap.lost_samples is not None and self._rate_hz:
            start = unix_s_or_none(gap.utc) or self._origin + gap.sample / self._rate_hz
            self._lost.append((start, start + gap.lost_samples / self._rate_hz))
        elif self._lost_since is None:  # It lasts from the last sign of the source to the next.
            self._lost_since = self._last

    def spans(self, duration_s: float | None) -> list[Span]:
        """The spans that were listened to. Without a duration, they run from the first sign to the last."""
        start, end = self._first, self._last
        if duration_s is not None:
            start, end = self._start or self._origin, self._origin + duration_s
        lost = self._lost if self._lost_since is None else [*self._lost, (self._lost_since, end)]
        spans = []
        for lost_from, lost_until in [*merged(lost), (end, end)]:
            spans.append((start, min(lost_from, end)))
            start = max(start, lost_until)
        return [span for span in spans if span[0] < span[1]]


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        elif start < end:
            joined.append((start, end))
    return joined
