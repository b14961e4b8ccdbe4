"""Operators' labels. They are kept beside the model's decisions, and are all that a log teaches."""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec import Struct

from rt_sonar.errors import InputError, SonarError, UsageError
from rt_sonar.events.messages import UNKNOWN, folded, iso_utc
from rt_sonar.store.columns import same_train
from rt_sonar.store.database import connect, explained, transaction
from rt_sonar.store.reader import LogReader
from rt_sonar.store.same_sound import pass_on_reviews
from rt_sonar.store.train_keys import IS_TRAIN, TRAINS, TrainId, find_train

LONGEST_LABEL = 100
LOCK_WAIT_S = 1.0  # A run holds the lock for far less, and the reviewer is waiting.
NEAR_S = 60.0
# The current models' labels and then the reviewers', each in the order in which they came.
KNOWN_LABELS = """
    SELECT value, 0, min(first), key FROM (
        SELECT min(id) AS first, labels FROM sources WHERE is_current GROUP BY labels
    ) AS models, json_each(labels) GROUP BY value
    UNION ALL SELECT label, 1, min(correction), 0 FROM reviews GROUP BY label ORDER BY 2, 3, 4"""
_LABEL = f"SELECT max(label) FROM reviews WHERE {IS_TRAIN.format('reviews')}"
_WINDOWS = (
    f"SELECT rate_hz, samples, e.time_s FROM {TRAINS} CROSS JOIN windows AS w ON {same_train('w', 't')} "
    "LEFT JOIN echoes AS e ON e.source_id = w.source_id AND e.position = w.position "
    "WHERE t.source_id = ? AND t.channel IS ? AND t.train = ? "
    "AND w.position BETWEEN t.first_position AND t.position ORDER BY w.position"
)

logger = logging.getLogger(__name__)


class Change(Struct, frozen=True):
    """A new `label`, or None, for the train with a `key`. The reviewer saw the label `was` on it."""

    key: str
    was: str | None
    label: str | None


class ConflictError(SonarError):
    """Someone else has reviewed a train since it was shown."""


class Reviewed(Struct, frozen=True):
    """A train with an operator's latest label, which is `unknown` if it is none of the targets.

    `windows` is echoes × samples, float32, at `rate_hz`. Times that are not known are NaN. `source` and
    `train` name it as the page does.
    """

    label: str
    windows: np.ndarray
    rate_hz: int
    source: str
    channel: int
    train: int
    source_rate_hz: int
    recording: int
    times_s: np.ndarray


def review(path: Path, trains: Iterable[TrainId], label: str | None) -> None:
    """Gives these trains a reviewer's label, or withdraws theirs if `label` is None.

    The model's own label makes it a confirmation. The same sound in a recording's other analyses gets the
    label too. If one of the trains is not in the log, it raises InputError and stores nothing.
    """
    with explained(path), closing(connect(path)) as connection, transaction(connection):
        _store(connection, dict.fromkeys(trains, label))


def change_reviews(path: Path, changes: Iterable[Change]) -> list[TrainId]:
    """Reviews the trains that a page shows, unless the log has changed under it: then it stores nothing."""
    with explained(path), closing(connect(path, wait_s=LOCK_WAIT_S)) as connection, transaction(connection):
        labels = {}
        for change in changes:
            train = find_train(lambda sql, values: connection.execute(sql, values).fetchall(), change.key)
            (now,) = connection.execute(_LABEL, train).fetchone()
            if now not in (change.was, change.label):
                done = (
                    f"labelled train {train.train} “{now}”"
                    if now
                    else f"withdrew train {train.train}'s label"
                )
                raise ConflictError(f"meanwhile someone else {done}; give yours again to overrule them")
            labels[train] = change.label
        _store(connection, labels)
    return list(labels)


