"""Which trains must be held out together, how many independent cases they make, and the folds that follow."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rt_sonar.evaluation.validation import Unit
from rt_sonar.events.messages import folded
from rt_sonar.model.front_end import Ear
from rt_sonar.training.data.data_set import DataSet, LabelledTrain, fingerprint
from rt_sonar.training.data.near_repeats import near_repeats

FOLDS = 5
FOLDER, FILE, SELECTION, TRAIN = LEVELS = range(4)  # how much of a label's recordings stays together


def grouped(data: DataSet, trains: Sequence[LabelledTrain], ear: Ear | None, fewest: int) -> DataSet:
    """The data of these trains, with its groups and weights.

    Each sub-folder is a group, or else each recording. If that leaves a label under `fewest` groups, each
    recording is one, then each selection, and failing that each train. Copies, near repeats, and groups that
    the data states are never split. Sound is compared by its profiles only if there is an `ear` to hear it.
    """
    profiles = data.profiles(ear) if not data.rate_hz or (ear and len(ear.front_end.centres_hz)) else None
    copies = _joined(map(_copy_keys, trains))
    cases = copies if profiles is None else _with_near_repeats(trains, data.labels, profiles, copies)
    groups, levels = _groups(trains, data.labels, cases, fewest)
    weights = 1 / np.bincount(cases)[cases]
    if profiles is not None:
        weights = weights / _design_effects(profiles, data.coded_labels[1], groups, weights)
    facts = (_spans_several(groups, cases), _spans_several(cases, copies), levels)
    units = list(map(_unit, trains, *(column.tolist() for column in facts)))
    return replace(data, groups=groups, weights=weights, units=np.array(units, object))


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


def _copy_keys(train: LabelledTrain) -> list[object]:
    """Trains are copies if they are identical, or were heard at the same moment of one recording."""
    return [fingerprint(train.rows), *([] if train.moment is None else [(train.recording, train.moment)])]


def _with_near_repeats(
    trains: Sequence[LabelledTrain], labels: np.ndarray, profiles: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """Numbers the cases: each is a train with its copies and, where no group is stated, its near repeats."""
    searched = np.zeros(len(trains), bool)
    searched[np.unique(copies, return_index=True)[1]] = True
    searched &= [train.group is None for train in trains]
    repeats = np.arange(len(trains))
    for label in set(labels[searched]):
        own = np.flatnonzero(searched & (labels == label))
        _, first, number = np.unique(near_repeats(profiles[own]), return_index=True, return_inverse=True)
        repeats[own] = own[first[number]]
    return _joined([copy, (repeat,)] for copy, repeat in zip(copies.tolist(), repeats.tolist(), strict=True))


def _groups(
    trains: Sequence[LabelledTrain], labels: np.ndarray, cases: np.ndarray, fewest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each train's group, and the level at which its label's recordings stay together."""
    recorded = np.array([train.recording is not None for train in trains])
    levels = np.full(len(trains), FOLDER)
    for _ in LEVELS:
        groups = _joined(map(_ties, trains, levels.tolist(), cases.tolist()))
        counts = Counter(label for label, _ in set(zip(labels.tolist(), groups.tolist(), strict=True)))
        too_coarse = recorded & [counts[label] < fewest for label in labels.tolist()]
        if not too_coarse.any():
            break
        levels += too_coarse
    return groups, levels


def _ties(train: LabelledTrain, level: int, case: int) -> list[object]:
    """The keys that put other trains in this one's group."""
    keys: list[object] = [case] if train.group is None else [case, ("group", folded(str(train.group)))]
    if train.folder and level == FOLDER:
        keys.append(("folder", train.folder))
    if train.recording is not None and level <= FILE:
        keys.append(("file", train.recording))
    if level == SELECTION:
        keys += (("selection", train.recording, selection) for selection in train.selections)
    return keys


def _unit(train: LabelledTrain, several_cases: bool, repeated: bool, level: int) -> Unit:
    if train.group is not None or (train.folder and level == FOLDER):
        return "groups"
    if repeated:
        return "sets of near repeats"
    if train.recording is not None and level <= FILE:
        return "files"
    return "selections" if several_cases else "trains"


def _spans_several(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Marks the trains whose `outer` number covers more than one `inner` number."""
    marks: np.ndarray = np.bincount(outer[np.unique(inner, return_index=True)[1]])[outer] > 1
    return marks


def _design_effects(
    profiles: np.ndarray, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """How many cases of each train's label and group it takes to show as much as one independent case.

    That is 1 + (cases − 1) × the intraclass correlation, which a one-way analysis of variance of the profiles
    estimates. So pings of one placement count as one, and many targets in one file count as many.
    """
    _, cells = np.unique(groups * (labels.max() + 1) + labels, return_inverse=True)
    sizes, kinds = np.bincount(cells, weights), labels.max() + 1
    if len(sizes) == kinds or sizes.max() < 1.5:
        return np.ones(len(labels))

    def left_by_means(of: np.ndarray) -> float:
        sums = coo_array((weights, (of, np.arange(len(of))))) @ profiles
        return float(
            weights @ (profiles**2).sum(axis=1) - (sums**2).sum(axis=1) @ (1 / np.bincount(of, weights))
        )

    within = left_by_means(cells) / max(sizes.sum() - len(sizes), 1)
    between = (left_by_means(labels) - left_by_means(cells)) / (len(sizes) - kinds)
    correlation = (between - within) / (between + (sizes.mean() - 1) * within + 1e-12)
    effects: np.ndarray = 1 + np.maximum(sizes[cells] - 1, 0) * np.clip(correlation, 0, 1)
    return effects


def _joined(keys: Iterable[list[object]]) -> np.ndarray:
    """Numbers the items, in order, so that any two with a key in common have the same number."""
    firsts: dict[object, int] = {}
    links = ((item, firsts.setdefault(key, item)) for item, own in enumerate(keys) for key in own)
    items, others = np.fromiter(links, (np.int32, 2)).T
    graph = coo_array((np.ones(len(items), bool), (items, others)), shape=(items[-1] + 1,) * 2)
    numbers: np.ndarray = connected_components(graph, directed=False)[1]
    return numbers
