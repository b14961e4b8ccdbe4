"""What the monitor knows of one station: whether it is alive, its health, and its channels."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from rt_sonar.events.messages import (
    STOPPED_EARLY,
    UNKNOWN,
    Closed,
    Confidence,
    Decision,
    Echo,
    End,
    Gap,
    Message,
    Opened,
    Recap,
    Status,
    Train,
    iso_utc,
)
from rt_sonar.monitor.channel import Channel
from rt_sonar.monitor.time_axis import Clock
from rt_sonar.settings import MAX_CHANNELS

QUIET_S = 5.0  # a status comes every second
FIRST_WORD_S = 15.0  # A station that is started along with its monitor has this long to be heard.
OVERDUE_S = 10.0  # A train that is silent this much longer than a pause has ended unheard.

State = Literal["waiting", "listening", "ended", "deaf", "stopped", "quiet", "refused"]
ALARMS = ("deaf", "stopped", "quiet", "refused")


class Clipping(NamedTuple):
    """The input reached full scale: in an echo, or in the second before a status."""

    source: str
    channel: int | None
    train: int | None
    time_s: float | None
    utc: str | None


class Station:
    """The totals are since the monitor started. Whoever follows the station sets the three link fields.

    The logbook knows it by `name`.
    """

    def __init__(self, endpoint: str, name: str | None = None) -> None:
        self.endpoint, self.name = endpoint, name or endpoint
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
        self.began = 0  # the serial at which channels last left, so that pages must start afresh
        self._run: object = None
        self._source: str | None = None
        self._last_gap: Gap | None = None
        self._run_gaps = 0
        self._started_at = time.monotonic()
        self._recalled: State = "waiting"
        self._heard_at: float | None = None
        self._heard_utc: str | None = None
        self._deaf = self._stopped_early = False
        self._end: End | None = None

    @property
    def silent_s(self) -> float | None:
        return None if self._heard_at is None else time.monotonic() - self._heard_at

    @property
    def live(self) -> bool:
        """Whether it listens to a device or a pipe. Release 0.1.0 shows that only by its lag."""
        return self.opened.live if self.opened else bool(self.status and self.status.lag_s is not None)

    @property
    def judges(self) -> bool:
        """Whether it has a model. Release 0.1.0 does not say, and is taken to."""
        return not self.opened or bool(self.opened.model)

    @property
    def state(self) -> State:
        if self.refusal:
            return "refused"
        if (silent_s := self.silent_s) is None:
            overdue = time.monotonic() > self._started_at + FIRST_WORD_S
            return "quiet" if overdue and self._recalled not in ("ended", "stopped") else self._recalled
        if self._end:  # Only a replay is meant to end.
            return "stopped" if self.live or self._stopped_early else "ended"
        # Recorded trains and tables send no status, so their silence means nothing.
        if not self.connected or ((self.status or self.live) and silent_s > QUIET_S):
            return "quiet"
        return "deaf" if self._deaf else "listening"

    @property
    def trouble(self) -> str | None:
        """What is wrong and what to do about it, if the state is an alarm."""
        match self.state:
            case "refused":
                return self.refusal
            case "stopped" if self._stopped_early:
                return "The replay was stopped early, so its results are incomplete."
            case "stopped":
                return "Its run has ended: start it again to go on listening."
            case "deaf":
                dead = (
                    [str(levels.channel) for levels in self.status.channels if levels.dead]
                    if self.status
                    else []
                )
                where = f" on channel{'s' * (len(dead) > 1)} {', '.join(dead)}" if dead else ""
                return f"No signal{where}: check the device, the hydrophone and its cable."
            case "quiet":
                since = (
                    f"{self._heard_utc[:19].replace('T', ' ')} UTC"
                    if self._heard_utc
                    else "the monitor started"
                )
                advice = (
                    "its input, as it is connected" if self.connected else "that it runs and can be reached"
                )
                return f"Nothing has come since {since}: check {advice}."
        return None

    def differs_from(self, trouble: str | None) -> bool:
        """Whether other channels are deaf now than when `trouble` was noted."""
        return self.state == "deaf" and self.status is not None and self.trouble != trouble

    def recall(self, state: str) -> None:
        """Takes up the state in which an earlier monitor saw it, until the station itself says otherwise."""
        if state in get_args(State) and state != "listening":
            self._recalled, self._deaf = state, state == "deaf"  # type: ignore[assignment]

    def take(self, messages: Sequence[Message], serial: int) -> list[Clipping]:
        """Takes a batch of messages, and returns the clippings that they tell of."""
        # A recap is no sign of life, since a station that has no input gives one too.
        silent_s = 0.0 if all(isinstance(message, Recap) for message in messages) else self._end_silence()
        clippings: list[Clipping] = []
        for message in messages:
            if message.run != self._run and not isinstance(message, Recap):
                self._begin_run(message.run, serial, silent_s)
            clippings += self._take(message, serial)
        return clippings

    def summary(self, since: int) -> dict[str, Any]:
        status, opened = self.status, self.opened
        since = since if since >= self.began else 0
        return {
            "endpoint": self.endpoint,
            "name": self.name,
            "state": self.state,
            "connected": self.connected,
            "source": self._source,
            "judges": self.judges,
            "criterion": opened and opened.criterion,
            "time_s": status and status.time_s,
            "utc": status and status.utc,
            "lag_s": status and status.lag_s,
            "echoes": self.echoes,
            "decisions": self.decisions.total(),
            "gaps": max(self._run_gaps, status.gaps if status else 0),
            "gap_reason": self._last_gap and self._last_gap.reason,
            "holes": self.holes,
            "failed": max(0, self._end.failed - self._stopped_early) if self._end else 0,
            "channels": {
                n: channel.summary(since) for n, channel in self.channels.items() if channel.present
            },
        }

    def _take(self, message: Message, serial: int) -> Iterable[Clipping]:
        match message:
            case Echo() | Confidence() | Decision() | Train():
                self._take_of_train(message, serial)
                if isinstance(message, Echo) and message.clipped:
                    yield Clipping(*message.key, message.time_s, message.utc)
            case Recap() if message.run == self._run:
                for decision in message.unended:
                    self._take_of_train(decision, serial)
            case Opened():
                self._open(message, serial)
            case Status():
                yield from self._take_status(message, serial)
            case Gap():
                self._take_gap(message)
            case Closed():
                self._stopped_early = (message.error or "").endswith(STOPPED_EARLY)
            case End():
                self._finish(message, serial)

    def _end_silence(self) -> float:
        """Notes that the station has been heard, and returns how long it was silent."""
        silent_s = self.silent_s or 0.0
        if self._end or self.state in ("quiet", "refused"):
            self._lose(self.clock.now_s, self.clock.now_s + silent_s)
        self._heard_at, self._heard_utc = time.monotonic(), iso_utc(time.time())
        self.connected, self.refusal = True, None
        return silent_s

    def _begin_run(self, run: object, serial: int, after_s: float) -> None:
        self._run, self._run_gaps, self._stopped_early, self.began = run, 0, False, serial
        self.opened = self.status = self._end = self._last_gap = None
        self.clock.begin_source(after_s)
        for channel in self.channels.values():
            channel.leave(serial)

    def _finish(self, end: End, serial: int) -> None:
        self._end = end
        for channel in self.channels.values():
            channel.end_trains(serial)

    def _open(self, opened: Opened, serial: int) -> None:
        if self.opened:  # Otherwise the monitor may have joined late, and have heard this source already.
            self.clock.begin_source()
        self.opened, self._source = opened, opened.source
        self._deaf &= opened.live  # A restarted device is deaf until a status says that it is not.
        for number, channel in self.channels.items():
            if channel.present and not (0 < number <= opened.channels if opened.channels else number == 0):
                self.began = serial
                channel.leave(serial)

    def _channel(self, number: int) -> Channel:
        if number not in self.channels:
            if len(self.channels) > MAX_CHANNELS:
                del self.channels[next(iter(self.channels))]
            self.channels[number] = Channel()
        self.channels[number].present = True
        return self.channels[number]

    def _take_of_train(self, message: Echo | Confidence | Decision | Train, serial: int) -> None:
        self._source, now_s = message.source, self.clock.now_s
        if isinstance(message, Echo):
            self.echoes += 1
            now_s = self.clock.place(message.time_s)
        if decision := self._channel(message.channel or 0).take(message, serial, now_s):
            self.decisions[decision.label or UNKNOWN, decision.outcome] += 1

    def _take_status(self, status: Status, serial: int) -> Iterable[Clipping]:
        self.status, self._source = status, status.source
        self._deaf = any(levels.dead for levels in status.channels)
        now_s = self.clock.place(status.time_s)
        pause_s = (self.opened and self.opened.train_gap_s) or 0
        for levels in status.channels:
            channel = self._channel(levels.channel)
            channel.status = levels
            channel.end_trains(serial, before_s=now_s - pause_s - OVERDUE_S)
            self.clipped_samples[levels.channel] += levels.clipped_samples
            if levels.dead:
                channel.outages.add(now_s - 1, now_s)
            if levels.clipped_samples:
                yield Clipping(status.source, levels.channel, None, status.time_s, status.utc)

    def _take_gap(self, gap: Gap) -> None:
        self.gaps += 1
        self._run_gaps += 1
        self.lost_samples += gap.lost_samples or 0
        self._last_gap = gap
        if (rate_hz := self.opened and self.opened.rate_hz) and gap.sample is not None and gap.lost_samples:
            start_s = self.clock.place(gap.sample / rate_hz)
            self._lose(start_s, start_s + gap.lost_samples / rate_hz)

    def _lose(self, start_s: float, end_s: float) -> None:
        for channel in self.channels.values():
            channel.outages.add(start_s, end_s)
