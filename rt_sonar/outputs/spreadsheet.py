"""CSV for spreadsheets: one row a train, or one row an echo."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import TextIO

from rt_sonar.events.messages import Echo, Measured, Message, Train, fields_of

# Where the decimal mark is a comma, a spreadsheet starts a new cell at a semicolon.
FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')
CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f\x85\u2028\u2029]")  # all but tab and newline

TRAIN_COLUMNS = (
    *("source", "channel", "train", "utc", "start_s", "end_s", "echoes"),
    *(
        "outcome",
        "label",
        "confidence",
        "echoes_used",
        "decision_s",
        "decision_utc",
        "model",
        "best_guess",
        "interval_s",
    ),
)
ECHO_COLUMNS = fields_of(Measured)
_echo_values = attrgetter(*ECHO_COLUMNS[1:])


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


class TrainCsv:
    """Writes a row as each train ends."""

    def __init__(self, out: TextIO) -> None:
        self._add = csv_rows(out, TRAIN_COLUMNS)

    def write(self, messages: Sequence[Message]) -> None:
        self._add(_train_row(message) for message in messages if isinstance(message, Train))

    def close(self) -> None:
        """Every row is written already."""


def _train_row(train: Train) -> list[object]:
    row: list[object] = [safe_text(train.source), train.channel, train.train]
    row += [None] * 4 if train.echoes is None else [train.utc, train.start_s, train.end_s, train.echoes]
    if decision := train.decision:
        row += [decision.outcome, safe_text(decision.label or ""), decision.confidence, decision.echoes]
        row += [
            decision.time_s,
            decision.utc,
            safe_text(decision.model),
            safe_text(decision.best_guess or ""),
        ]
    return [*row, *[None] * (len(TRAIN_COLUMNS) - len(row) - 1), train.interval_s]


class EchoCsv:
    def __init__(self, out: TextIO) -> None:
        self._add = csv_rows(out, ECHO_COLUMNS)

    def write(self, messages: Sequence[Message]) -> None:
        self._add((safe_text(r.source), *_echo_values(r)) for r in messages if isinstance(r, Echo))

    def close(self) -> None:
        """Every row is written already."""
