"""The trains that a search finds, as CSV for a spreadsheet."""

from collections.abc import Iterator

from rt_sonar.monitor.bodies import csv_text
from rt_sonar.store.history import TrainHistory
from rt_sonar.store.search import Search

PAGE = 2000
BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads accents in the system's old code page.
COLUMNS = {
    "id": "d.id",
    "filed_utc": "t.filed_utc",
    "utc": "iif(d.id, d.utc, t.utc)",
    "source": "name",
    "channel": "t.channel",
    "train": "t.train",
    **{name: f"d.{name}" for name in ("time_s", "outcome", "label", "confidence", "echoes", "model")},
    "correction": "r.label",
    "corrected_utc": "c.utc",
    "start_s": "t.start_s",
    "end_s": "t.end_s",
    "train_echoes": "t.echoes",
}


def table(log: TrainHistory, search: Search) -> Iterator[str]:
    """Yields the text in pieces, and then closes the log."""
    with log:
        yield BYTE_ORDER_MARK + csv_text([COLUMNS])
        yield from map(csv_text, log.pages(search, PAGE, ", ".join(COLUMNS.values())))
