"""Detection-positive minutes by UTC hour and label, beside the minutes really listened."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import TextIO

from rt_sonar.events.messages import UNKNOWN, Background, Closed, Gap, Message, Opened, Status, Train, iso_utc
from rt_sonar.outputs.effort import Effort, Span, merged, repeated
from rt_sonar.outputs.spreadsheet import csv_rows, safe_text
from rt_sonar.settings import LONGEST_TRAIN_S

ANY_TRAIN = "any_train_minutes"
OTHERS = ("undecided_minutes", "unknown_minutes", ANY_TRAIN)

logger = logging.getLogger(__name__)


class PositiveMinutes:
    """Counts positive minutes. A minute of the clock is positive for a label if any part of a train
    with that final label lies in it. If any train was reviewed, the model's own counts are given too.

    The rows are written at the end, as files may come in any order. Recordings with no known start share a
    last row without an hour, in which each file's minutes count from its own start.
    """

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._efforts: dict[str, Effort] = defaultdict(Effort)
        self._run: object = None
        self._labels: set[str] = set()
        self._listened: list[Span] = []
        self._repeated: list[Span] = []
        # By hour and column, with a bit for each positive minute; by source too where hours are not UTC's.
        self._dated: dict[tuple[int, str], int] = defaultdict(int)
        self._undated: dict[str, dict[tuple[int, str], int]] = defaultdict(lambda: defaultdict(int))
        self._undated_totals: dict[str, int] = defaultdict(int)
        self._undated_s, self._reviewed = 0.0, False
        self._undated_sources = self._timeless_trains = 0

    def write(self, messages: Sequence[Message]) -> None:
        for item in messages:
            match item:
                case Opened():
                    self._labels.update(item.labels)  # Even one that is never detected gets a column.
                    self._end(item.source)  # A restarted station opens its source again.
                    # An `opened` that is the first heard of its run, but not the first sent, is a repeat.
                    joined_late = bool(item.seq) and item.run != self._run
                    self._efforts[item.source], self._run = Effort(item, joined_late), item.run
                case Train():
                    self._count(item)
                case Gap() | Status() | Background():
                    self._efforts[item.source].take(item)
                case Closed():
                    self._end(item.source, item.duration_s)

    def _count(self, train: Train) -> None:
        decision = train.decision
        if train.start_s is None or train.end_s is None:
            self._timeless_trains += 1
            return
        effort, length_s = self._efforts[train.source], train.end_s - train.start_s
        start = effort.hear(train.utc, train.start_s, length_s)
        self._labels.update(filter(None, (decision.label if decision else None, train.reviewed_label)))
        self._reviewed |= train.reviewed_label is not None
        columns = _columns(train)
        positive = self._dated if effort.dated else self._undated[train.source]
        end = start + min(length_s, LONGEST_TRAIN_S)  # A recorded train's times can be anything.
        for minute in range(int(start // 60), int(end // 60) + 1):
            for column in columns:
                positive[minute // 60, column] |= 1 << minute % 60

    def _end(self, source: str, duration_s: float | None = None) -> None:
        effort = self._efforts.pop(source, None) or Effort()
        spans, positive = effort.spans(duration_s), self._undated.pop(source, {})
        if effort.dated:
            self._listened += spans
            self._repeated += repeated(spans)
        elif spans or positive:
            self._undated_sources += 1
            self._undated_s += sum(end - start for start, end in spans)
            for (_, column), bits in positive.items():
                self._undated_totals[column] += bits.bit_count()

    def close(self) -> None:
        for source in list(self._efforts):
            self._end(source)
        listened_s = dict.fromkeys((hour for hour, _ in self._dated), 0.0)
        for start, end in merged(self._listened) + self._repeated:
            for hour in range(int(start // 3600), int(-(-end // 3600))):
                part_s = min(end, (hour + 1) * 3600) - max(start, hour * 3600)
                listened_s[hour] = listened_s.get(hour, 0.0) + part_s
        labels = sorted(self._labels - {UNKNOWN})
        columns = [*(f"dpm_{label}" for label in labels), *OTHERS]
        columns += [f"model_dpm_{label}" for label in labels if self._reviewed]
        add_rows = csv_rows(self._out, ["hour_utc", "listened_minutes", *map(safe_text, columns)])
        add_rows(
            [iso_utc(hour * 3600), round(seconds / 60, 3)]
            + [self._dated.get((hour, column), 0).bit_count() for column in columns]
            for hour, seconds in sorted(listened_s.items())
        )
        if self._undated_sources:
            add_rows([[None, round(self._undated_s / 60, 3), *(self._undated_totals[c] for c in columns)]])
            logger.warning(
                "the minutes of recordings with no known start (%d) are in a last row without an hour: "
                "give --start, or put the time in the files' names",
                self._undated_sources,
            )
        if self._timeless_trains:
            logger.warning("trains without times (%d) are in no minute", self._timeless_trains)


def _columns(train: Train) -> list[str]:
    """The columns in which a train counts."""
    columns, decision = [ANY_TRAIN], train.decision
    if label := train.final_label:
        columns.append("unknown_minutes" if label == UNKNOWN else f"dpm_{label}")
    elif decision:
        columns.append("undecided_minutes")
    if decision and decision.outcome == "decided":
        columns.append(f"model_dpm_{decision.label}")
    return columns
