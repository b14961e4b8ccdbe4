"""What the columns of a label file mean."""

import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rt_sonar.settings import MAX_CHANNELS

MAX_COLUMNS = 1000
LONGEST_LABEL = 100
MAX_TIME_S = 1e10

BEGIN = (
    "begin time (s)",
    "begin time",
    "begin (s)",
    "begin",
    "start time (s)",
    "start time",
    "start (s)",
    "start",
)
END = ("end time (s)", "end time", "end (s)", "end")
OFFSET = ("file offset (s)", "file offset")
RECORDING = ("begin path", "begin file")
LABEL_NAMES = re.compile(
    r"(label|annotation|class|category|tag|target|type)s?|species( code)?|common name|(call|sound) type"
)
# Raven's own columns and measurements, most of which end in a unit.
NOT_LABELS = re.compile(r"selection|view|channel|(begin|end|beg|delta) .*|.*\)|occupancy|score|confidence|")
PLAIN_NUMBER = re.compile(r"[-+]?(?:\d++([.,])?\d*+|([.,])\d++)(?:e[-+]?\d++)?", re.ASCII | re.IGNORECASE)
GROUPED_NUMBER = re.compile(r"\d{1,3}([.,' \xa0\u202f])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+", re.ASCII)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class RowError(Exception):
    """What is wrong with a line."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(fault)
        self.line = line


@dataclass
class Columns:
    """Where each value lies in a row, counted from 0. Reading rows settles the file's `decimal_mark`."""

    width: int
    begin: int
    end: int
    label: int
    channel: int | None = None
    offset: int | None = None
    recording: int | None = None
    decimal_mark: str | None = None

    def read(self, row: Row) -> tuple[str, float, float, int | None, str | None]:
        """The label, begin_s, end_s, channel and recording."""
        if len(row.cells) > self.width:
            raise RowError(
                row.line, f"has {len(row.cells)} cells, not {self.width}: look for a stray separator"
            )
        label = row.cell(self.label)
        if len(label) > LONGEST_LABEL:
            raise RowError(row.line, f"the label is over {LONGEST_LABEL} characters long: shorten it")
        if re.search(r"[\0-\x1f]", label):
            raise RowError(row.line, f"the label {label!r} holds a control character: remove it")
        recording = None if self.recording is None else row.cell(self.recording).replace("\\", "/")
        if recording == "":
            raise RowError(row.line, "names no recording: fill in Begin Path or Begin File")
        return label, *self._times_s(row, recording), self._channel(row), recording

    def _times_s(self, row: Row, recording: str | None) -> tuple[float, float]:
        begin_s, end_s = self._seconds(row, self.begin), self._seconds(row, self.end)
        if end_s < begin_s:
            raise RowError(row.line, f"ends at {end_s} s, before it begins at {begin_s} s: correct it")
        if self.offset is None:
            return begin_s, end_s
        offset_s = self._seconds(row, self.offset)
        if recording is None and abs(offset_s - begin_s) > 0.001:
            raise RowError(row.line, "lies in a later file, which it does not name: add Begin File in Raven")
        return offset_s, round(offset_s + end_s - begin_s, 9)

    def _seconds(self, row: Row, column: int) -> float:
        cell = text = row.cell(column)
        if grouped := GROUPED_NUMBER.fullmatch(text):
            text = text.replace(grouped[1], "")
        number = PLAIN_NUMBER.fullmatch(text)
        if not number or not 0 <= (value := float(text.replace(",", "."))) <= MAX_TIME_S:
            raise RowError(
                row.line, f"{cell[:40]!r} in column {column + 1} is not a time in seconds: correct it"
            )
        mark = number[1] or number[2]
        self.decimal_mark = self.decimal_mark or mark
        # Among decimal points, 1,234 may be over a thousand.
        if mark and mark != self.decimal_mark:
            raise RowError(row.line, f"{cell[:40]!r} is ambiguous: use one decimal mark throughout the file")
        return value

    def _channel(self, row: Row) -> int | None:
        if self.channel is None or not (cell := row.cell(self.channel)):
            return None
        whole = re.fullmatch(r"([0-9]{1,3})([.,]0+)?", cell)
        if not whole or not 1 <= int(whole[1]) <= MAX_CHANNELS:
            raise RowError(row.line, f"{cell[:40]!r} is not a channel from 1 to {MAX_CHANNELS}: correct it")
        return int(whole[1])


def is_time(cell: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(cell) or GROUPED_NUMBER.fullmatch(cell))


def is_heading(cells: list[str]) -> bool:
    names = set(map(_plain, cells[:MAX_COLUMNS]))
    return not names.isdisjoint(BEGIN) and not names.isdisjoint(END)


def columns_of(heading: Row, rows: list[Row]) -> Columns:
    """Finds a selection table's columns by name."""
    if len(heading.cells) > MAX_COLUMNS:
        raise RowError(heading.line, f"has over {MAX_COLUMNS} columns: remove those not needed")
    names = list(map(_plain, heading.cells))
    filled = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    find = partial(_find, heading, {column: names[column] for column in filled if column < len(names)})
    begin, end, offset, recording = find(*BEGIN), find(*END), find(*OFFSET), find(*RECORDING)
    if begin is None or end is None:
        raise RowError(rows[0].line, "lacks its begin or end time: correct it")
    if recording is not None and offset is None:
        for row in rows:
            if row.cell(recording) != rows[0].cell(recording):
                raise RowError(
                    row.line, "lies in another file, at no stated time: add File Offset (s) in Raven"
                )
    label = find("label")
    if label is None:
        label = _label_column(heading, filled - {begin, end, offset})
    return Columns(len(names), begin, end, label, find("channel"), offset, recording)


def _find(heading: Row, names: dict[int, str], *spellings: str) -> int | None:
    for spelling in spellings:
        found = [column for column, name in names.items() if name == spelling]
        if len(found) > 1:
            raise RowError(heading.line, f"has two columns named {heading.cells[found[0]]!r}: remove one")
        if found:
            return found[0]
    return None


def _label_column(heading: Row, filled: set[int]) -> int:
    extra = [column for column in sorted(filled) if not NOT_LABELS.fullmatch(_plain(heading.cell(column)))]
    candidates = [column for column in extra if LABEL_NAMES.fullmatch(_plain(heading.cells[column]))] or extra
    if not candidates:
        raise RowError(heading.line, "no column holds labels: add one named Label, and fill it in")
    if len(candidates) > 1:
        listed = ", ".join(repr(heading.cells[column][:40]) for column in candidates[:10])
        raise RowError(heading.line, f"the labels could be in any of {listed}: rename the right one Label")
    return candidates[0]


def _plain(heading: str) -> str:
    """`Begin_Time(S)` as `begin time (s)`."""
    return " ".join(heading.casefold().replace("_", " ").replace("(", " (").split())