def _store(connection: sqlite3.Connection, labels: Mapping[TrainId, str | None]) -> None:
    known = [label for label, *_ in connection.execute(KNOWN_LABELS)]
    spellings = {folded(label): label for label in reversed(known)} | {folded(UNKNOWN): UNKNOWN}
    utc = iso_utc(time.time())
    for train, typed in labels.items():
        label = None if typed is None else _checked(typed)
        added = connection.execute(
            "INSERT INTO corrections (source_id, channel, train, label, utc) "
            f"SELECT source_id, channel, train, ?, ? FROM {TRAINS} WHERE {IS_TRAIN.format('t')} LIMIT 1",
            (label and spellings.setdefault(folded(label), label), utc, *train),
        )
        if not added.rowcount:
            raise InputError(f"there is no train {train.train} in source {train.source_id}")
    for source_id in {train.source_id for train in labels}:
        pass_on_reviews(connection, source_id)


def _checked(label: str) -> str:
    label = " ".join(filter(None, label.strip().replace("\N{NO-BREAK SPACE}", " ").split(" ")))
    if not (0 < len(label) <= LONGEST_LABEL and label.isprintable()):
        raise UsageError(f"a label must be 1 to {LONGEST_LABEL} printable characters")
    return label


def is_reviewed(path: Path, channel: int, train: int, unix_s: float) -> bool:
    """Whether an operator has labelled the train of this number that began near a time.

    Runs reuse numbers.
    """
    with LogReader(path) as reader:
        return bool(
            reader.rows(
                f"SELECT 1 FROM reviews AS c CROSS JOIN {TRAINS} ON {same_train('t', 'c')} "
                "WHERE c.channel = ? AND c.train = ? AND t.utc BETWEEN ? AND ?",
                (channel, train, iso_utc(unix_s - NEAR_S), iso_utc(unix_s + NEAR_S)),
            )
        )


def reviewed_trains(path: Path) -> Iterator[Reviewed]:
    """Every current train that has a reviewer's label, and whose windows are still there.

    If the latest analysis kept no windows of it, those of the train that the reviewer saw are taken.
    """
    with LogReader(path) as reader:
        labelled = reader.rows(
            "SELECT r.label, name, rate_hz, recording, "
            "r.source_id, r.channel, r.train, c.source_id, c.channel, c.train "
            "FROM reviews AS r JOIN sources ON sources.id = r.source_id "
            "JOIN corrections AS c ON c.id = correction "
            "WHERE is_current ORDER BY r.source_id, r.channel, r.train"
        )
        missing, taken = 0, set()
        for label, source, rate_hz, recording, *ids in labelled:
            for train in (TrainId(*ids[:3]), TrainId(*ids[3:])):
                if rows := reader.rows(_WINDOWS, train):
                    break
            if not rows:
                missing += 1
            elif train not in taken:
                taken.add(train)
                rates_hz, samples, times_s = zip(*rows, strict=True)
                windows = np.stack([np.frombuffer(own, "<f4") for own in samples])
                heard = (
                    source,
                    ids[1] or 1,
                    ids[2],
                    rate_hz or rates_hz[0],
                    recording,
                    np.array(times_s, float),
                )
                yield Reviewed(label, windows, rates_hz[0], *heard)
        if missing:
            logger.warning("%s: %d reviewed trains are left out, as it has no windows of them", path, missing)


def teachable_counts(reader: LogReader) -> dict[str, int]:
    """How many trains of each label `reviewed_trains` would give, without reading their sound."""
    either = (
        f"EXISTS (SELECT 1 FROM {TRAINS} CROSS JOIN windows AS w ON {same_train('w', 't')} "
        f"WHERE {same_train('t', table)} AND w.position BETWEEN t.first_position AND t.position)"
        for table in ("r", "c")
    )
    return dict(
        reader.rows(
            f"SELECT r.label, sum(CASE WHEN {' OR '.join(either)} THEN 1 ELSE 0 END) FROM reviews AS r "
            "CROSS JOIN sources ON sources.id = r.source_id CROSS JOIN corrections AS c ON c.id = correction "
            "WHERE is_current GROUP BY r.label"
        )
    )
