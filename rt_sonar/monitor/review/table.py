"""The trains that a search finds, as CSV for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from rt_sonar.outputs.spreadsheet import safe_text
from rt_sonar.store.history import Entry, History
from rt_sonar.store.search import Search

PAGE = 2000
BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads accents in the system's old code page.
PLACE = ("utc", "source", "channel", "train")
VERDICT = ("time_s", "outcome", "label", "confidence", "echoes", "model")
COLUMNS = (
    "id",
    "filed_utc",
    *PLACE,
    *VERDICT,
    "correction",
    "corrected_utc",
    "start_s",
    "end_s",
    "train_echoes",
)


def table(log: History, search: Search) -> Iterator[str]:
    """Yields the text in pieces, and then closes the log."""
    with log:
        yield BYTE_ORDER_MARK + _csv([COLUMNS])
        entries = log.page(search, PAGE)
        while entries:
            yield _csv(map(_row, entries))
            log.find(
                last := entries[-1].key
            )  # If a run has just redone its file, fail rather than start over.
            entries = log.page(search, PAGE, last)


def _row(entry: Entry) -> list[object]:
    train = entry.train
    row = [
        *(entry.decision_id, entry.filed_utc),
        *(getattr(train.decision or train, column) for column in PLACE),
        *(train.decision and getattr(train.decision, column) for column in VERDICT),
        *(train.reviewed_label, entry.reviewed_utc, train.start_s, train.end_s, train.echoes),
    ]
    return [safe_text(cell) if isinstance(cell, str) else cell for cell in row]


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
