"""From a batch's columns to public `Echo` messages, a column at a time: a buzz brings 500 a second."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from rt_sonar.events.internal import STRAY, Echoes
from rt_sonar.events.messages import MEASURES, Echo


class Places(NamedTuple):
    """One list for each field of `Placed`, with a value for each echo of a batch."""

    source: list[str]
    channel: list[int | None]
    train: list[int | None]
    sample: list[int | None]
    time_s: list[float | None]
    utc: list[str | None]


def places_of(echoes: Echoes) -> Places:
    count, rate_hz = len(echoes.train), echoes.opened.rate_hz
    unknown: list[Any] = [None] * count
    timed = count and rate_hz and not np.isnan(echoes.time_s[0])
    dated = count and not np.isnan(echoes.unix_s[0])
    return Places(
        [echoes.opened.source] * count,
        echoes.channel.tolist() if rate_hz else unknown,
        _none_where(echoes.position == STRAY, echoes.train),
        np.rint(echoes.time_s * (rate_hz or 0)).astype(np.int64).tolist() if timed else unknown,
        echoes.time_s.tolist() if timed else unknown,
        _iso_utc(echoes.unix_s) if dated else unknown,
    )


def echo_messages(echoes: Echoes, places: Places, with_windows: bool) -> list[Echo]:
    """A message for each echo. An envelope table's rows give none, since they were not heard."""
    if echoes.windows is None:
        return []
    measures = {name: _or_none(echoes.measures.get(name)) for name in MEASURES}
    if echoes.stored_at:
        stored_at = [echoes.stored_at.get(row, (None, None)) for row in range(len(echoes.train))]
        measures["file"], measures["file_sample"] = zip(*stored_at, strict=True)
    columns: list[Iterable[Any]] = [*places, *measures.values()]
    if with_windows:
        responses = repeat(b"") if echoes.responses is None else _as_bytes(echoes.responses)
        columns += (
            repeat(echoes.window_rate_hz),
            _as_bytes(echoes.windows),
            responses,
            repeat(echoes.response_hz),
        )
    return list(map(Echo, *columns))


def _iso_utc(unix_s: np.ndarray) -> list[Any]:
    """`messages.iso_utc` for a whole column."""
    fractions, seconds = np.modf(unix_s)
    microseconds = seconds.astype(np.int64) * 1_000_000 + np.rint(fractions * 1e6).astype(np.int64)
    texts: list[Any] = np.datetime_as_string(microseconds.astype("datetime64[us]"), timezone="UTC").tolist()
    return texts


def _or_none(column: np.ndarray | None) -> Iterable[Any]:
    return repeat(None) if column is None else _none_where(np.isnan(column), column)


def _none_where(missing: np.ndarray, column: np.ndarray) -> list[Any]:
    values: list[Any] = column.tolist()
    for row in missing.nonzero()[0].tolist():
        values[row] = None
    return values


def _as_bytes(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in rows.astype("<f4", copy=False)]
