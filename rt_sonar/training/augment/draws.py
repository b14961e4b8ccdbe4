"""Random draws that the augmenters share."""

from typing import NamedTuple

import numpy as np

MIXED = 0.6  # the share of synthetic trains in which unlike sounds follow each other
INTERVALS_S = (0.002, 0.5)
JITTERS = (1e-4, 1.0)  # from a machine's steady rhythm to none at all
UNTIMED = 0.1


class Augmented(NamedTuple):
    """Echoes to fit on. Envelopes have no windows."""

    responses: np.ndarray
    windows: np.ndarray | None = None


def log_uniform(rng: np.random.Generator, low: float, high: float, size: int) -> np.ndarray:
    values: np.ndarray = np.exp(rng.uniform(np.log(low), np.log(high), size))
    return values


def ripples(count: int, points: int) -> np.ndarray:
    """Cosines of 1 to `count` half cycles, as count × points. Random sums of them are smooth curves."""
    cosines: np.ndarray = np.cos(np.pi * np.outer(np.arange(1, count + 1), np.linspace(0, 1, points)))
    return cosines


def each_echo(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Repeats each train's value for its echoes, as a float32 column."""
    return np.repeat(values.astype(np.float32), lengths)[:, None]


def shuffled(rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
    """An order of the echoes that mixes each train's, and leaves the trains where they are."""
    return np.argsort(np.repeat(np.arange(len(lengths)), lengths) + rng.random(lengths.sum()))


def mixed(rng: np.random.Generator, echoes: Augmented, lengths: np.ndarray) -> Augmented:
    """In some trains, replaces a share of the echoes by those of other trains."""
    shares, count = rng.uniform(0.3, 0.9, len(lengths)) * (rng.random(len(lengths)) < MIXED), lengths.sum()
    rows = np.where(
        rng.random(count) < np.repeat(shares, lengths), rng.integers(count, size=count), np.arange(count)
    )
    return Augmented(echoes.responses[rows], None if echoes.windows is None else echoes.windows[rows])


def unknown_times_s(rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
    """Times for synthetic trains, of any pace and any steadiness. Some trains have none."""
    paces_s, jitters = (
        np.repeat(log_uniform(rng, *span, len(lengths)), lengths) for span in (INTERVALS_S, JITTERS)
    )
    untimed = np.repeat(rng.random(len(lengths)) < UNTIMED, lengths)
    return np.where(untimed, np.nan, np.cumsum(paces_s * rng.lognormal(0, jitters)))
