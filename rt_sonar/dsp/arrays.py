"""Array idioms that several parts of the signal path need."""

import numpy as np


def runs(values: np.ndarray, length: int) -> np.ndarray:
    """A view of every run of `length` along the last axis. Indexing it copies runs at memory speed.

    This is `sliding_window_view` without its checks, which cost more than the rest for a live block.
    """
    shape = (*values.shape[:-1], values.shape[-1] - length + 1, length)
    return np.lib.stride_tricks.as_strided(values, shape, (*values.strides, values.strides[-1]))


def vertex(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Each row's peak near `index`, between points: the top of a parabola through the logarithms."""
    inner = np.clip(index, 1, values.shape[1] - 2)
    before, at, after = np.log(runs(values, 3)[np.arange(len(values)), inner - 1].T + 1e-37)
    shift = (before - after) / np.minimum(2 * (before - 2 * at + after), -1e-9)
    peaks: np.ndarray = inner + np.clip(shift, -1, 1).astype(np.float64)
    return peaks


def decibels(power: np.ndarray) -> np.ndarray:
    levels: np.ndarray = 10 * np.log10(np.maximum(power, 1e-37), dtype=np.float64)
    return levels
