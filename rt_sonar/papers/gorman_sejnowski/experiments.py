"""The experiments of Gorman and Sejnowski (1988). All accuracies are in per cent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Never

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import fdtrc
from tqdm import tqdm

from rt_sonar.model.mlp import Mlp
from rt_sonar.papers.gorman_sejnowski.returns import FOLDS, Returns
from rt_sonar.training.rule_1988 import EPOCHS, fit

REPEATS = 10


@dataclass(frozen=True)
class TableRow:
    """One row of the paper's tables: the means and deviations of the training and the test accuracy."""

    train: float
    train_sd: float
    test: float
    test_sd: float


@dataclass(frozen=True)
class Accuracy(TableRow):
    """A row as it is measured here. The curves have the mean of all networks after each epoch.

    `tests` has each fold's mean over its repeats or, for a single split, each repeat.
    """

    tests: list[float]
    train_curve: list[float]
    test_curve: list[float]


@dataclass(frozen=True)
class FTest:
    f: float
    degrees: tuple[int, int]
    p: float


@dataclass(frozen=True)
class Rerun1988:
    """The results, keyed by the number of hidden units. Those that need the marked split may be None."""

    seed: int
    returns: int
    nearest_neighbour: float
    nearest_neighbour_on_folds: float
    nearest_neighbour_on_split: float | None
    bayes_bounds: tuple[float, float]
    aspect_independent: dict[int, Accuracy]
    aspect_dependent: dict[int, Accuracy] | None
    analysis_of_variance: dict[str, FTest]


def rerun(returns: Returns, sizes: Sequence[int], seed: int) -> Rerun1988:
    """Runs both series. Each size has its own random stream, so its figures do not depend on the others."""
    count = len(returns.values)
    folds = np.random.default_rng(seed).permutation(count) % FOLDS == np.arange(FOLDS)[:, None]
    split = None if returns.marked is None else ~returns.marked[None]
    epochs = EPOCHS * len(sizes) * (1 if split is None else 2)
    with tqdm(total=epochs, unit="epoch", leave=False, disable=None) as progress:

        def series(held_out: np.ndarray) -> dict[int, Accuracy]:
            streams = {hidden: np.random.default_rng([seed, len(held_out), hidden]) for hidden in sizes}
            return {
                hidden: _train(rng, returns, held_out, hidden, progress) for hidden, rng in streams.items()
            }

        independent, dependent = series(folds), None if split is None else series(split)
    one_left_out = nearest_neighbour(returns, np.eye(count, dtype=bool))
    return Rerun1988(
        seed=seed,
        returns=count,
        nearest_neighbour=one_left_out,
        nearest_neighbour_on_folds=nearest_neighbour(returns, folds),
        nearest_neighbour_on_split=None if split is None else nearest_neighbour(returns, split),
        bayes_bounds=(one_left_out, (100 + one_left_out) / 2),  # the best rule errs at least half as often
        aspect_independent=independent,
        aspect_dependent=dependent,
        analysis_of_variance=analyse_variance({n: row.tests for n, row in (dependent or {}).items()}),
    )


def _train(
    rng: np.random.Generator, returns: Returns, held_out: np.ndarray, hidden: int, progress: "tqdm[Never]"
) -> Accuracy:
    """Trains every repeat of every fold side by side. `held_out` is folds × returns."""
    testing = held_out.repeat(REPEATS, axis=0)
    # Side by side, networks need equally many rows: where folds differ by one, some forgo a random row.
    rows = np.array([rng.permutation(np.flatnonzero(~mask))[: (~held_out).sum(1).min()] for mask in testing])
    history = []

    def score(network: Mlp) -> None:
        right = network.forward(returns.values)[-1].argmax(axis=-1) == returns.classes
        history.append([np.take_along_axis(right, rows, 1).mean(axis=1), right.mean(axis=1, where=testing)])
        progress.update()

    fit(rng, returns.values[rows], np.eye(2)[returns.classes[rows]], hidden, after_epoch=score)
    scores = 100 * np.array(history)
    train, test = scores[-1].reshape(2, -1, REPEATS).mean(axis=2) if len(held_out) > 1 else scores[-1]
    train_curve, test_curve = scores.mean(axis=2).T.round(2).tolist()
    train, test = train.tolist(), test.tolist()
    return Accuracy(fmean(train), stdev(train), fmean(test), stdev(test), test, train_curve, test_curve)


def nearest_neighbour(returns: Returns, held_out: np.ndarray) -> float:
    """How often a held-out return has the class of the nearest one outside its fold."""
    right = []
    for fold in held_out:
        nearest = cdist(returns.values[fold], returns.values[~fold]).argmin(axis=1)
        right.append(returns.classes[~fold][nearest] == returns.classes[fold])
    return float(100 * np.concatenate(right).mean())


def analyse_variance(tests: Mapping[int, Sequence[float]]) -> dict[str, FTest]:
    """A one-way ANOVA by the number of hidden units, with the paper's contrasts where the sizes allow."""
    if len(tests) < 2:
        return {}
    sizes, scores = np.array(list(tests)), np.array(list(tests.values()))
    means, repeats = scores.mean(axis=1), scores.shape[1]
    within, degrees = scores.var(axis=1, ddof=1).mean(), scores.size - len(sizes)
    if np.isclose(within, 0):
        return {}

    def f_test(between: float, between_degrees: int) -> FTest:
        f = float(repeats * between / within)
        return FTest(f, (between_degrees, degrees), float(fdtrc(between_degrees, degrees, f)))

    contrasts = {}
    for name, few, many in (
        ("some_against_none", sizes == 0, sizes > 0),
        ("six_or_more_against_fewer", (sizes > 0) & (sizes < 6), sizes >= 6),
    ):
        if few.any() and many.any():
            contrasts[name] = many / many.sum() - few / few.sum()
    trends = np.linalg.qr(np.vander(sizes, 3, increasing=True)).Q.T[1:]
    contrasts |= dict(zip(("linear_trend", "quadratic_trend"), trends, strict=False))
    return {"hidden_units": f_test(means.var(ddof=1), len(sizes) - 1)} | {
        name: f_test((weights @ means) ** 2 / (weights @ weights), 1) for name, weights in contrasts.items()
    }
