"""Array helpers for trains whose echoes lie end to end, one train after another."""

import numpy as np


def train_starts(channel: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Marks each row whose train is not that of the row before."""
    starts = np.ones(len(train), bool)
    starts[1:] = (train[1:] != train[:-1]) | (channel[1:] != channel[:-1])
    return starts


def positions(lengths: np.ndarray) -> np.ndarray:
    """Each echo's index in its train, for trains of these lengths."""
    indices: np.ndarray = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return indices


def lengths_of(starts: np.ndarray) -> np.ndarray:
    """The length of each train, from the marks on their first rows."""
    return np.diff(np.flatnonzero(starts), append=len(starts))


def running_totals(evidence: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Sums rows down the array, starting afresh at each row that `starts` marks."""
    if starts.all():
        return evidence
    totals = np.cumsum(evidence, axis=0)
    totals -= (totals[starts] - evidence[starts])[np.cumsum(starts) - 1]
    return totals
