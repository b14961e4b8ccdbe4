"""Carries a reviewer's label from one analysis of a recording to the trains that hold that sound in another.

Train numbers differ between analyses and trains can overlap, so a sound is known by the times of its echoes.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import json

SAME_ECHO_S = 0.0005  # Another band or model may take another highlight of an echo for its first.
AGREEMENT = 2 / 3  # More than this share of a train's reviewed echoes must have one label.


class _Correction(NamedTuple):
    id: int
    train: int
    label: str | None
    times_s: np.ndarray


def pass_on_reviews(connection: sqlite3.Connection, source_id: int) -> None:
    """Updates the reviews of the other analyses of a source's recording."""
    others = connection.execute(
        "SELECT other.id FROM sources AS own JOIN sources AS other USING (recording) "
        "WHERE own.id = ? AND other.id != own.id",
        [source_id],
    )
    for (other,) in others.fetchall():
        take_reviews(connection, other)


def take_reviews(connection: sqlite3.Connection, source_id: int) -> None:
    """Works out which of a source's trains have a label, from all the corrections of its recording."""
    rows = connection.execute(
        "SELECT c.channel, c.id, c.train, c.label, coalesce(c.times_s, '[]'), c.source_id = own.id, "
        "own.train_gap_s IS NULL FROM sources AS own JOIN sources AS any USING (recording) "
        "JOIN corrections AS c ON c.source_id = any.id WHERE own.id = ? ORDER BY c.id",
        [source_id],
    ).fetchall()
    by_time: dict[int | None, list[_Correction]] = defaultdict(list)
    found: dict[tuple[int | None, int], _Correction] = {}
    for channel, correction_id, train, label, times_s, is_own, keeps_numbers in rows:
        correction = _Correction(correction_id, train, label, np.array(json.decode(times_s), float))
        if is_own or keeps_numbers:  # Recorded trains and a table's rows are numbered by their file.
            found[channel, train] = correction
        elif len(correction.times_s):
            by_time[channel].append(correction)
    for channel, corrections in by_time.items():
        for train, correction in _matches(corrections, *_echoes(connection, source_id, channel, corrections)):
            if correction.id > found.setdefault((channel, train), correction).id:
                found[channel, train] = correction
    connection.execute("DELETE FROM reviews WHERE source_id = ?", [source_id])
    connection.executemany(
        "INSERT INTO reviews (source_id, channel, train, label, correction) VALUES (?, ?, ?, ?, ?)",
        [(source_id, *key, c.label, c.id) for key, c in found.items() if c.label is not None],
    )


def _echoes(
    connection: sqlite3.Connection, source_id: int, channel: int | None, corrections: list[_Correction]
) -> tuple[np.ndarray, np.ndarray]:
    """The times, in order, and the trains of the echoes in all trains that span a reviewed echo."""
    on_channel = "source_id = ? AND channel IS ?"
    query = f"SELECT train, start_s, end_s FROM trains WHERE {on_channel} AND start_s IS NOT NULL"
    reviewed_s = np.sort(np.concatenate([correction.times_s for correction in corrections]))
    times_s: list[float] = []
    trains: list[int] = []
    for train, start_s, end_s in connection.execute(query, (source_id, channel)).fetchall():
        before, through = reviewed_s.searchsorted([start_s - SAME_ECHO_S, end_s + SAME_ECHO_S])
        if before < through:
            own = f"SELECT times_s FROM train_times WHERE {on_channel} AND train = ?"
            times_s += json.decode(connection.execute(own, (source_id, channel, train)).fetchone()[0])
            trains += [train] * (len(times_s) - len(trains))
    order = np.argsort(times_s)
    return np.array(times_s)[order], np.array(trains, np.int64)[order]


def _matches(
    corrections: list[_Correction], times_s: np.ndarray, trains: np.ndarray
) -> Iterator[tuple[int, _Correction]]:
    """Yields each train that is a reviewed sound, with the correction that labels it.

    Each echo goes by the latest correction that holds it. A train takes a label if its reviewed echoes agree
    on it, and if those are half of this train or half of the one that was reviewed. So the parts of a split
    train all take its label, and a train that joins two sounds with different labels takes neither.
    """
    if not len(times_s):
        return
    latest = np.full(len(times_s), -1)
    midpoints_s = (times_s[1:] + times_s[:-1]) / 2
    for index, correction in enumerate(corrections):
        nearest = midpoints_s.searchsorted(correction.times_s)
        latest[nearest[abs(times_s[nearest] - correction.times_s) <= SAME_ECHO_S]] = index
    lengths = Counter(trains.tolist())
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for train, index in zip(trains[latest >= 0].tolist(), latest[latest >= 0].tolist(), strict=True):
        votes[train][index] += 1
    for train, shares in votes.items():
        best = corrections[shares.most_common(1)[0][0]]
        agreeing = sum(count for index, count in shares.items() if corrections[index].label == best.label)
        if agreeing > AGREEMENT * shares.total() and 2 * agreeing >= min(lengths[train], len(best.times_s)):
            yield train, best
