"""The time axis of the page's charts, and the stretches of it in which nothing could be heard."""

import time
from collections import deque

MOST_OUTAGES = 200
JOINED_S = 0.05  # Outages that are closer than this are one.


class Clock:
    """Counts the seconds of input heard, running on across sources and runs."""

    def __init__(self) -> None:
        self.now_s = 0.0
        self._origin_s: float | None = None

    def begin_source(self, after_s: float = 0.0) -> None:
        """The next time that is placed lies `after_s` beyond the latest."""
        self.now_s += after_s
        self._origin_s = None

    def place(self, time_s: float | None) -> float:
        """Where a time within the current source lies on the axis.

        Input without times goes by its arrival.
        """
        time_s = time.monotonic() if time_s is None else time_s
        if self._origin_s is None:
            self._origin_s = self.now_s - time_s
        self.now_s = max(self.now_s, self._origin_s + time_s)
        return self._origin_s + time_s


class Outages:
    """The latest spans of the axis in which a channel was not heard."""

    def __init__(self) -> None:
        self.spans: deque[tuple[float, float]] = deque(maxlen=MOST_OUTAGES)

    def add(self, start_s: float, end_s: float) -> None:
        while self.spans and start_s <= self.spans[-1][1] + JOINED_S and end_s >= self.spans[-1][0]:
            earlier = self.spans.pop()
            start_s, end_s = min(start_s, earlier[0]), max(end_s, earlier[1])
        self.spans.append((round(start_s, 3), round(end_s, 3)))
