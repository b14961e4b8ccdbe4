"""Which trains are copies of one another, which must be held out together, and the folds that follow."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rt_sonar.training.data.data_set import DataSet, LabelledTrain

FOLDS = 5
FILE, SELECTION, DUPLICATES = range(3)  # how much of a recording stays together


def duplicate_ids_of(trains: Sequence[LabelledTrain]) -> np.ndarray:
    """Gives the same number to trains that are identical, or were heard at the same moment of one
    recording."""

    def keys(train: LabelledTrain) -> list[object]:
        digest = blake2b(train.rows.astype(np.float32).tobytes(), digest_size=16).digest()
        return [digest] if train.moment is None else [digest, (train.group, train.moment)]

    return _joined(map(keys, trains))


def groups_of(
    trains: Sequence[LabelledTrain], labels: np.ndarray, duplicate_ids: np.ndarray, fewest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each train's group, and whether that is one of "files", "groups" or "trains".

    Each recording is a group. If that leaves a label under `fewest` groups, each selection is one, and
    failing that each train. Duplicates, and groups that the data states, are never split.
    """
    recorded = np.array([isinstance(train.group, Path) for train in trains])
    levels = np.full(len(trains), FILE)
    for _ in (FILE, SELECTION, DUPLICATES):
        groups = _joined(map(_ties, trains, levels.tolist(), duplicate_ids.tolist()))
        counts = Counter(label for label, _ in set(zip(labels.tolist(), groups.tolist(), strict=True)))
        too_coarse = recorded & [counts[label] < fewest for label in labels.tolist()]
        if not too_coarse.any():
            break
        levels += too_coarse
    several = np.bincount(groups[np.unique(duplicate_ids, return_index=True)[1]])[groups] > 1
    units = np.array(["trains", "groups", "files"], object)
    return groups, units[np.where(recorded & (levels == FILE), 2, several)]


def folds_of(rng: np.random.Generator, data: DataSet) -> np.ndarray:
    """Each train's fold. Groups stay whole, and each label is spread as evenly as they allow."""
    _, groups = np.unique(data.groups, return_inverse=True)
    _, labels = data.coded_labels
    members: list[Counter[int]] = [Counter() for _ in range(groups.max() + 1)]
    for group, label in zip(groups.tolist(), labels.tolist(), strict=True):
        members[group][label] += 1
    totals = np.bincount(labels)
    shares, fold_of = np.zeros((len(totals), min(FOLDS, len(members)))), np.empty(len(members), int)
    for group in sorted(rng.permutation(len(members)).tolist(), key=lambda group: -members[group].total()):
        own = list(members[group])
        adds = np.array(list(members[group].values())) / totals[own]
        fold_of[group] = fold = (adds @ shares[own] + 1e-9 * shares.sum(axis=0)).argmin()
        shares[own, fold] += adds
    folds: np.ndarray = fold_of[groups]
    return folds


def _ties(train: LabelledTrain, level: int, duplicate_id: int) -> list[object]:
    """The keys that put other trains in this one's group."""
    if level == FILE:
        return [duplicate_id, (train.group,)]
    return [duplicate_id, *((train.group, selection) for selection in train.selections if level == SELECTION)]


def _joined(keys: Iterable[list[object]]) -> np.ndarray:
    """Numbers the items, in order, so that any two with a key in common have the same number."""
    firsts: dict[object, int] = {}
    links = ((item, firsts.setdefault(key, item)) for item, own in enumerate(keys) for key in own)
    items, others = np.fromiter(links, (np.int32, 2)).T
    graph = coo_array((np.ones(len(items), bool), (items, others)), shape=(items[-1] + 1,) * 2)
    numbers: np.ndarray = connected_components(graph, directed=False)[1]
    return numbers
