"""Says which of a recording's trains each selection means.

A selection is a span of time, so it also holds snaps, and parts of other sources' trains. Its own trains are
those that it was drawn around.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rt_sonar.events.internal import STRAY
from rt_sonar.events.messages import folded
from rt_sonar.formats.labels import Selection

POINT_REACH_S = 0.01  # a point label takes the nearest echo, if it is this near
CLOSER = 0.5  # A selection wins a train if its ends miss the train's by this share of its rival's miss.
IN_TURN = 0.5  # of the median interval: the pulses of two sources soon come closer together than this
LEAST_TURNS = 8  # intervals that can show that


class Pulses(NamedTuple):
    """A recording's pulses in time order. A stray's `train` is STRAY. Only PAMGuard's clicks have a `uid`."""

    times_s: np.ndarray
    channel: np.ndarray
    train: np.ndarray
    uid: np.ndarray


class Holding(NamedTuple):
    """The rows of the pulses in one selection: those of each of its own trains, by number, and the strays'.

    A selection is `contested` if it holds a train that may as well be that of a selection with another label.
    """

    trains: dict[int, np.ndarray]
    strays: np.ndarray
    contested: bool


def rows_by_train(train: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
    """Sorts some rows by their trains, and leaves out the strays."""
    rows = rows[train[rows] != STRAY]
    rows = rows[np.argsort(train[rows], kind="stable")]
    numbers, firsts = np.unique(train[rows], return_index=True)
    return dict(zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=False))


def holdings(pulses: Pulses, selections: Sequence[Selection]) -> list[Holding]:
    """What each selection owns.

    Those are the trains that lie mostly within its label's selections. If it has none, it was drawn around a
    part of a train, and owns the one that it holds most of.
    """
    inside = [_rows_in(pulses, selection) for selection in selections]
    parts = [rows_by_train(pulses.train, rows) for rows in inside]
    claims: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, held in enumerate(parts):
        for number in held:
            claims[number][folded(selections[index].label)].append(index)

    mostly_within, contested = set(), set[int]()
    whole = rows_by_train(pulses.train, np.arange(len(pulses.train)))
    for number, claimants in claims.items():
        held_rows = {
            label: np.unique(np.concatenate([parts[index][number] for index in indices]))
            for label, indices in claimants.items()
        }
        owners = _owners(pulses.times_s[whole[number]], held_rows, claimants, selections)
        for label, indices in claimants.items():
            if label not in owners:
                contested.update(() if owners else indices)
                for index in indices:
                    del parts[index][number]
            elif 2 * len(held_rows[label]) >= len(whole[number]):
                mostly_within.add((number, label))

    found = []
    for index, (selection, rows, held) in enumerate(zip(selections, inside, parts, strict=True)):
        in_train = pulses.train[rows] != STRAY
        lost_all = in_train.all() and bool(len(rows)) and not held
        own = _own(held, selection, mostly_within)
        found.append(Holding(own, rows[~in_train], index in contested or bool(lost_all)))
    return found


def _own(
    held: dict[int, np.ndarray], selection: Selection, mostly_within: set[tuple[int, str]]
) -> dict[int, np.ndarray]:
    if selection.uids or not held:  # An event of PAMGuard's names its clicks one by one.
        return held
    own = {
        number: part for number, part in held.items() if (number, folded(selection.label)) in mostly_within
    }
    return own or dict([max(held.items(), key=lambda item: len(item[1]))])


def without_company(pulses: Pulses, trains: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """A selection's trains, less those that are heard during a longer one on their channel.

    The tracker can split a source of uneven rhythm into trains that take turns. Those are all kept.
    """
    if len(trains) < 2 or _take_turns(pulses.times_s[np.concatenate(list(trains.values()))]):
        return trains
    kept, taken = {}, np.zeros(len(pulses.train), bool)
    for number, rows in sorted(trains.items(), key=lambda item: -np.ptp(pulses.times_s[item[1]])):
        if not taken[rows].any():
            kept[number], during = rows, slice(rows[0], rows[-1] + 1)
            taken[during] |= pulses.channel[during] == pulses.channel[rows[0]]
    return kept


def _take_turns(times_s: np.ndarray) -> bool:
    intervals_s = np.diff(np.sort(times_s))
    return len(intervals_s) >= LEAST_TURNS and intervals_s.min() > IN_TURN * np.median(intervals_s)


def _rows_in(pulses: Pulses, selection: Selection) -> np.ndarray:
    if selection.uids:
        return np.flatnonzero(np.isin(pulses.uid, list(selection.uids)))
    times_s, reach_s = pulses.times_s, POINT_REACH_S if selection.begin_s == selection.end_s else 0
    start = np.searchsorted(times_s, selection.begin_s - reach_s)
    rows = np.arange(start, np.searchsorted(times_s, selection.end_s + reach_s, "right"))
    if selection.channel:
        rows = rows[pulses.channel[rows] == selection.channel]
    return rows[[abs(times_s[rows] - selection.begin_s).argmin()]] if reach_s and len(rows) else rows


def _owners(
    times_s: np.ndarray,
    held_rows: dict[str, np.ndarray],
    claimants: dict[str, list[int]],
    selections: Sequence[Selection],
) -> list[str]:
    """The labels that keep their parts of a train, whose echoes come at `times_s`.

    All do if no echo has two labels. Otherwise it is the one whose selection fits the train's span or,
    failing that, holds most of it. If neither tells them apart, it is none.
    """
    claimed = np.concatenate(list(held_rows.values()))
    if len(np.unique(claimed)) == len(claimed):
        return list(claimants)
    misses_s = {
        label: min(
            abs(selections[n].begin_s - times_s[0]) + abs(selections[n].end_s - times_s[-1]) for n in own
        )
        for label, own in claimants.items()
    }
    best, second = sorted(misses_s, key=misses_s.__getitem__)[:2]
    if misses_s[best] < min(CLOSER * misses_s[second], np.ptp(times_s)):
        return [best]
    best, second = sorted(held_rows, key=lambda label: -len(held_rows[label]))[:2]
    return [best] if len(held_rows[best]) > len(held_rows[second]) else []
