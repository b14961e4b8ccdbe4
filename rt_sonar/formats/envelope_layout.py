"""Tells from an envelope table's first lines where its rows begin, and which column is which."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from statistics import mode, multimode
from typing import NamedTuple

from rt_sonar.errors import InputError
from rt_sonar.events.internal import ENVELOPE
from rt_sonar.formats.grid import (
    DIGITS,
    LABEL_NAME,
    NUMBER,
    Grid,
    Lines,
    Row,
    RowError,
    check_order,
    is_fraction,
    number,
)

log = logging.getLogger(__name__)

BANDS = ENVELOPE
MOST_OTHERS = 8  # columns beside the bands, such as a label, a group and a row name
ENDS = ((-1, -2), (0, 1))  # the last band and the first, each with its neighbour
HEAD_LINES = 1000  # the most lines above the first row, and the most rows that the layout is told from

ARFF_ATTRIBUTE = re.compile(r"@attribute\s+('[^']*'|\S+)", re.IGNORECASE)
MISSING = re.compile(r"[-+]?(nan|inf)|n/?a|null|none|[-?.]|#[A-Z/0]+[!?]?", re.IGNORECASE)
ROW_NAME = re.compile(r"|unnamed: 0|id|index|row ?(names?)?", re.IGNORECASE)


class EnvelopeLayout(NamedTuple):
    """The bands lie between `before` and `after` other cells. `named` has the label's and group's indexes."""

    grid: Grid
    before: int
    after: int
    named: dict[str, int]


def read_layout(arriving: Iterator[Lines], name: str) -> tuple[EnvelopeLayout, Lines]:
    """Reads until the layout is clear, usually at the first row. Returns it, and the rows read so far."""
    header, quote, rest = _read_header(arriving, name)
    rows: Lines = []
    for lines in filter(None, chain([rest], arriving)):
        rows += lines
        if layout := _find_layout(header, quote, rows[:HEAD_LINES]):
            return layout, rows
        if len(rows) >= HEAD_LINES:
            break
    if not rows:
        raise InputError(f"{name}: no rows found: a table needs {BANDS} numbers a row")
    raise RowError(
        rows[0][0], "whole numbers at its ends could be labels or bands: add a header that names every column"
    )


def _read_header(arriving: Iterator[Lines], name: str) -> tuple[list[str], str, Lines]:
    """Reads past any titles. Returns the columns' names if any, the quote mark, and the lines left over."""
    titles, attributes = 0, []
    for lines in arriving:
        for at, (line, text) in enumerate(lines):
            cells = Grid.of(text, _split_score).cells(text)
            if attribute := ARFF_ATTRIBUTE.match(text):
                attributes.append(attribute[1].strip("'\""))
            elif text.strip().lower() == "@data":
                return attributes, "'", lines[at + 1 :]
            elif _is_axis(cells):
                if "59" not in cells and all(cell[-1:].isdigit() for cell in cells[2:-2]):
                    log.warning("%s: line %d only rises, so it is taken for a header, not a row", name, line)
                return cells, '"', lines[at + 1 :]
            elif _is_row(cells):
                return [], '"', lines[at:]
            elif BANDS - 1 <= len(cells) <= BANDS + MOST_OTHERS:
                return cells, '"', lines[at + 1 :]
            if (titles := titles + 1) >= HEAD_LINES:
                raise RowError(line, f"no rows found so far: a table needs {BANDS} numbers a row")
    return [], '"', []


def _split_score(cells: list[str]) -> float:
    """Scores a way to split a line. Many cells are good, and many that are nearly all numbers are best."""
    numeric = sum(number(cell) is not None for cell in cells[:BANDS]) > 0.8 * len(cells[:BANDS])
    return min(len(cells), BANDS / 2) * (1 + numeric)


def _is_axis(cells: list[str]) -> bool:
    """Whether the cells name the bands by number or frequency. Unlike an envelope, those only rise."""
    numbers = [number(found[0]) or 0.0 for cell in cells if (found := NUMBER.match(cell))]
    return len(numbers) >= BANDS - 1 and numbers[-1] > 1 and all(a < b for a, b in pairwise(numbers))


def _is_row(cells: list[str]) -> bool:
    """Whether the cells were meant as a row, however damaged, and so are neither title nor header."""
    filled = [cell for cell in cells if cell]
    return (
        sum(bool(NUMBER.match(cell) or MISSING.fullmatch(cell)) for cell in cells) >= 10
        or all(map(NUMBER.fullmatch, filled))
        or is_fraction(filled[0])
        or sum(map(is_fraction, filled)) > len(filled) / 2
        or len(cells) - len(filled) >= BANDS - 1
    )


class Column:
    """What a column's name and first cells show. The name is None if the table has no header."""

    def __init__(self, at: int, name: str | None, cells: list[str], oddly_named: bool) -> None:
        self.at, self.name, self.cells = at, name, cells
        self.named_label = bool(LABEL_NAME.search(name or ""))
        self.named_apart = oddly_named and not DIGITS.search(name or "")
        self.repeats = len(set(cells)) < len(cells)
        self.fractions = sum(map(is_fraction, cells)) / len(cells)
        self.wordy = sum(number(c) is None and not MISSING.fullmatch(c) for c in cells) > len(cells) / 2
        self.unlike_a_band = self.wordy, oddly_named, 1 - self.fractions  # the best evidence first

    def names_rows(self) -> bool:
        """Whether the column holds row names, times or nothing, and so no labels."""
        named = self.name is not None and ROW_NAME.fullmatch(self.name) is not None
        all_differ = len(self.cells) > 2 and not self.repeats
        return named or all_differ or self.fractions > 0.5 or not any(self.cells)

    def is_label_beside(self, band: "Column") -> bool:
        """Whether this column holds labels, although it stands where the first or last band should."""
        counts = self._is_whole() and any(map(number, self.cells))
        return self.wordy or self.named_label or (counts and band.fractions > 0.5)

    def may_be_label_beside(self, band: "Column") -> bool:
        """Whether it has no name and varies far less than the band beside it, as labels or silence would."""
        plainer = band.fractions > 0.5 or len(set(band.cells)) > 4 * len(set(self.cells))
        return self.name is None and self._is_whole() and plainer

    def _is_whole(self) -> bool:
        """Whether it holds only whole numbers. One or two, such as 0.0000, may be whole by chance."""
        return not self.fractions and (len(self.cells) > 2 or all(cell.isdigit() for cell in self.cells))


