"""Sums up each train's echoes in the measures that an analyst sorts trains by."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from rt_sonar.bearings.course import course_of
from rt_sonar.events.internal import STRAY, Echoes
from rt_sonar.model.trains import train_starts

MEDIANS = ("snr_db", "peak_hz", "centroid_hz", "bandwidth_3db_hz", "bandwidth_10db_hz")
GREATEST = ("peak_dbfs", "peak_to_peak_dbfs", "peak_db_re_1upa", "peak_to_peak_db_re_1upa")
ANGLES = ("bearing_deg", "elevation_deg")
BUZZ_INTERVAL_S = 0.01
BUZZ_INTERVALS = 5  # in a row: a few reflections or doubled clicks make no buzz
_BEYOND_ANY_MEASURE = 1e8


class TrainSummaries:
    """Keeps the measures of open trains, and fills in each `Train` as it ends.

    A train of which some echoes were missed, as after a restart, is left as it is.
    """

    def __init__(self) -> None:
        # By channel and train: pieces of a table whose rows are the times, `MEDIANS`, `GREATEST`, `ANGLES`.
        self._open: dict[tuple[int | None, int | None], list[np.ndarray]] = defaultdict(list)

    def push(self, echoes: Echoes) -> Echoes:
        """The same batch, with the summaries in its `ends`."""
        if echoes.measures:
            self._keep(echoes)
        if not echoes.ends:
            return echoes
        ends, whole, pieces = list(echoes.ends), [], []
        for index, (_, train) in enumerate(ends):
            kept = self._open.pop((train.channel, train.train), None)
            if kept and sum([piece.shape[1] for piece in kept]) == train.echoes:
                whole.append(index)
                pieces += kept
        if whole:
            lengths = np.array([ends[index][1].echoes for index in whole])
            table, angles = np.vsplit(np.hstack(pieces), [-len(ANGLES)])
            summaries, directed = _summaries(table, lengths), np.isfinite(angles).any()
            for index, summary, stop in zip(whole, summaries, lengths.cumsum().tolist(), strict=True):
                row, train = ends[index]
                own = slice(stop - (train.echoes or 0), stop)
                course = course_of(table[0, own], *angles[:, own]) if directed else {}
                ends[index] = row, replace(train, **summary, **course)
        return replace(echoes, ends=ends)

    def end_source(self) -> None:
        self._open.clear()

    def _keep(self, echoes: Echoes) -> None:
        rows = np.lexsort((echoes.train, echoes.channel))
        rows = rows[echoes.position[rows] != STRAY]
        if not len(rows):
            return
        missing = np.full(len(echoes.train), np.nan)
        table = np.array(
            [echoes.time_s, *(echoes.measures.get(name, missing) for name in MEDIANS + GREATEST + ANGLES)]
        )
        table, channels, trains = table.take(rows, axis=1), echoes.channel[rows], echoes.train[rows]
        firsts = np.flatnonzero(train_starts(channels, trains))
        keys = zip(channels[firsts].tolist(), trains[firsts].tolist(), strict=True)
        for key, first, stop in zip(keys, firsts.tolist(), [*firsts[1:].tolist(), len(rows)], strict=True):
            self._open[key].append(table[:, first:stop])


def _summaries(table: np.ndarray, lengths: np.ndarray) -> Iterator[dict[str, Any]]:
    """Yields the fields of each of the trains, which lie side by side in the table."""
    firsts, owners = np.cumsum(lengths) - lengths, np.repeat(np.arange(len(lengths)), lengths)
    # Lifting each train's values above those of the train before lets one sort order them all.
    ranked = np.sort(table[1 : 1 + len(MEDIANS)] + owners * _BEYOND_ANY_MEASURE)
    middles = ranked[:, [firsts + (lengths - 1) // 2, firsts + lengths // 2]]
    medians = (middles - owners[firsts] * _BEYOND_ANY_MEASURE).mean(axis=1).round(2)
    values = np.vstack([medians, np.maximum.reduceat(table[-len(GREATEST) :], firsts, axis=1)])
    known = np.isfinite(values).all(axis=1)
    names = [name for name, is_known in zip(MEDIANS + GREATEST, known.tolist(), strict=True) if is_known]
    columns = values[known].tolist()
    if not np.isnan(table[0, 0]):
        names.append("buzz")
        columns.append(_buzzes(table[0], owners).tolist())
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _buzzes(times_s: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Whether each train holds a buzz."""
    # Rounding keeps an interval of just the limit from falling on either side of it.
    quick = (abs(np.diff(times_s)).round(9) < BUZZ_INTERVAL_S) & (owners[1:] == owners[:-1])
    buzzes = np.zeros(owners[-1] + 1, bool)
    if len(quick) >= BUZZ_INTERVALS:
        so_far = np.concatenate([[0], np.cumsum(quick)])
        buzzes[
            owners[:-BUZZ_INTERVALS][so_far[BUZZ_INTERVALS:] - so_far[:-BUZZ_INTERVALS] == BUZZ_INTERVALS]
        ] = True
    return buzzes
