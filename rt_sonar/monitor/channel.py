"""What the page shows of one channel. All of it is bounded, however long and fast the echoes come.

Whatever changes takes the `serial` of that moment, so a page can be sent just what is newer than its own.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from rt_sonar.events.messages import ChannelStatus, Confidence, Decision, Echo, Train, TrainKey
from rt_sonar.monitor.traces import decibels, drawn

SPAN_S = 60.0  # of the chart of levels
MARK_EVERY_S = 0.02  # closer echoes would share a pixel
MOST_TRAINS = 500
MOST_STEPS = 200  # of a train's ratios
MOST_RESPONSES = 200

Mark = tuple[float, float | None, float | None, float | None]  # time, peak level, SNR and range
_ids = count()


@dataclass(slots=True)
class SeenTrain:
    number: int | None  # A channel's strays are kept as a train without a number.
    id: int = field(default_factory=_ids.__next__)  # numbers start again with each file and run
    serial: int = 0
    echoes: int = 0
    ended: bool = False
    decision: Decision | None = None
    stride: int = 1
    steps: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    marks: deque[Mark] = field(default_factory=lambda: deque(maxlen=round(SPAN_S / MARK_EVERY_S)))

    def add_step(self, confidence: Confidence) -> None:
        """A long train keeps every `stride`th step, and always its last."""
        if self.steps and (self.steps[-1][0] - 1) % self.stride:
            self.steps.pop()
        if len(self.steps) >= MOST_STEPS:
            self.steps, self.stride = self.steps[::2], 2 * self.stride
        self.steps.append((confidence.echoes, confidence.ratios))
        self.echoes = max(self.echoes, confidence.echoes)

    def add_echo(self, echo: Echo, now_s: float) -> None:
        self.echoes += 1
        if not self.marks or now_s >= self.marks[-1][0] + MARK_EVERY_S:
            level_db = echo.peak_dbfs if echo.peak_db_re_1upa is None else echo.peak_db_re_1upa
            self.marks.append((round(now_s, 3), level_db, echo.snr_db, echo.range_m))

    def shown(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("id", "number", "echoes", "ended", "decision", "steps")
        }


class Channel:
    def __init__(self) -> None:
        self.status: ChannelStatus | None = None
        self.clipped_utc: str | None = None  # stays until it is dismissed
        self._trains: deque[SeenTrain] = deque(maxlen=MOST_TRAINS)
        self._open: dict[TrainKey, SeenTrain] = {}
        self._current: SeenTrain | None = None  # the train that began last
        self._strays = SeenTrain(None)
        self._latest: tuple[int, Echo] | None = None
        self._responses: deque[tuple[int, bytes]] = deque(maxlen=MOST_RESPONSES)

    def take(self, message: Echo | Confidence | Decision | Train, serial: int, now_s: float) -> None:
        if isinstance(message, Echo) and message.train is None:
            self._strays.serial = serial
            self._strays.add_echo(message, now_s)
            return
        key = message.key
        train = self._open.get(key) or self._begin(key, now_s)
        train.serial = serial
        match message:
            case Echo():
                train.add_echo(message, now_s)
                self._keep(message, serial)
            case Confidence():
                train.add_step(message)
            case Decision():
                train.decision = message
            case Train():
                train.echoes, train.ended = message.echoes or train.echoes, True
                del self._open[key]

    def end_trains(self, serial: int) -> None:
        """Their ends will never come, and their numbers may be used again."""
        for train in self._open.values():
            train.ended, train.serial = True, serial
        self._open.clear()

    def summary(self, since: int) -> dict[str, Any]:
        train = self._current.shown() if self._current and self._current.serial > since else None
        return {"status": self.status, "clipped_utc": self.clipped_utc, "train": train}

    def detail(self, since: int) -> dict[str, Any]:
        serial, echo = self._latest or (0, None)
        return {
            "echo": drawn(echo) if echo and serial > since else None,
            "calibrated": bool(echo and echo.peak_db_re_1upa is not None),
            "responses": decibels([response for serial, response in self._responses if serial > since]),
            "trains": [
                {
                    "id": train.id,
                    "strays": train.number is None,
                    "decision": train.decision,
                    "marks": list(train.marks),
                }
                for train in (self._strays, *self._trains)
                if train.serial > since and train.marks
            ],
        }

    def _begin(self, key: TrainKey, now_s: float) -> SeenTrain:
        if len(self._open) >= MOST_TRAINS:
            del self._open[next(iter(self._open))]
        while self._trains and (marks := self._trains[0].marks) and marks[-1][0] < now_s - SPAN_S:
            self._trains.popleft()
        train = self._current = self._open[key] = SeenTrain(key[2])
        self._trains.append(train)
        return train

    def _keep(self, echo: Echo, serial: int) -> None:
        self._latest = serial, echo
        response = echo.response or b""
        if self._responses and len(self._responses[-1][1]) != len(response):  # another model
            self._responses.clear()
        self._responses.append((serial, response))
