"""Reads delimited text as numbered rows of cells, however a spreadsheet, a script or a person saved it."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise, takewhile
from typing import Any, NamedTuple, Self

import numpy as np

CHUNK_BYTES = 1 << 20
LONGEST_LINE = 1 << 20
LONGEST_LABEL = 100
BREAK = "\0"  # stands between a line's cells once it is split, as no line can hold it
COMMENTS = ("%", "# ", "#\t")  # how such lines start in a table of numbers
CSV: dict[str, Any] = {"skipinitialspace": True, "strict": True}

EMPTY_ROW = re.compile(r'(?:[\s,;]|"")*+')
NUMBER = re.compile(r"[-+]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][-+]?\d++)?", re.ASCII)
DIGITS = re.compile(r"\d+(?:[.,]\d+)?")
LABEL_NAME = re.compile(r"class|label|target", re.IGNORECASE)
THOUSANDS = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")

Lines = list[tuple[int, str]]  # each line's number, from 1, and its text


class RowError(Exception):
    """Says what is wrong with a line, and in which column (from 0) if that is known."""

    def __init__(self, line: int, fault: str, column: int | None = None) -> None:
        super().__init__(f"line {line}{'' if column is None else f', column {column + 1}'}: {fault}")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        """The text in a column, which is empty if the row has no such column."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def read_lines(file: io.BufferedReader, longest: int = LONGEST_LINE) -> Iterator[Lines]:
    """Yields the whole lines that each read brings, without empty rows.

    A file in text mode cannot say which lines have arrived on a pipe, so its decoder is used directly.
    """
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), translate=True)
    begun, count = "", 0
    for chunk in chain(iter(partial(file.read1, CHUNK_BYTES), b""), [b"\n"]):
        *whole, begun = (begun + decoder.decode(chunk)).replace("\N{BYTE ORDER MARK}", "").split("\n")
        if len(begun) > longest:
            whole.append(begun)
        good = list(takewhile(lambda text: len(text) <= longest and BREAK not in text, whole))
        yield [line for line in enumerate(good, count + 1) if not EMPTY_ROW.fullmatch(line[1])]
        count += len(good)
        if len(good) < len(whole):
            fault = "not UTF-8 text" if BREAK in whole[len(good)] else f"over {longest:,} characters"
            raise RowError(count + 1, f"is {fault}: save the table as CSV UTF-8")


