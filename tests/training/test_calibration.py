from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.evaluation.outcomes import Evaluation, GroundTruth
from rt_sonar.evaluation.score import interval
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import stops
from rt_sonar.model.trains import running_totals
from rt_sonar.training.calibration import calibrated

MODEL = Model("walks", ("a", "b"), Gateway("average", Mlp((), (), "relu")))


def truth_of(classes, echoes):
    numbers = np.arange(len(classes))
    return GroundTruth(
        np.array(["a", "b"], object)[classes],
        np.full(len(classes), echoes),
        numbers,
        numbers,
        np.ones(len(classes)),
    )


def walks(seed, trains, boast, signal=0.5, echoes=30):
    """Trains of two labels in Gaussian noise. Their logits are the true log odds, times `boast`."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, size=trains)
    steps = rng.normal(np.repeat(2 * classes - 1, echoes) * signal)[:, None] * signal * [-1, 1]
    return truth_of(classes, echoes), boast * running_totals(steps, np.arange(len(steps)) % echoes == 0)


def scored(model, truth, logits, criterion=0.96):
    score = Evaluation(model, truth, criterion, model.gateway.ratios_of(logits)).scorecard().all
    return score.decided / score.trains, score.right / max(1, score.decided)


@given(
    st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=5), min_size=1, max_size=6), st.floats(0.51, 1)
)
def test_trains_stop_at_the_criterion_or_their_end(trains, criterion):
    shares = np.concatenate(trains)
    stopped = stops(np.c_[shares, 1 - shares], np.array([len(train) for train in trains]), criterion)
    for train, echoes, ratio in zip(trains, stopped.echoes, stopped.ratio, strict=True):
        best = [max(share, 1 - share) for share in train]
        assert echoes == next((n for n, value in enumerate(best, 1) if value >= criterion), len(train))
        assert ratio == best[echoes - 1]


def test_it_takes_74_faultless_trains_to_show_96_per_cent():
    assert interval(73, 73)[0] < 0.96 < interval(74, 74)[0]
    assert interval(0, 0) == (0, 1)


@pytest.mark.parametrize("criterion", [0.8, 0.9, 0.96, 0.99])
def test_a_boastful_network_is_made_honest_on_new_trains(criterion):
    model, new = calibrated(MODEL, *walks(0, 1500, boast=4)), walks(1, 5000, boast=4)
    decided, right = scored(model, *new, criterion)
    assert scored(MODEL, *new, criterion)[1] < criterion <= right
    assert decided > 0.85


def test_clear_trains_do_not_hide_the_errors_on_faint_ones():
    truths, logits = zip(walks(0, 3000, 2, signal=4), walks(1, 700, 2), strict=True)
    both = truth_of(np.concatenate([truth.coded_labels[1] for truth in truths]), 30), np.concatenate(logits)
    assert scored(MODEL, *both)[1] > 0.96
    assert scored(calibrated(MODEL, *both), *walks(2, 5000, 2))[1] > 0.96


def test_copies_of_a_train_earn_no_more_trust_than_the_train():
    truth, logits = walks(0, 8, 1, 6, 1)
    copies, repeated = truth.picked(np.arange(32) // 4), logits.repeat(4, axis=0)
    cases = (truth, logits), (replace(copies, weights=np.full(32, 0.25)), repeated), (copies, repeated)
    once, copied, independent = (calibrated(MODEL, *case).gateway.temperature for case in cases)
    assert once == copied > independent


def test_fewer_trains_decide_less_even_without_an_error():
    new = walks(1, 1000, 1, signal=6, echoes=1)
    few, some, many = (scored(calibrated(MODEL, *walks(0, n, 1, 6, 1)), *new)[0] for n in (8, 30, 300))
    assert few < 0.4 < some < many
