"""What the page shows of one channel. All of it is bounded, however long and fast the echoes come.

Whatever changes takes the `serial` of that moment, so a page can be sent just what is newer than its own.
"""

from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, takewhile
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from rt_sonar.events.messages import ChannelStatus, Confidence, Decision, Echo, Train, TrainKey
from rt_sonar.monitor.time_axis import Outages
from rt_sonar.monitor.traces import drawn, shades

SPAN_S = 60.0  # of the chart over time
MARK_EVERY_S = 0.02  # closer echoes would share a pixel
MOST_TRAINS = 500
MOST_STEPS = 200  # of a train's ratios
MOST_RESPONSES = 200
MOST_SOUNDS = 1000
MOST_SOUND_BYTES = 1 << 20  # in one frame
ENDED_LISTED = 3
# The measures that can be drawn over time. A mark is a time and then these.
QUANTITIES = ("peak_dbfs", "peak_db_re_1upa", "snr_db", "interval_s", "peak_hz", "range_m", "bearing_deg")

Item = TypeVar("Item")
Mark = tuple[float | None, ...]
_ids = count()
_measures_of = attrgetter(*QUANTITIES)


@lru_cache(maxsize=16)
def _drawn_once(echo: Echo) -> msgspec.Raw:
    """An echo's traces as JSON. All the pages that show its channel ask for the same one."""
    return msgspec.Raw(msgspec.json.encode(drawn(echo)))


def newer(items: deque[tuple[int, Item]], since: int) -> list[Item]:
    """The items whose serial is above `since`, in order."""
    return [item for _, item in takewhile(lambda pair: pair[0] > since, reversed(items))][::-1]


@dataclass(slots=True)
class SeenTrain:
    number: int | None  # A channel's strays are kept as a train without a number.
    id: int = field(default_factory=_ids.__next__)  # numbers start again with each file and run
    serial: int = 0
    echoes: int = 0
    heard_s: float = 0.0
    ended: bool = False
    decision: Decision | None = None
    stride: int = 1
    steps: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    steps_serial: int = 0
    marks: deque[tuple[int, Mark]] = field(default_factory=lambda: deque(maxlen=round(SPAN_S / MARK_EVERY_S)))
    marked_s: float = float("-inf")

    def add_step(self, confidence: Confidence) -> None:
        """A long train keeps every `stride`th step, and always its last."""
        if self.steps and (self.steps[-1][0] - 1) % self.stride:
            self.steps.pop()
        if len(self.steps) >= MOST_STEPS:
            self.steps, self.stride = self.steps[::2], 2 * self.stride
        self.steps.append((confidence.echoes, confidence.ratios))
        self.echoes, self.steps_serial = max(self.echoes, confidence.echoes), self.serial

    def add_echo(self, echo: Echo, now_s: float) -> None:
        self.echoes += 1
        if abs(now_s - self.marked_s) >= MARK_EVERY_S:
            self.marked_s = now_s
            self.marks.append((self.serial, (round(now_s, 3), *_measures_of(echo))))

    def listed(self, since: int) -> dict[str, Any]:
        """Its ratios are None if the page has them already."""
        return {name: getattr(self, name) for name in ("id", "number", "echoes", "ended", "decision")} | {
            "steps": self.steps if self.steps_serial > since else None,
            "latest": self.marks[-1][1] if self.marks else None,
        }