class Grid(NamedTuple):
    """How a file writes its cells. A space as `separator` stands for any run of spaces and tabs."""

    separator: str
    quote: str = '"'
    decimal_mark: str = "."

    @classmethod
    def of(cls, text: str, score: Callable[[list[str]], float], separators: str = "\t;, ") -> Self:
        """The grid that splits a line into the best-scoring cells. The earlier separator wins a tie."""
        return max(map(cls, separators), key=lambda grid: score(grid.cells(text)))

    def with_decimal_mark_of(self, cells: Iterable[str]) -> Self:
        """This grid with the commoner mark among the numbers. Those like 1,234 count only if all are so."""
        marked = [cell for cell in cells if ("." in cell or "," in cell) and NUMBER.fullmatch(cell)]
        text = "".join([cell for cell in marked if not THOUSANDS.fullmatch(cell)] or marked)
        return self._replace(decimal_mark=max(".,", key=text.count))

    def cells(self, text: str, following: Iterable[str] = ()) -> list[str]:
        """Splits a line into cells, without empty ones at the end. An open quote runs on into `following`."""
        return [cell.strip() for cell in self._split(text, following).split(BREAK)]

    def rows(self, lines: Lines) -> Iterator[Row]:
        """Splits lines into rows. A quoted cell may run over several lines, except between tabs."""
        remaining = iter(lines)
        following = () if self.separator == "\t" else (f"\n{text}" for _, text in remaining)
        for line, text in remaining:
            try:
                yield Row(line, self.cells(text, following))
            except csv.Error as error:
                raise RowError(line, f"{error}: check its quotes") from None

    def value(self, cell: str, line: int, column: int) -> float:
        """Parses one number, or raises a RowError that says why it is none."""
        if (value := number(cell)) is None:
            fault = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
            raise RowError(line, f"{fault}: correct it or remove the row", column)
        if self._may_mean_thousands(cell):
            raise RowError(line, f"{cell!r} may mean thousands: use one decimal mark throughout", column)
        return value

    def values(self, lines: Lines, before: int, after: int) -> tuple[np.ndarray, list[list[str]]]:
        """Parses in bulk the numbers that lie between `before` and `after` other cells of each line.

        Returns a float32 matrix, and each line's other cells, unstripped. A bad line raises ValueError.
        """
        texts, others, other_mark = [], [], ".,".replace(self.decimal_mark, "")
        for _, text in lines:
            *first, rest = self._split(text).split(BREAK, before)
            middle, *last = rest.rsplit(BREAK, after)
            suspects = middle.split(BREAK) if other_mark in middle else ()
            if not middle or any(map(self._may_mean_thousands, suspects)):
                raise ValueError(text)
            texts.append(middle.replace(",", "."))
            others.append(first + last)
        return np.loadtxt(texts, np.float32, delimiter=BREAK, comments=None, ndmin=2), others

    def _may_mean_thousands(self, cell: str) -> bool:
        return self.decimal_mark not in cell and bool(THOUSANDS.fullmatch(cell.strip()))

    def _split(self, text: str, following: Iterable[str] = ()) -> str:
        """Puts BREAK between a line's cells. Only a line with quotes needs `csv`, which is slower."""
        separator, quote = self.separator, self.quote
        if quote not in text:
            cells = text.split() if separator == " " else [text.replace(separator, BREAK)]
        else:
            texts = chain([text.replace("\t", " ") if separator == " " else text], following)
            try:
                cells = next(csv.reader(texts, delimiter=separator, quotechar=quote, **CSV))
            except csv.Error:
                if following:
                    raise
                # Raven and Audacity never quote, so a stray quote is text.
                cells = [cell.strip() for cell in text.split(separator.strip(" ") or None)]
                cells = [cell[1:-1] if cell[:1] == cell[1:][-1:] == quote else cell for cell in cells]
        return BREAK.join(cells).rstrip(f"{BREAK} \t\xa0")


def number(cell: str) -> float | None:
    """A cell's value with either decimal mark, or None if it is not a number."""
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else None


def is_fraction(cell: str) -> bool:
    """Whether a cell is a number that is not whole, as measurements usually are and labels are not."""
    return not (number(cell) or 0.0).is_integer()


def check_name(cell: str, line: int, column: int, kind: str = "label") -> None:
    """Refuses a label, or another `kind` of name, that is too long or was not UTF-8."""
    if len(cell) > LONGEST_LABEL:
        raise RowError(line, f"the {kind} is over {LONGEST_LABEL} characters long: shorten it", column)
    if "\N{REPLACEMENT CHARACTER}" in cell:
        raise RowError(line, f"the {kind} is not UTF-8 text: save the table as UTF-8", column)


def check_order(names: list[str], line: int) -> None:
    """Refuses columns whose names differ only in a number that falls, as when V10 is sorted before V2."""
    for pair in pairwise(names):
        stems, values = zip(*map(_stem_and_numbers, pair), strict=True)
        if stems[0] == stems[1] and values[1] < values[0]:
            raise RowError(line, f"{pair[1]!r} follows {pair[0]!r} in the header: put the columns in order")


def _stem_and_numbers(name: str) -> tuple[list[str], list[float]]:
    """Parts a column's name. A number is taken whole, but a dash in any other name may be a minus sign."""
    if (value := number(name)) is not None:
        return [], [value]
    if "-" in name:
        return [name], []
    return DIGITS.split(name), [number(digits) or 0 for digits in DIGITS.findall(name)]
