"""The trains that a search finds, as CSV for a spreadsheet."""

from collections.abc import Iterator

from rt_sonar.monitor.bodies import BYTE_ORDER_MARK, csv_lines
from rt_sonar.store.history import Entry, History
from rt_sonar.store.search import Search

PAGE = 2000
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
        yield BYTE_ORDER_MARK + csv_lines([COLUMNS])
        entries = log.page(search, PAGE)
        while entries:
            yield csv_lines(map(_row, entries))
            log.find(
                last := entries[-1].key
            )  # If a run has just redone its file, fail rather than start over.
            entries = log.page(search, PAGE, last)


def _row(entry: Entry) -> list[object]:
    train = entry.train
    return [
        *(entry.decision_id, entry.filed_utc),
        *(getattr(train.decision or train, column) for column in PLACE),
        *(train.decision and getattr(train.decision, column) for column in VERDICT),
        *(train.reviewed_label, entry.reviewed_utc, train.start_s, train.end_s, train.echoes),
    ]
