"""Array idioms that several parts of the signal path need."""

import numpy as np


def runs(values: np.ndarray, length: int) -> np.ndarray:
    """A view of every run of `length` along the last axis. Indexing it copies runs at memory speed.

    This is `sliding_window_view` without its checks, which cost more than the rest for a live block.
    """
    shape = (*values.shape[:-1], values.shape[-1] - length + 1, length)
    strides = (*values.strides, values.strides[-1])
    if values.flags.c_contiguous and values.size:  # This is several times quicker again.
        return np.ndarray(shape, values.dtype, values.data, strides=strides)
    return np.lib.stride_tricks.as_strided(values, shape, strides)


def clipped(values: np.ndarray, least: np.ndarray | float, most: np.ndarray | float) -> np.ndarray:
    """`np.clip`, without the checks that make it slow on the few values of a live block."""
    inside: np.ndarray = np.minimum(np.maximum(values, least), most)
    return inside


def vertex(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Each row's peak near `index`, between points: the top of a parabola through the logarithms."""
    inner = clipped(index, 1, values.shape[1] - 2)
    before, at, after = np.log(runs(values, 3)[np.arange(len(values)), inner - 1].T + 1e-37)
    shift = (before - after) / np.minimum(2 * (before - 2 * at + after), -1e-9)
    peaks: np.ndarray = inner + clipped(shift, -1, 1).astype(np.float64)
    return peaks


def decibels(power: np.ndarray) -> np.ndarray:
    levels: np.ndarray = 10 * np.log10(np.maximum(power, 1e-37), dtype=np.float64)
    return levels
