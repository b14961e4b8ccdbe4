"""The table of trains and the table of echoes, as rows. CSV files and the Python API both give these."""

from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from rt_sonar.events.messages import (
    Closed,
    Echo,
    End,
    Measured,
    Message,
    Train,
    TrainKey,
    fields_of,
)

Row = list[Any]

MOST_HELD = 200_000  # echoes that wait behind one whose train's end may have been missed
_SPAN = ("utc", "start_s", "end_s", "echoes")
# Each column that comes from the train's decision, and its field there.
_DECISION = {name: name for name in ("outcome", "label", "confidence")} | {
    "echoes_used": "echoes",
    "decision_s": "time_s",
    "decision_utc": "utc",
    "model": "model",
    "best_guess": "best_guess",
}
_FIELDS = fields_of(Train)
_SUMMARY = _FIELDS[_FIELDS.index("interval_s") : _FIELDS.index("decision")]
_LABELS = ("reviewed_label", "final_label")
_span, _decision, _rest = attrgetter(*_SPAN), attrgetter(*_DECISION.values()), attrgetter(*_SUMMARY, *_LABELS)
_measured = attrgetter(*fields_of(Measured))


class TrainTable:
    """Gives a row as each train ends."""

    columns = ("source", "channel", "train", *_SPAN, *_DECISION, *_SUMMARY, *_LABELS)

    def rows(self, messages: Sequence[Message]) -> Iterator[Row]:
        for train in messages:
            if isinstance(train, Train):
                span = [None] * len(_SPAN) if train.echoes is None else _span(train)
                decision = _decision(train.decision) if train.decision else [None] * len(_DECISION)
                yield [*train.key, *span, *decision, *_rest(train)]


class EchoTable:
    """Gives a row for each echo, in their order, once its train has ended and so has its labels."""

    columns = (*fields_of(Measured), "outcome", "label", *_LABELS)

    def __init__(self) -> None:
        self._held: deque[tuple[Echo, Row]] = deque()  # each with its train's labels
        self._open: dict[TrainKey, Row] = {}  # An open train's echoes share one list, empty until it ends.

    def rows(self, messages: Sequence[Message]) -> Iterator[Row]:
        unlabelled: Row = [None] * 4
        for message in messages:
            if type(message) is Echo:
                labels = unlabelled if message.train is None else self._open.setdefault(message.key, [])
                self._held.append((message, labels))
            elif isinstance(message, Train):
                verdict = (
                    (message.decision.outcome, message.decision.label) if message.decision else (None, None)
                )
                self._open.pop(message.key, []).extend(
                    (*verdict, message.reviewed_label, message.final_label)
                )
            elif isinstance(message, Closed | End):
                while self._open:
                    self._open.popitem()[1].extend(unlabelled)
        while self._held and (self._held[0][1] or len(self._held) > MOST_HELD):
            echo, labels = self._held.popleft()
            yield [*_measured(echo), *(labels or unlabelled)]


class Columns:
    """Collects a table in memory, as a list for each column."""

    def __init__(self, table: TrainTable | EchoTable) -> None:
        self._table = table
        self.by_name: dict[str, list[Any]] = {name: [] for name in table.columns}

    def write(self, messages: Sequence[Message]) -> None:
        added = zip(*self._table.rows(messages), strict=True)
        for (name, column), values in zip(self.by_name.items(), added, strict=False):
            column += (
                [utc and datetime.fromisoformat(utc) for utc in values] if name.endswith("utc") else values
            )
