"""Cross-validation, and the temperature that makes a model's ratios keep their promise on held-out trains."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from rt_sonar.evaluation.outcomes import Evaluation, GroundTruth
from rt_sonar.evaluation.validation import Validation
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import CRITERION
from rt_sonar.training.augment.draws import shuffled
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.near_repeats import nearest

# Each held-out train is judged several times, with its echoes reordered, which steadies the temperature.
HELD_OUT_ECHOES = 150_000
MOST_REPEATS = 16
MOST_NEIGHBOURS = 2000  # trains that the baseline compares each held-out one with
OTHER_CRITERIA = (0.7, 0.8, 0.9, 0.99)
MARGIN = 1.1  # New targets are a little harder than held-out ones, so errors count this much.
UNSEEN_ERRORS = 0.5  # Jeffreys's prior: the errors that a run without any still leaves possible.
BAD_LUCK = 1  # Each label is let off this many errors, so that one error cannot silence a rare label.
TEMPERATURES = 1.04 ** np.arange(-8, 150)


def cross_validated(
    rng: np.random.Generator, model: Model, blind: Sequence[Model], data: DataSet, folds: np.ndarray
) -> tuple[Model, Validation]:
    """Calibrates and scores a model.

    Each of the `blind` ones is like it, but has not seen one of the folds.
    """
    repeats = min(max(1, HELD_OUT_ECHOES // len(data.rows)), MOST_REPEATS, int(data.lengths.max()))
    scores = np.empty(
        (repeats, len(data.rows), len(model.labels) + len(model.targets) * bool(model.fit_test))
    )
    for fold, judge in enumerate(blind):
        parts = []
        for echoes, lengths in data.only(folds == fold).observed(judge.ear):
            evidence = judge.evidence(echoes)[0]
            orders = [np.arange(len(evidence)), *(shuffled(rng, lengths) for _ in range(1, repeats))]
            parts.append([judge.scores_along(evidence[order], lengths) for order in orders])
        scores[:, np.repeat(folds == fold, data.lengths)] = np.concatenate(parts, axis=1)
    repeated = data.picked(np.tile(np.arange(len(folds)), repeats))
    model = calibrated(model, replace(repeated, weights=repeated.weights / repeats), np.concatenate(scores))

    card = Evaluation(model, data, CRITERION, model.ratios_of(scores[0])).scorecard()
    units = {label: Counter(data.units[data.labels == label]).most_common(1)[0][0] for label in card.labels}
    whole = {label: unit for label, unit in units.items() if unit != "trains"}
    baselines = _baselines(data, data.profiles(model.ear), folds)
    return model, Validation(**structs.asdict(card), folds=len(blind), whole=whole, baselines=baselines)


def _baselines(data: DataSet, profiles: np.ndarray, folds: np.ndarray) -> dict[str, float]:
    """The share of the targets' trains that plain methods get right, on the same folds as the model."""
    labels, right = data.coded_labels[1], np.empty(len(folds), bool)
    for own in (folds == fold for fold in np.unique(folds)):
        others = np.flatnonzero(~own)[:: -(-(~own).sum() // MOST_NEIGHBOURS)]
        right[own] = labels[others[nearest(profiles[own], profiles[others])[0]]] == labels[own]
    scored = data.labels != UNKNOWN
    shares = right[scored].mean(), np.bincount(labels[scored]).max() / scored.sum()
    return dict(
        zip(("the nearest neighbour", "the commonest label"), np.round(shares, 4).tolist(), strict=True)
    )


def calibrated(model: Model, truth: GroundTruth, scores: np.ndarray) -> Model:
    """The model at the lowest temperature at which held-out trains, with these scores, keep the promise."""

    def at(temperature: float) -> Model:
        return replace(model, gateway=replace(model.gateway, temperature=temperature))

    for temperature in TEMPERATURES.round(3).tolist():
        held_out = Evaluation(at(temperature), truth, CRITERION, at(temperature).ratios_of(scores))
        if _keeps_the_promise(held_out):
            break
    # If no temperature kept the promise while deciding anything, double it. The averaged model is more
    # confident than one fold's network, and must stay undecided too.
    return at(temperature if held_out.decided.any() else 2 * temperature)


def _keeps_the_promise(held_out: Evaluation) -> bool:
    """Whether decisions are right as often as their ratios claim: in all, and by label and criterion.

    To be 96% right in all is not enough. Clear trains would hide the errors on faint ones, and a common label
    those on a rare one.
    """
    for criterion in (CRITERION, *OTHER_CRITERIA):
        judged = held_out.at(criterion)
        decisions, errors, expected_errors = (
            np.bincount(judged.stopped.choice, judged.decided * column * judged.data.weights)
            for column in (1, ~judged.right, 1 - judged.stopped.ratio)
        )
        if (errors > (1 - criterion) * decisions + BAD_LUCK).any():
            return False
        unseen = UNSEEN_ERRORS * judged.decided.mean()
        if criterion == CRITERION and MARGIN * errors.sum() + unseen > expected_errors.sum():
            return False
    return True
