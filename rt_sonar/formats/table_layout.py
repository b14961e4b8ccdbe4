"""Telling a table's layout from its first lines: what is title, header or row, and which column is which."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rt_sonar.formats.table_rows import BANDS, NUMBER, Layout, RowError, is_fraction, number, split

WIDTHS = range(BANDS, BANDS + 3)  # the values, a label and a row name
MISSING = re.compile(r"[-+]?(nan|inf)|n/?a|null|none|[-?.]|#[A-Z/0]+[!?]?", re.IGNORECASE)
LABEL_NAME = re.compile(r"class|label|target", re.IGNORECASE)
ROW_NAME = re.compile(r"|unnamed: 0|id|index|row ?(names?)?", re.IGNORECASE)
DIGITS = re.compile(r"\d+(?:[.,]\d+)?")
SPACED_DECIMAL_COMMAS = re.compile(r"(,\d++ ++\d++){3}")


class AmbiguousError(RowError):
    """The rows so far can be read in two ways."""


def separator_of(line: str) -> str:
    enough = min(BANDS, max(map(line.count, "\t;, "))) / 2
    marks = "\t;" if SPACED_DECIMAL_COMMAS.search(line) else "\t;,"
    return next((mark for mark in marks if line.count(mark) >= enough > 0), " ")


def leading_numbers(cells: Sequence[str]) -> list[float]:
    return [number(found[0]) or 0.0 for cell in cells if (found := NUMBER.match(cell))]


def is_axis(cells: Sequence[str]) -> bool:
    """Whether the cells name the bands by number or frequency: unlike an envelope, those only rise."""
    numbers = leading_numbers(cells)
    return len(numbers) >= BANDS - 1 and numbers[-1] > 1 and all(a < b for a, b in pairwise(numbers))


def is_row(cells: Sequence[str]) -> bool:
    """Whether the cells were meant as a row, however damaged, and so are neither title nor header."""
    filled = [cell for cell in cells if cell]
    return (
        len(leading_numbers(cells)) + sum(bool(MISSING.fullmatch(cell)) for cell in cells) >= 10
        or all(map(NUMBER.fullmatch, filled))
        or any(map(is_fraction, filled[:1]))
        or sum(map(is_fraction, filled)) > len(filled) / 2
        or len(cells) - len(filled) >= BANDS - 1
    )


@dataclass(frozen=True)
class Column:
    """`name` is None without a header. `stands_out` says that it is not named like the bands."""

    cells: Sequence[str]
    name: str | None
    stands_out: bool

    @property
    def fractions(self) -> float:
        return sum(map(is_fraction, self.cells)) / len(self.cells)

    @property
    def wordy(self) -> bool:
        words = sum(number(cell) is None and not MISSING.fullmatch(cell) for cell in self.cells)
        return words > len(self.cells) / 2

    @property
    def unlike_a_band(self) -> float:
        """Words weigh more than an odd name, and that more than whole numbers. A band scores under 0.5."""
        return 4 * self.wordy + 2 * self.stands_out + 1 - self.fractions

    @property
    def repeats(self) -> bool:
        return len(set(self.cells)) < len(self.cells)

    @property
    def named_label(self) -> bool:
        return bool(LABEL_NAME.search(self.name or ""))

    @property
    def names_rows(self) -> bool:
        if self.fractions > 0.5 or not any(self.cells):
            return True
        if self.name is not None and ROW_NAME.fullmatch(self.name):
            return True
        return len(self.cells) > 2 and not self.repeats

    def belongs_before(self, other: "Column") -> bool:
        """Whether the names differ only in their numbers, and this one's are the lower."""
        names = self.name or "", other.name or ""
        own, others = ([number(found) or 0 for found in DIGITS.findall(name)] for name in names)
        return DIGITS.split(names[0]) == DIGITS.split(names[1]) and own < others

    def is_label_beside(self, band: "Column") -> bool:
        """Whether this column, at one end of the 60, is in truth a label."""
        if self.wordy or self.named_label:
            return True
        telling = len(self.cells) > 2 or all(cell.isdigit() for cell in self.cells)
        return telling and not self.fractions and band.fractions > 0.5 and any(map(number, self.cells))


