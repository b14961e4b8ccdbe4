"""The rows of an envelope table whose layout is known."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rt_sonar.events.internal import ENVELOPE

BANDS = ENVELOPE
LONGEST_LABEL = 100
LARGEST = float(np.finfo(np.float32).max)
NUMBER = re.compile(r"[-+]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][-+]?\d++)?", re.ASCII)
THOUSANDS = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
SWAP_MARKS = str.maketrans(".,", ",.")


class RowError(ValueError):
    """What is wrong with a row, starting with its column."""

    def __init__(self, column: int, fault: str) -> None:
        super().__init__(f"column {column + 1}: {fault}")


@dataclass(frozen=True)
class Envelopes:
    """`values` is rows × 60 band energies, float32. `labels` are strings as written, if the table has any."""

    values: np.ndarray
    labels: np.ndarray | None


def split(line: str, separator: str, quote: str = '"') -> list[str]:
    """A line's cells, less the empty ones that spreadsheets add at the end."""
    if separator == " ":
        line = line.replace("\t", " ")
    reader = csv.reader([line], delimiter=separator, quotechar=quote, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def number(cell: str) -> float | None:
    """A cell's value, with either decimal mark."""
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else None


def is_fraction(cell: str) -> bool:
    """Energies are fractions as a rule; labels never are."""
    return not (number(cell) or 0.0).is_integer()


@dataclass(frozen=True)
class Layout:
    """The values lie between `before` and `after` other columns, one of which may be the `label`."""

    separator: str
    quote: str
    decimal_comma: bool
    before: int = 0
    after: int = 0
    label: int | None = None

    def read_quickly(self, lines: Sequence[str]) -> Envelopes | None:
        """Parses in C. None means that some line needs a closer look."""
        marks = SWAP_MARKS if self.decimal_comma else {}
        padding = self.separator + " "
        lines = [line.rstrip(padding) for line in lines]
        fields = [("before", "O", (self.before,)), ("values", "f4", (BANDS,)), ("after", "O", (self.after,))]
        try:
            rows = np.loadtxt(
                [line.translate(marks) for line in lines] if marks else lines,
                dtype=np.dtype(fields),
                delimiter=self.separator.translate(marks).strip(" ") or None,
                quotechar=self.quote,
                comments=None,
                ndmin=1,
            )
            values = np.ascontiguousarray(rows["values"])
            if len(rows) != len(lines) or not 0 <= values.min() <= values.max() <= LARGEST:
                return None
            if self.label is None:
                return Envelopes(values, None)
            others = np.hstack([rows["before"], rows["after"]])
            cells = others[:, self.label if self.label < self.before else self.label - BANDS].tolist()
            labels = {cell: self._label(cell.translate(marks).strip()) for cell in set(cells)}
        except ValueError:
            return None
        if any(self.quote in label for label in labels.values()):
            return None
        return Envelopes(values, np.array([labels[cell] for cell in cells]))

    def read_closely(self, line: str) -> Envelopes:
        """Parses one line, or says what is wrong with it."""
        cells = split(line, self.separator, self.quote)
        columns = range(self.before, min(self.before + BANDS, len(cells) - self.after))
        values = [self._value(cells[column], column) for column in columns]
        if len(cells) != self.before + BANDS + self.after:
            raise self._miscounted(cells)
        labels = None if self.label is None else np.array([self._label(cells[self.label])])
        return Envelopes(np.array([values], np.float32), labels)

    def _miscounted(self, cells: list[str]) -> RowError:
        others = cells[: self.before] + cells[max(self.before, len(cells) - self.after) :]
        count = len(cells) - sum(not is_fraction(cell) for cell in others)
        if count == BANDS:
            return RowError(len(cells), "the row lacks its label or name: fill it in, or remove that column")
        fault = f"the row has {count} value{'s' * (count != 1)}, but an envelope has {BANDS}"
        return RowError(self.before + min(count, BANDS), fault)

    def _value(self, cell: str, column: int) -> float:
        value = number(cell)
        if not cell:
            fault = "the cell is empty: fill it in or remove the row"
        elif value is None:
            fault = f"{cell[:40]!r} is not a number: correct it or remove the row"
        elif ("." if self.decimal_comma else ",") in cell and THOUSANDS.fullmatch(cell):
            fault = f"{cell} may mean thousands: use one decimal mark throughout, and no other"
        elif value < 0:
            fault = f"{cell[:40]} is negative, which an energy cannot be: convert decibels to energies"
        elif value > LARGEST:
            fault = f"{cell[:40]} is too large: scale the row down"
        else:
            return value
        raise RowError(column, fault)

    def _label(self, cell: str) -> str:
        if not cell:
            fault = "the label is empty: fill it in or remove the row"
        elif is_fraction(cell):
            fault = f"{cell[:40]} stands where the label belongs: a label is a word or a whole number"
        elif len(cell) > LONGEST_LABEL:
            fault = f"the label is over {LONGEST_LABEL} characters long: shorten it"
        elif "\N{REPLACEMENT CHARACTER}" in cell:
            fault = "the label is not UTF-8 text: save the table as CSV UTF-8"
        else:
            return cell
        raise RowError(self.label or 0, fault)
