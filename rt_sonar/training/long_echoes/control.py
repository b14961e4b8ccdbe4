"""The control: whether the sound before the echo predicts the label, which no target can have caused."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import bdtrc

from rt_sonar.evaluation.hearing import Control
from rt_sonar.model.analytic import power
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.groups import folds_of
from rt_sonar.training.long_echoes.front_ends import MOST_TRAINS, held_out_outputs
from rt_sonar.training.long_echoes.records import Record

FEWEST_SAMPLES = 64
SPECTRUM_SAMPLES = 256
FRAMES = 16
# The labels are predicted if the score is halfway from chance to perfect and unlikely, or very unlikely.
UNLIKELY, VERY_UNLIKELY = 0.1, 0.002


def control(records: Sequence[Record], starts: np.ndarray, data: DataSet, seed: int) -> Control | None:
    """Classifies the openings of whole records, in which the echoes' windows begin at `starts`.

    All openings have one length, so that the echo's range tells nothing. Groups are held out as the model's
    are. There is no control if the echoes come too early.
    """
    trains = {key: at for at, key in enumerate(zip(data.sources, data.numbers.tolist(), strict=True))}
    trains |= {(source, None): at for (source, _), at in trains.items()}
    usable = np.array([record.whole and (record.source, record.train) in trains for record in records])
    usable &= (starts >= 0) & [record.rate_hz == records[0].rate_hz for record in records]
    if not usable.any() or (length := int(np.quantile(starts[usable], 0.05))) < FEWEST_SAMPLES:
        return None
    rows = np.flatnonzero(usable & (starts >= length))
    own = [records[row] for row in rows[:: -(-len(rows) // MOST_TRAINS)]]
    at = np.array([trains[record.source, record.train] for record in own])
    kinds, labels = np.unique(data.coded_labels[1][at], return_inverse=True)
    if len(kinds) < 2:
        return None

    features = _features(np.array([record.samples[:length] for record in own], float))
    folds = folds_of(np.random.default_rng(seed), data)[at]
    right = held_out_outputs(features, labels, folds).argmax(axis=1) == labels
    share, chance = float(np.mean(np.bincount(labels, right) / np.bincount(labels))), 1 / len(kinds)
    cases = round(min(float(data.weights.sum()), len(np.unique(at))))
    by_luck = bdtrc(round(share * cases) - 1, cases, chance)
    predicts = by_luck < (UNLIKELY if share > (1 + chance) / 2 else VERY_UNLIKELY)
    return Control(round(length / records[0].rate_hz, 6), round(share, 4), round(chance, 4), bool(predicts))


def _features(openings: np.ndarray) -> np.ndarray:
    """Each opening's log spectrum, its log power over time and its offset, all standardised."""
    offsets = openings.mean(axis=1, keepdims=True)
    length = min(SPECTRUM_SAMPLES, openings.shape[1] // 2)
    parts = sliding_window_view(openings, length, axis=1)[:, :: length - length // 2]
    tapered = (parts - parts.mean(axis=2, keepdims=True)) * np.hanning(length + 1)[:-1]
    spectra = power(np.fft.rfft(tapered)).mean(axis=1)
    frames = np.array(
        [part.mean(axis=1) for part in np.array_split((openings - offsets) ** 2, FRAMES, axis=1)]
    )
    features = np.c_[np.log(np.c_[spectra, frames.T] + 1e-30), offsets]
    standardised: np.ndarray = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-12)
    return standardised
