"""Puts like trains together, so that a reviewer can label a screenful with one key."""

import math
from typing import Any

import numpy as np

from rt_sonar.monitor.review.averages import Averages
from rt_sonar.monitor.traces import under_peak_db
from rt_sonar.store.history import Entry, TrainHistory
from rt_sonar.store.whole_train import WholeTrain

MOST_TRAINS = 500  # grouped at a time
MOST_IN_GROUP = 48  # so that every one can be looked at
MOST_BYTES = 100_000  # of a train's windows
BANDS = 128
PARTS = 64  # of the envelope
OCTAVE = 0.05  # The distance between trains whose intervals are an octave apart. Sounds are up to 2 apart.


def like_trains(log: TrainHistory, entries: list[Entry]) -> dict[str, Any]:
    """Groups the entries, each with a small spectrum and envelope. Those with no sound are only counted."""
    heard = [
        (entry, Averages(entry.train, echoes))
        for entry in entries
        if (echoes := WholeTrain(log, entry.id).heard(MOST_BYTES))
    ]
    top_hz = max((averages.top_hz for _, averages in heard), default=0)
    spectra = np.array([averages.spectrum(top_hz, BANDS) for _, averages in heard])
    envelopes = np.array([averages.envelope(PARTS) for _, averages in heard])
    cards = [
        {"entry": entry, "spectrum_db": under_peak_db(spectrum), "envelope": _amplitudes(envelope)}
        for (entry, _), spectrum, envelope in zip(heard, spectra, envelopes, strict=True)
    ]
    intervals_s = [entry.train.interval_s for entry, _ in heard]
    groups = grouped(np.hstack([spectra, envelopes]), intervals_s) if heard else []
    return {
        "groups": [[cards[index] for index in group] for group in groups],
        "top_hz": top_hz,
        "soundless": len(entries) - len(heard),
    }


def grouped(shares: np.ndarray, intervals_s: list[float | None]) -> list[list[int]]:
    """Clusters n trains by average linkage into about √n groups, which are many more than there are labels.

    Each row of `shares` is a train's spectrum and envelope, which are compared by the Hellinger distance. The
    largest group comes first. Within each, the most typical train is first and the oddest last.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # A station that only watches need not load it.

    if len(shares) == 1:
        return [[0]]
    usual_s = np.median([*filter(None, intervals_s)] or [1])
    octaves = np.log2([interval_s or usual_s for interval_s in intervals_s])
    features = np.column_stack([np.sqrt(shares), OCTAVE * octaves])
    clusters = fcluster(linkage(features, "average"), math.ceil(math.sqrt(len(features))), "maxclust")
    members = (np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters))
    groups: list[list[int]] = []
    for own in sorted(members, key=len, reverse=True):
        oddness = np.linalg.norm(features[own] - np.median(features[own], axis=0), axis=1)
        screens = np.array_split(own[oddness.argsort()], math.ceil(len(own) / MOST_IN_GROUP))
        groups += [screen.tolist() for screen in screens]
    return groups


def _amplitudes(powers: np.ndarray) -> list[float]:
    amplitudes: list[float] = np.sqrt(powers / powers.max()).round(2).tolist()
    return amplitudes
