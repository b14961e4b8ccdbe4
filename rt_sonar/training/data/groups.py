"""Which trains are copies of one another, and which must be held out together."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rt_sonar.training.data.recordings import Heard

FILE, SELECTION, EVENT = range(3)  # how much of a recording stays together


def events_of(trains: Sequence[Heard]) -> np.ndarray:
    """One number for trains that are identical, or were heard at the same moment of one recording."""

    def keys(train: Heard) -> list[object]:
        digest = blake2b(train.rows.astype(np.float32).tobytes(), digest_size=16).digest()
        return [digest] if train.moment is None else [digest, (train.group, train.moment)]

    return _joined(map(keys, trains))


def groups_of(
    trains: Sequence[Heard], labels: np.ndarray, events: np.ndarray, fewest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each train's group, and whether that is one of "files", "groups" or "trains".

    A label's recordings stay whole if that leaves it the `fewest` groups it needs, or else their selections
    do. Events, and groups that the data states, are never split.
    """
    recorded = np.array([isinstance(train.group, Path) for train in trains])
    levels = np.full(len(trains), FILE)
    for _ in (FILE, SELECTION, EVENT):
        groups = _joined(map(_ties, trains, levels.tolist(), events.tolist()))
        counts = Counter(label for label, _ in set(zip(labels.tolist(), groups.tolist(), strict=True)))
        too_coarse = recorded & [counts[label] < fewest for label in labels.tolist()]
        if not too_coarse.any():
            break
        levels += too_coarse
    several = np.bincount(groups[np.unique(events, return_index=True)[1]])[groups] > 1
    units = np.array(["trains", "groups", "files"], object)
    return groups, units[np.where(recorded & (levels == FILE), 2, several)]


def _ties(train: Heard, level: int, event: int) -> list[object]:
    if level == FILE:
        return [event, (train.group,)]
    return [event, *((train.group, selection) for selection in train.selections if level == SELECTION)]


def _joined(keys: Iterable[list[object]]) -> np.ndarray:
    """Numbers the items, in order, so that any two with a key in common have the same number."""
    firsts: dict[object, int] = {}
    links = ((item, firsts.setdefault(key, item)) for item, own in enumerate(keys) for key in own)
    items, others = np.fromiter(links, (np.int32, 2)).T
    graph = coo_array((np.ones(len(items), bool), (items, others)), shape=(items[-1] + 1,) * 2)
    numbers: np.ndarray = connected_components(graph, directed=False)[1]
    return numbers