def _find_layout(header: list[str], quote: str, lines: Lines) -> EnvelopeLayout | None:
    """Finds the layout that most of the lines share. Returns None if a label cannot be told from a band.

    Where there are too many or too few bands, the layout leaves them so, and reading a row reports it.
    """
    line, first = lines[0]
    grid = Grid.of(first, _split_score)._replace(quote='"' if '"' in first else quote)
    rows = [Row(at, grid.cells(text)) for at, text in lines]
    grid = grid.with_decimal_mark_of(cell for row in rows[:9] for cell in row.cells)
    widths = [len(row.cells) for row in rows]
    width = max(multimode([width for width in widths if width >= len(header)] or widths[:1]))
    if width < len(header) and not first.rstrip(" ").endswith((grid.separator, '""')):
        raise RowError(line, f"the row has {width} cells, but the header has {len(header)}: fill it in")
    rows = [row for row in rows if len(row.cells) == width]
    if header and len(header) == width - 1:
        header = _with_missing_name(header, rows)
    header = header[:width] if len(header) >= width else []

    # Each column beyond 60 is taken from the end that looks less like a band. Whole numbers are evidence
    # enough only where there is room for just a label and a row name.
    bands, others = _outer_columns(header, rows, width), []
    for spare in range(min(width - BANDS, MOST_OTHERS), 0, -1):
        front, back = ([column.unlike_a_band for column in end[:spare]] for end in (bands, bands[::-1]))
        if max(front[0], back[0]) <= (False, False, 0.5 if width <= BANDS + 2 else 1):
            break
        if front == back and spare == 1 and not bands[0].wordy:
            return None
        others.append(bands.pop(0 if front > back else -1))
    named = _label_and_group(sorted(others, key=lambda column: column.at), line)
    for end, neighbour in ENDS:
        if "label" not in named and len(bands) > 1 and bands[end].is_label_beside(bands[neighbour]):
            named["label"] = bands.pop(end).at
    unsure = [bands[end].may_be_label_beside(bands[inner]) for end, inner in ENDS if len(bands) > 1]
    if "label" not in named and width - len(others) == BANDS and any(unsure):
        return None
    if apart := next((column for column in (bands[0], bands[-1]) if column.named_apart), None):
        fault = f"{apart.name!r} is not named like the bands, and without it there are fewer than {BANDS}"
        raise RowError(line, fault, apart.at)
    before, after = bands[0].at, width - 1 - bands[-1].at
    check_order(header[before : before + BANDS], line)
    return EnvelopeLayout(
        grid, before, after, {kind: at if at < before else at - width for kind, at in named.items()}
    )


def _with_missing_name(header: list[str], rows: list[Row]) -> list[str]:
    """Completes a header that is one name short: R leaves its row names unnamed, and people their labels.

    The name is added at the end that puts more of the numbered names over fractions.
    """
    measured = [any(is_fraction(row.cell(at)) for row in rows) for at in range(len(header) + 1)]
    numbered = [at for at, name in enumerate(header) if DIGITS.search(name)]
    as_it_stands, moved_on = (sum(measured[at + shift] for at in numbered) for shift in (0, 1))
    if as_it_stands == moved_on == BANDS:
        raise RowError(rows[0].line, "the header is a name short, at either end: name every column")
    lacks_last = measured[0] if as_it_stands == moved_on else as_it_stands > moved_on
    return [*header, "label"] if lacks_last else ["", *header]


def _outer_columns(header: list[str], rows: list[Row], width: int) -> list[Column]:
    """Describes the first and last few columns, as only those can be other than bands."""
    stems = [DIGITS.sub("0", name) for name in header]
    usual = mode(stems) if stems and stems.count(mode(stems)) >= BANDS - 2 else None
    odd = {name for name, stem in zip(header, stems, strict=True) if usual not in (None, stem)}
    return [
        Column(at, name, [row.cell(at) for row in rows], oddly_named=name in odd)
        for at, name in enumerate(header or [None] * width)
        if min(at, width - 1 - at) <= MOST_OTHERS + 1
    ]


def _label_and_group(others: list[Column], line: int) -> dict[str, int]:
    """Finds the label's and the group's columns. A `group` holds the labels if no other column can."""
    groups = [column for column in others if (column.name or "").casefold() == "group"]
    found = [c for c in others if c.named_label] or [c for c in others if not c.names_rows()]
    found = [column for column in found if column not in groups] or found
    found = [column for column in found if column.repeats] or found[-1:]
    if len(found) > 1:
        fault = f"this or column {found[1].at + 1} could be the label: name one 'label'"
        raise RowError(line, fault, found[0].at)
    kinds = {"label": found, "group": [column for column in groups if column not in found]}
    return {kind: columns[0].at for kind, columns in kinds.items() if columns}
