"""Finds the columns of a Raven selection table by their headings."""

import re
from functools import partial
from typing import NamedTuple

from rt_sonar.formats.grid import Row, RowError, is_fraction, number

# The headings with which every Raven table starts.
STANDARD_COLUMNS = (
    "Selection",
    "View",
    "Channel",
    "Begin Time (s)",
    "End Time (s)",
    "Low Freq (Hz)",
    "High Freq (Hz)",
)
MAX_COLUMNS = 1000

BEGIN = [f"{word}{ending}" for word in ("begin", "start") for ending in (" time (s)", " time", " (s)", "")]
END = ("end time (s)", "end time", "end (s)", "end")
OFFSET = ("file offset (s)", "file offset")
RECORDING = ("begin path", "begin file")
LABEL_NAMES = re.compile(
    r"(label|annotation|class|category|tag|target|type)s?|species( code)?|common name|(call|sound) type"
)
# Raven's own columns and measurements, most of which end in a unit.
NOT_LABELS = re.compile(
    r"selection|view|channel|(begin|end|beg|delta|pfc) .*|.*(\)| rel\.| relative)|occupancy|score|confidence|"
)


class SelectionColumns(NamedTuple):
    """Where each value lies in a row of `width` cells, counted from 0."""

    width: int
    begin: int
    end: int
    label: int
    channel: int | None = None
    offset: int | None = None
    recording: int | None = None


def is_heading(cells: list[str]) -> bool:
    names = set(map(_plain, cells[:MAX_COLUMNS]))
    return not names.isdisjoint(BEGIN) and not names.isdisjoint(END)


def columns_of(heading: Row, rows: list[Row]) -> SelectionColumns:
    """Finds each column by name, among those that some row fills."""
    if len(heading.cells) > MAX_COLUMNS:
        raise RowError(heading.line, f"has over {MAX_COLUMNS} columns: remove those not needed")
    filled = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    names = {column: _plain(name) for column, name in enumerate(heading.cells) if column in filled}
    find = partial(_find, heading, names)
    begin, end, offset, label = find(*BEGIN), find(*END), find(*OFFSET), find("label")
    if begin is None or end is None:
        raise RowError(rows[0].line, "lacks its begin or end time: correct it")
    if label is None:
        label = _label_column(heading, rows, {c: names[c] for c in names if c not in (begin, end, offset)})
    return SelectionColumns(len(heading.cells), begin, end, label, find("channel"), offset, find(*RECORDING))


def _find(heading: Row, names: dict[int, str], *spellings: str) -> int | None:
    """The column with the first of these spellings that the table uses."""
    found = [column for spelling in spellings for column, name in names.items() if name == spelling]
    if len(found) > 1 and names[found[0]] == names[found[1]]:
        raise RowError(heading.line, f"has two columns named {heading.cells[found[0]]!r}: remove one")
    return found[0] if found else None


def _label_column(heading: Row, rows: list[Row], names: dict[int, str]) -> int:
    """The one column with a usual name for labels, or else the one that holds no measurements."""
    # Whole numbers may be labels, but not beside a column that is meant for the labels and was left empty.
    left_empty = any(LABEL_NAMES.fullmatch(_plain(name)) for name in heading.cells)
    is_measure = (lambda cell: number(cell) is not None) if left_empty else is_fraction
    found = [column for column, name in names.items() if LABEL_NAMES.fullmatch(name)] or [
        column
        for column, name in names.items()
        if not NOT_LABELS.fullmatch(name) and not any(is_measure(row.cell(column)) for row in rows)
    ]
    if not found:
        raise RowError(heading.line, "no column holds labels: add one named Label, and fill it in")
    if len(found) > 1:
        listed = ", ".join(repr(heading.cells[column][:40]) for column in found[:10])
        raise RowError(heading.line, f"the labels could be in any of {listed}: rename the right one Label")
    return found[0]


def _plain(heading: str) -> str:
    """Normalises a heading, so that `Begin_Time(S)` becomes `begin time (s)`."""
    return " ".join(heading.casefold().replace("_", " ").replace("(", " (").split())
