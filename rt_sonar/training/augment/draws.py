"""Random draws that the augmenters share."""

import numpy as np

MIXED = 0.6  # the share of synthetic trains in which unlike sounds follow each other


def log_uniform(rng: np.random.Generator, low: float, high: float, size: int) -> np.ndarray:
    values: np.ndarray = np.exp(rng.uniform(np.log(low), np.log(high), size))
    return values


def each_echo(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Repeats each train's value for its echoes, as a float32 column."""
    return np.repeat(values.astype(np.float32), lengths)[:, None]


def mixed(rng: np.random.Generator, responses: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """In some trains, replaces a share of the echoes by those of other trains."""
    shares = rng.uniform(0.3, 0.9, len(lengths)) * (rng.random(len(lengths)) < MIXED)
    swapped = rng.random(len(responses)) < np.repeat(shares, lengths)
    responses[swapped] = responses[rng.integers(len(responses), size=swapped.sum())]
    return responses
