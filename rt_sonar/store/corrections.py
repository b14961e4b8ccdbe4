"""Operators' labels. They are kept beside the model's decisions, and are all that a log teaches."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec import Struct

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.messages import UNKNOWN, iso_utc
from rt_sonar.store.columns import same_train
from rt_sonar.store.database import connect, explained
from rt_sonar.store.history import LARGEST_ID
from rt_sonar.store.reader import LogReader

LONGEST_LABEL = 100
NEAR_S = 60.0

logger = logging.getLogger(__name__)


class Reviewed(Struct, frozen=True):
    """A train with an operator's latest label, which is `unknown` if it is none of the targets.

    `windows` is echoes × samples, float32.
    """

    label: str
    windows: np.ndarray
    rate_hz: int
    source: str


def add_correction(path: Path, decision_id: int, label: str) -> None:
    """Records the right label for a decision's train. The model's own label makes it a confirmation."""
    label = UNKNOWN if label.strip().lower() == UNKNOWN else label.strip()
    if not (0 < len(label) <= LONGEST_LABEL and label.isprintable()):
        raise UsageError(f"a label must be 1 to {LONGEST_LABEL} printable characters")
    with explained(path), closing(connect(path)) as connection:
        added = connection.execute(
            "INSERT INTO corrections (source_id, channel, train, label, utc) "
            "SELECT source_id, channel, train, ?, ? FROM decisions WHERE id = ?",
            (label, iso_utc(time.time()), decision_id if 0 < decision_id <= LARGEST_ID else None),
        ).rowcount
    if not added:
        raise InputError(f"{path}: there is no decision {decision_id}")


def is_reviewed(path: Path, channel: int, train: int, unix_s: float) -> bool:
    """Whether an operator has labelled the train of this number that began near a time.

    Runs reuse numbers.
    """
    with LogReader(path) as reader:
        return bool(
            reader.rows(
                f"SELECT 1 FROM corrections AS c CROSS JOIN trains AS t ON {same_train('t', 'c')} "
                "WHERE c.channel = ? AND c.train = ? AND t.utc BETWEEN ? AND ?",
                (channel, train, iso_utc(unix_s - NEAR_S), iso_utc(unix_s + NEAR_S)),
            )
        )


def reviewed_trains(path: Path) -> Iterator[Reviewed]:
    """Every train that an operator has confirmed or corrected, and whose windows are still there."""
    with LogReader(path) as reader:
        # With max(), SQLite takes the other columns from the row that has the maximum.
        latest = reader.rows(
            "SELECT max(c.id), label, name FROM corrections AS c JOIN sources ON sources.id = source_id "
            "GROUP BY source_id, channel, train"
        )
        missing = 0
        for correction_id, label, source in latest:
            rows = reader.rows(
                "SELECT rate_hz, samples FROM corrections AS c "
                f"CROSS JOIN decisions AS d ON {same_train('d', 'c')} "
                f"CROSS JOIN windows AS w ON {same_train('w', 'd')} "
                "WHERE c.id = ? AND w.position BETWEEN d.first_position AND d.position ORDER BY w.position",
                [correction_id],
            )
            if rows:
                windows = np.stack([np.frombuffer(samples, "<f4") for _, samples in rows])
                yield Reviewed(label, windows, rows[0][0], source)
            else:
                missing += 1
        if missing:
            logger.warning("%s: %d reviewed trains are left out, as it has no windows of them", path, missing)
