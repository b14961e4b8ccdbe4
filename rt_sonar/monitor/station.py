"""What the monitor knows of one station: whether it is alive, its health, and its channels."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from rt_sonar.events.messages import (
    UNKNOWN,
    Confidence,
    Decision,
    Echo,
    End,
    Gap,
    Message,
    Opened,
    Status,
    Train,
    iso_utc,
)
from rt_sonar.monitor.channel import Channel
from rt_sonar.settings import MAX_CHANNELS

QUIET_S = 5.0  # a status comes every second

State = Literal["waiting", "listening", "ended", "stopped", "quiet", "refused"]


class Clock:
    """The page's time axis: the seconds of input heard, running on across sources and runs."""

    def __init__(self) -> None:
        self.now_s = 0.0
        self._origin_s: float | None = None

    def begin_source(self) -> None:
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


class Station:
    """The totals are since the monitor started. Whoever follows the station sets the three link fields."""

    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self.connected = False
        self.refusal: str | None = None
        self.holes = 0
        self.channels: dict[int, Channel] = {}  # 0 holds input that has no channels
        self.opened: Opened | None = None
        self.status: Status | None = None
        self.echoes = self.gaps = self.lost_samples = 0
        self.clipped_samples: Counter[int] = Counter()
        self.decisions: Counter[tuple[str, str]] = Counter()
        self.clock = Clock()
        self._run: object = None
        self._source: str | None = None
        self._last_gap: Gap | None = None
        self._run_gaps = 0
        self._heard_at: float | None = None
        self._heard_utc: str | None = None
        self._end: End | None = None

    @property
    def silent_s(self) -> float | None:
        return None if self._heard_at is None else time.monotonic() - self._heard_at

    @property
    def state(self) -> State:
        if self.refusal:
            return "refused"
        if (silent_s := self.silent_s) is None:
            return "waiting"
        if self._end:  # Only a replay is meant to end. Release 0.1.0 shows a live run only by its lag.
            live = self.opened.live if self.opened else self.status and self.status.lag_s is not None
            return "stopped" if live else "ended"
        # Recorded trains and tables send no status, so their silence means nothing.
        return "quiet" if not self.connected or (self.status and silent_s > QUIET_S) else "listening"

    def take(self, messages: Iterable[Message], serial: int) -> None:
        self._heard_at, self._heard_utc, self.refusal = time.monotonic(), iso_utc(time.time()), None
        for message in messages:
            if message.run != self._run:
                self._begin_run(message.run, serial)
            match message:
                case Opened():
                    self.opened, self._source = message, message.source
                    self.clock.begin_source()
                case Echo() | Confidence() | Decision() | Train():
                    self._take_of_train(message, serial)
                case Status():
                    self._take_status(message)
                case Gap():
                    self.gaps += 1
                    self._run_gaps += 1
                    self.lost_samples += message.lost_samples or 0
                    self._last_gap = message
                case End():
                    self._end = message

    def summary(self, since: int) -> dict[str, Any]:
        status = self.status
        return {
            "endpoint": self.endpoint,
            "state": self.state,
            "connected": self.connected,
            "refusal": self.refusal,
            "heard_utc": self._heard_utc,
            "source": self._source,
            "time_s": status and status.time_s,
            "utc": status and status.utc,
            "lag_s": status and status.lag_s,
            "echoes": self.echoes,
            "decisions": self.decisions.total(),
            "gaps": max(self._run_gaps, status.gaps if status else 0),
            "gap_reason": self._last_gap and self._last_gap.reason,
            "holes": self.holes,
            "failed": self._end.failed if self._end else 0,
            "channels": {number: channel.summary(since) for number, channel in self.channels.items()},
        }

    def _begin_run(self, run: object, serial: int) -> None:
        self._run, self._end, self.status, self._last_gap, self._run_gaps = run, None, None, None, 0
        self.opened = None
        self.clock.begin_source()
        for channel in self.channels.values():
            channel.status = None
            channel.end_trains(serial)

    def _channel(self, number: int) -> Channel:
        if number not in self.channels:
            if len(self.channels) > MAX_CHANNELS:
                del self.channels[next(iter(self.channels))]
            self.channels[number] = Channel()
        return self.channels[number]

    def _take_of_train(self, message: Echo | Confidence | Decision | Train, serial: int) -> None:
        channel, now_s = self._channel(message.channel or 0), self.clock.now_s
        self._source = message.source
        if isinstance(message, Echo):
            self.echoes += 1
            now_s = self.clock.place(message.time_s)
            if message.clipped:
                channel.clipped_utc = iso_utc(time.time())
        elif isinstance(message, Decision):
            self.decisions[message.label or UNKNOWN, message.outcome] += 1
        channel.take(message, serial, now_s)

    def _take_status(self, status: Status) -> None:
        self.status, self._source = status, status.source
        self.clock.place(status.time_s)
        for levels in status.channels:
            channel = self._channel(levels.channel)
            channel.status = levels
            self.clipped_samples[levels.channel] += levels.clipped_samples
            if levels.clipped_samples:
                channel.clipped_utc = iso_utc(time.time())