class Channel:
    """It is `present` once the station's current run has told of it."""

    def __init__(self) -> None:
        self.present = True
        self.status: ChannelStatus | None = None
        self.outages = Outages()
        self._trains: deque[SeenTrain] = deque(maxlen=MOST_TRAINS)
        self._open: dict[TrainKey, SeenTrain] = {}
        self._ended: deque[SeenTrain] = deque(maxlen=ENDED_LISTED)
        self._strays = SeenTrain(None)
        self._serial = 0  # of the list of trains
        self._calibrated = False
        self._latest: tuple[int, Echo] | None = None
        self._responses: deque[tuple[int, bytes]] = deque(maxlen=MOST_RESPONSES)
        self._sounds: deque[tuple[int, tuple[float, Echo]]] = deque(maxlen=MOST_SOUNDS)

    def take(
        self, message: Echo | Confidence | Decision | Train, serial: int, now_s: float
    ) -> Decision | None:
        """Returns the train's decision, if this is the first news of it."""
        if isinstance(message, Echo):
            self._calibrated = message.peak_db_re_1upa is not None
            self._sounds.append((serial, (now_s, message)))
            if message.train is None:
                self._strays.serial = serial
                self._strays.add_echo(message, now_s)
                return None
        train = self._open.get(message.key) or self._begin(message.key, now_s)
        known = train.decision
        train.serial, train.heard_s, self._serial = serial, now_s, serial
        match message:
            case Echo():
                train.add_echo(message, now_s)
                self._keep(message, serial)
            case Confidence():
                train.add_step(message)
            case Decision():
                train.echoes, train.decision = max(train.echoes, message.echoes), message
            case Train():  # It carries the decision, whose own message may have been missed.
                train.echoes, train.decision = message.echoes or train.echoes, known or message.decision
                self._end(message.key, serial)
        return None if known else train.decision

    def end_trains(self, serial: int, before_s: float = float("inf")) -> None:
        """Ends the trains that were last heard before a time. Their own ends have been missed."""
        for key in [key for key, train in self._open.items() if train.heard_s < before_s]:
            self._end(key, serial)

    def leave(self, serial: int) -> None:
        """Forgets all but the chart over time, so that nothing of an earlier run can pass for live."""
        self.end_trains(serial)
        self.present, self.status, self._latest = False, None, None
        for kept in (self._ended, self._responses, self._sounds):
            kept.clear()

    def summary(self, since: int) -> dict[str, Any]:
        """Lists every open train, oldest first, and then the last that ended. None means no change."""
        trains = (*self._open.values(), *reversed(self._ended))
        listed = [train.listed(since) for train in trains] if self._serial > since or not since else None
        return {"status": self.status, "trains": listed}

    def detail(self, since: int) -> dict[str, Any]:
        serial, echo = self._latest or (0, None)
        return {
            "echo": _drawn_once(echo) if echo and serial > since else None,
            "calibrated": self._calibrated,
            "responses": shades(newer(self._responses, since)),
            "outages": list(self.outages.spans),
            "trains": [
                {
                    "id": train.id,
                    "strays": train.number is None,
                    "decision": train.decision,
                    "marks": newer(train.marks, since),
                }
                for train in (self._strays, *self._trains)
                if train.serial > since and train.marks
            ],
        }

    def sounds(self, since: int) -> list[dict[str, Any]]:
        """The new echoes' windows, strays included, for listening."""
        echoes = [(time_s, echo) for time_s, echo in newer(self._sounds, since) if echo.window]
        most = MOST_SOUND_BYTES // len(echoes[-1][1].window or b"") if echoes else 0
        return [
            {"time_s": time_s, "snr_db": echo.snr_db, "stray": echo.train is None, "window": echo.window}
            for time_s, echo in echoes[max(0, len(echoes) - most) :]
        ]

    def _begin(self, key: TrainKey, now_s: float) -> SeenTrain:
        if len(self._open) >= MOST_TRAINS:
            del self._open[next(iter(self._open))]
        while self._trains and self._trains[0].ended and self._trains[0].heard_s < now_s - SPAN_S:
            self._trains.popleft()
        train = self._open[key] = SeenTrain(key[2])
        self._trains.append(train)
        return train

    def _end(self, key: TrainKey, serial: int) -> None:
        train = self._open.pop(key)
        train.ended, train.serial, self._serial = True, serial, serial
        self._ended.append(train)

    def _keep(self, echo: Echo, serial: int) -> None:
        self._latest = serial, echo
        response = echo.response or b""
        if self._responses and len(self._responses[-1][1]) != len(response):  # another model
            self._responses.clear()
        self._responses.append((serial, response))
