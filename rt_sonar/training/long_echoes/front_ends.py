"""Chooses between the envelope and the spectrum of long echoes, by how well each does on held-out groups."""

import numpy as np
from msgspec import structs
from scipy.spatial.distance import cdist

from rt_sonar.model.front_end import Ear
from rt_sonar.model.long_window import LongWindow, Spectrogram
from rt_sonar.training.data.data_set import DataSet

ENVELOPE_FILTERS = 3
FRAMES = (12, 40)
SPECTRUM_FILTERS = (16, 96)
MOST_TRAINS = 1200  # that the quick classifier is given
RIDGE = 0.1


def envelope_of(window: LongWindow, band_hz: tuple[float, float]) -> Spectrogram:
    """The front end that keeps time, with about as many frames as the band can resolve."""
    frames = int(np.clip(window.length / window.rate_hz * (band_hz[1] - band_hz[0]), *FRAMES))
    return Spectrogram(**structs.asdict(window), low_hz=band_hz[0], high_hz=band_hz[1], filters=ENVELOPE_FILTERS, frames=frames)


def rivals_of(ear: Ear) -> list[Ear]:
    """The ears that get the same windows as this one, which comes first. A long echo's spectrum is the other."""
    if not isinstance(envelope := ear.front_end, Spectrogram):
        return [ear]
    resolved = envelope.length / envelope.rate_hz * (envelope.high_hz - envelope.low_hz)
    spectrum = structs.replace(envelope, filters=int(np.clip(resolved, *SPECTRUM_FILTERS)), frames=1)
    return [ear, structs.replace(ear, front_end=spectrum)]


def choices(data: DataSet, ears: list[Ear], folds: np.ndarray) -> list[int]:
    """The index of the best ear for each fold, chosen without that fold's trains, and last for all the data.

    So the choice is part of what cross-validation tests. Another ear displaces the first only if its error
    is lower by more than the standard error over the groups.
    """
    if len(ears) == 1:
        return [0] * (int(folds.max()) + 2)
    profiles, chosen = [data.profiles(ear) for ear in ears], []
    for fold in range(int(folds.max()) + 2):
        seen = np.flatnonzero(folds != fold)
        seen = seen[:: -(-len(seen) // MOST_TRAINS)]
        labels, (_, groups) = data.coded_labels[1][seen], np.unique(data.groups[seen], return_inverse=True)
        outputs = np.array([held_out_outputs(own[seen], labels, folds[seen]) for own in profiles])
        errors = ((outputs - np.eye(outputs.shape[2])[labels]) ** 2).sum(axis=2)
        gains = np.array([np.bincount(groups, errors[0] - own) / np.bincount(groups) for own in errors])
        chosen.append(int((gains.mean(axis=1) - gains.std(axis=1) / np.sqrt(max(1, groups.max()))).argmax()))
    return chosen


def held_out_outputs(features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A quick classifier's outputs, as rows × labels, for each row while its fold is held out.

    It is kernel ridge regression, which has nothing to iterate or tune. Every label weighs the same.
    """
    distances = cdist(features, features, "sqeuclidean")
    kernel = np.exp(-distances / (2 * distances.mean() + 1e-30))
    kinds = labels.max() + 1
    outputs = np.full((len(labels), kinds), 1 / kinds)
    for own in (folds == fold for fold in np.unique(folds)):
        if len(seen := np.flatnonzero(~own)):
            ridge = RIDGE * np.bincount(labels[seen])[labels[seen]] * kinds / len(seen)
            weights = np.linalg.solve(kernel[np.ix_(seen, seen)] + np.diag(ridge), np.eye(kinds)[labels[seen]] - 1 / kinds)
            outputs[own] += kernel[np.ix_(own, seen)] @ weights
    return outputs
