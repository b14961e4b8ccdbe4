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
MOST_TRAINS = 500  # that the quick classifier is given
RIDGE = 0.1
WEAKEST_WHITENED = 0.03  # of the strongest component's variance


def envelope_of(window: LongWindow, band_hz: tuple[float, float]) -> Spectrogram:
    """The front end that keeps time, with about as many frames as the band can resolve."""
    frames = int(np.clip(window.length / window.rate_hz * (band_hz[1] - band_hz[0]), *FRAMES))
    return Spectrogram(
        **structs.asdict(window),
        low_hz=band_hz[0],
        high_hz=band_hz[1],
        filters=ENVELOPE_FILTERS,
        frames=frames,
    )


def spectrum_of(envelope: Spectrogram) -> Spectrogram:
    """The rival front end, which gets the same windows and keeps only frequency."""
    resolved = envelope.length / envelope.rate_hz * (envelope.high_hz - envelope.low_hz)
    return structs.replace(envelope, filters=int(np.clip(resolved, *SPECTRUM_FILTERS)), frames=1)


def favoured_ears(data: DataSet, ear: Ear | None, folds: np.ndarray) -> list[Ear | None]:
    """The ear for each fold, chosen without that fold's trains, and last the one for all the data.

    So the choice is part of what cross-validation tests. Only a long echo's envelope has a rival.
    """
    if not (ear and isinstance(ear.front_end, Spectrogram)):
        return [ear] * (int(folds.max()) + 2)
    ears = [ear, structs.replace(ear, front_end=spectrum_of(ear.front_end))]
    profiles = [data.profiles(each) for each in ears]
    chosen: list[Ear | None] = []
    for fold in range(int(folds.max()) + 2):
        seen = np.flatnonzero(folds != fold)
        seen = seen[:: -(-len(seen) // MOST_TRAINS)]
        errors = [_error(own[seen], data.coded_labels[1][seen], folds[seen]) for own in profiles]
        chosen.append(ears[int(np.argmin(errors))])
    return chosen


def _error(profiles: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    """The quick classifier's mean squared error on held-out folds, with the better of two scalings.

    Whitening brings out a fine cue beside a coarse nuisance, but spoils a coarse cue if the data is scarce.
    """
    centred = profiles - profiles.mean(axis=0, dtype=float)
    axes, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    standardised = centred / (centred.std(axis=0) + 0.1 * centred.std() + 1e-30)
    whitened = axes * sizes / np.sqrt(sizes**2 + WEAKEST_WHITENED * sizes[0] ** 2 + 1e-30)
    truth = np.eye(labels.max() + 1)[labels]
    return min(
        float(np.mean((held_out_outputs(each, labels, folds) - truth) ** 2))
        for each in (standardised, whitened)
    )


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
            weights = np.linalg.solve(
                kernel[np.ix_(seen, seen)] + np.diag(ridge), np.eye(kinds)[labels[seen]] - 1 / kinds
            )
            outputs[own] += kernel[np.ix_(own, seen)] @ weights
    return outputs