def find_layout(header: Sequence[str], lines: Sequence[str], quote: str) -> Layout:
    """The layout that most of the lines share, so that the odd one out is the one to be blamed."""
    separator = Counter(map(separator_of, lines)).most_common(1)[0][0]
    rows = [split(line, separator, quote) for line in lines]
    numbers = "".join(cell for row in rows[:9] for cell in row if NUMBER.fullmatch(cell))
    plain = Layout(separator, quote, decimal_comma=numbers.count(",") > numbers.count("."))

    counts = Counter(len(row) for row in rows if len(row) in WIDTHS and len(row) >= len(header))
    faults = []
    for width in sorted(counts, key=lambda width: (counts[width], width), reverse=True):
        try:
            return _place(plain, _columns(header, [row for row in rows if len(row) == width]))
        except AmbiguousError:
            raise
        except RowError as fault:
            faults += [fault] * (width == len(rows[0]))
    if faults:
        raise faults[0]
    # No row is whole. This layout serves to count the first one's values.
    first = rows[0] or [""]
    before = int(number(first[0]) is None)
    after = max(number(first[-1]) is None, len(header) - BANDS - before)
    return replace(plain, before=before, after=after)


def _columns(header: Sequence[str], rows: list[list[str]]) -> list[Column]:
    columns = list(zip(*rows, strict=True))
    if not header or len(header) < len(columns) - 1:
        return [Column(cells, None, stands_out=False) for cells in columns]
    if len(header) < len(columns):
        # R leaves its row names unnamed; people leave their labels so.
        unnamed_last = Column(columns[0], None, stands_out=False).fractions > 0
        header = [*header, "label"] if unnamed_last else ["", *header]
    stems = [DIGITS.sub("0", name) for name in header]
    usual, count = Counter(stems).most_common(1)[0]
    return [
        Column(cells, name, stands_out=count >= BANDS - 2 and stem != usual)
        for cells, name, stem in zip(columns, header, stems, strict=True)
    ]


def _place(plain: Layout, columns: list[Column]) -> Layout:
    """Finds the 60 bands among the columns, and the label among the rest."""
    spare = len(columns) - BANDS
    rests = [[*range(before), *range(before + BANDS, len(columns))] for before in range(spare + 1)]
    scores = [sum(columns[at].unlike_a_band for at in rest) for rest in rests]
    before = scores.index(max(scores))
    rest, first, last = rests[before], before, before + BANDS - 1

    if bands := sum(columns[at].unlike_a_band <= 0.5 for at in rest):
        raise RowError(before + BANDS, f"the row has {BANDS + bands} values, but an envelope has {BANDS}")
    if scores.count(max(scores)) > 1 and not (columns[first].wordy or columns[last].wordy):
        fault = "whole numbers stand at both ends of the rows: add a header that names the label column"
        raise AmbiguousError(0, fault)

    label = _find_label({at: columns[at] for at in rest})
    for end, neighbour in ((last, last - 1), (first, first + 1)) if label is None else ():
        if columns[end].is_label_beside(columns[neighbour]):
            cell = columns[end].cells[0][:40]
            raise RowError(end, f"{cell!r} is no band's energy, which leaves {BANDS - 1} values of {BANDS}")
    for at in range(first, last):
        if columns[at + 1].belongs_before(columns[at]):
            names = f"{columns[at + 1].name!r} follows {columns[at].name!r}"
            raise RowError(at + 1, f"{names} in the header: put the bands in rising order")
    return replace(plain, before=before, after=spare - before, label=label)


def _find_label(others: dict[int, Column]) -> int | None:
    found = [at for at, column in others.items() if column.named_label]
    found = found or [at for at, column in others.items() if not column.names_rows]
    if len(found) > 1:
        found = [at for at in found if others[at].repeats] or found[1:]
    if len(found) > 1:
        raise RowError(found[0], f"this or column {found[1] + 1} could be the label: name one 'label'")
    return found[0] if found else None
