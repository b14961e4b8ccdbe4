"""The trains that a search finds, as CSV for a spreadsheet."""

from collections.abc import Iterator

from rt_sonar.monitor.bodies import csv_text
from rt_sonar.store.history import Entry, TrainHistory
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


def table(log: TrainHistory, search: Search) -> Iterator[str]:
    """Yields the text in pieces, and then closes the log."""
    with log:
        yield BYTE_ORDER_MARK + csv_text([COLUMNS])
        entries = log.page(search, PAGE)
        while entries:
            yield csv_text(map(_row, entries))
            last = entries[-1].key
            log.find(last)  # If a run has just redone its file, this fails, where paging would start over.
            entries = log.page(search, PAGE, last)


def _row(entry: Entry) -> list[object]:
    train = entry.train
    return [
        *(entry.decision_id, entry.filed_utc),
        *(getattr(train.decision or train, column) for column in PLACE),
        *(train.decision and getattr(train.decision, column) for column in VERDICT),
        *(train.reviewed_label, entry.reviewed_utc, train.start_s, train.end_s, train.echoes),
    ]
