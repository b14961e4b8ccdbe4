"""How alike each pulse is to those just before it, in shape, level, direction and range.

A *band* is an array of new pulses × `REACH`, whose last column is about the pulse just before. The arrays
that come in start with the `REACH` pulses before the new ones.

Matrix products here are of whole numbers, and so exact. All else is done value by value, with operations
that IEEE 754 rounds in one way only. So a pulse's row is the same in a batch of any size.
"""

import math

import numpy as np

from rt_sonar.dsp.arrays import runs
from rt_sonar.dsp.measures import SHAPE_SCALE

REACH = 128  # earlier pulses that each pulse is compared with

UNLIKE = 1e-9  # stands for a likeness of 0 in a logarithm

# What is usual from one echo of a train to the next. Shapes differ by squared distances, at a length of 1.
SPECTRUM_SPREAD = 0.1
ENVELOPE_SPREAD = 0.025
LEVEL_STEP_DB = 8.0
BEARING_ERROR_DEG = 2.5
TURNING_DEG_PER_S = 10.0
RANGE_ERROR_M = 0.08
CLOSING_M_PER_S = 1.0

# Some sources, such as a porpoise, repeat their spectrum almost exactly. That is far stronger evidence.
TWIN_SPREAD = 0.01
TWIN_BONUS = 20.0
SAME_RANGE_BONUS = 20.0  # A steady range holds together echoes that are too faint to have a shape.

LEAST_FOR_DIRECTION = 1e-4  # the factor is never less, as now and then a direction is quite wrong
ONE_DIRECTION_UNKNOWN = 0.3  # the factor between a pulse that has a direction and one that has none

_DIRECTION_SCALE = 2000  # resolves 0.03°, and keeps products under 2²⁴
_TILE = 32  # rows of a band that come from one matrix product


def earlier(column: np.ndarray) -> np.ndarray:
    """A column's values as a band, without a copy."""
    return runs(column[:-1], REACH)


def likeness(levels_db: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The band of likenesses: over 1 for twins, about 0.1 in a train, and 0.001 between strangers.

    It is proportional to the density of a pulse's looks, given that the earlier one had the same source.
    Each factor falls as a power of a distance, like Student's t, so that no one oddity rules a pulse out.
    """
    spectrum = _squared_distances(shapes[:, 0])
    twin = spectrum * (1 / (TWIN_SPREAD * SHAPE_SCALE**2))
    twin += 1
    twin *= twin
    np.divide(TWIN_BONUS, twin, out=twin)
    twin += 1
    spectrum *= 1 / (SPECTRUM_SPREAD * SHAPE_SCALE**2)
    spectrum += 1

    envelope = _squared_distances(shapes[:, 1])
    envelope *= 1 / (ENVELOPE_SPREAD * SHAPE_SCALE**2)
    envelope += 1

    steps = (levels_db / LEVEL_STEP_DB).astype(np.float32)
    level = steps[REACH:, None] - earlier(steps)
    level *= level
    level += 1

    # The likeness is twin / (spectrum² × level × envelope^1.5), worked out in place.
    spectrum *= spectrum
    spectrum *= level
    spectrum *= envelope
    spectrum *= np.sqrt(envelope, out=envelope)
    alike: np.ndarray = np.divide(twin, spectrum, out=twin)
    return alike


def direction_factor(directions: np.ndarray, ages_s: np.ndarray) -> np.ndarray:
    """The band by which directions multiply the likeness. It is 1 where neither direction is known."""
    known = np.isfinite(directions).all(axis=1)
    whole = np.rint(np.where(known[:, None], directions, 0) * _DIRECTION_SCALE).astype(np.float32)
    turned = ages_s * TURNING_DEG_PER_S
    usual = (turned * turned + BEARING_ERROR_DEG**2) * math.radians(_DIRECTION_SCALE) ** 2
    apart = 1 + _squared_distances(whole) / usual
    factor: np.ndarray = np.maximum(1 / (apart * apart), LEAST_FOR_DIRECTION)
    factor[known[REACH:, None] != earlier(known)] = ONE_DIRECTION_UNKNOWN
    return factor


def range_factor(ranges_m: np.ndarray, ages_s: np.ndarray) -> np.ndarray:
    """The band by which an active sonar's ranges multiply the likeness."""
    moved = (ranges_m[REACH:, None] - earlier(ranges_m)) / (RANGE_ERROR_M + CLOSING_M_PER_S * ages_s)
    apart = 1 + np.nan_to_num(moved * moved)
    factor: np.ndarray = (SAME_RANGE_BONUS / (apart * apart)).astype(np.float32)
    return factor


def _squared_distances(vectors: np.ndarray) -> np.ndarray:
    """The band of |a − b|², as one product of (−2a, |a|², 1) with (b, 1, |b|²) for each tile of rows."""
    count, width = len(vectors) - REACH, vectors.shape[1] + 2
    tile = min(count, _TILE)
    tiles = -(-count // tile)
    squares = np.einsum("ij,ij->i", vectors, vectors)
    new, old = np.ones((tiles * tile, width), np.float32), np.ones((width, tiles * tile + REACH), np.float32)
    np.multiply(vectors[REACH:], -2, out=new[:count, :-2])
    new[:count, -2] = squares[REACH:]
    old[:-2, : len(vectors)], old[-1, : len(vectors)] = vectors.T, squares
    products = new.reshape(tiles, tile, width) @ runs(old, tile + REACH)[:, ::tile].swapaxes(0, 1)
    # A row's band starts one column further on than that of the row above.
    band = runs(products.reshape(tiles, -1), REACH)[:, :: tile + REACH + 1]
    distances: np.ndarray = band.copy().reshape(-1, REACH)[:count]
    return distances
