"""CSV for spreadsheets: one row a train, or one row an echo."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TextIO

from rt_sonar.events.messages import End, Message
from rt_sonar.outputs.tables import EchoTable, Row, TrainTable

# Where the decimal mark is a comma, a spreadsheet starts a new cell at a semicolon.
FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')
CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f\x85\u2028\u2029]")  # all but tab and newline
USERS_TEXT = ("source", "label", "model", "best_guess", "reviewed_label", "final_label")


@lru_cache(maxsize=256)
def safe_text(text: str) -> str:
    """A user's text for a CSV cell: an apostrophe disarms a formula, and control codes are spelled out."""
    return FORMULA.sub(r"\1'", CONTROL.sub(lambda found: ascii(found[0])[1:-1], text))


def needs_header(out: TextIO) -> bool:
    """Whether the output is still empty. A restarted node goes on in a file that has its header already."""
    return out is sys.stdout or not out.seekable() or out.tell() == 0


def csv_rows(out: TextIO, header: Sequence[str]) -> Callable[[Iterable[Sequence[object]]], None]:
    """Starts a table, and gives the function that adds rows to it."""
    writer = csv.writer(out, lineterminator="\n")
    if needs_header(out):
        writer.writerow(header)
    return writer.writerows


class _Csv:
    """Writes a table's rows as they become known."""

    def __init__(self, out: TextIO, table: TrainTable | EchoTable) -> None:
        self._table, self._add = table, csv_rows(out, table.columns)
        self._texts = [index for index, name in enumerate(table.columns) if name in USERS_TEXT]

    def write(self, messages: Sequence[Message]) -> None:
        self._add(map(self._safe, self._table.rows(messages)))

    def close(self) -> None:
        self.write([End()])

    def _safe(self, row: Row) -> Row:
        for index in self._texts:
            row[index] = row[index] and safe_text(row[index])
        return row


class TrainCsv(_Csv):
    def __init__(self, out: TextIO) -> None:
        super().__init__(out, TrainTable())


class EchoCsv(_Csv):
    def __init__(self, out: TextIO) -> None:
        super().__init__(out, EchoTable())
