from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.model.gateway import Gateway
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.stopping import stops
from rt_sonar.model.trains import running_totals
from rt_sonar.training.calibration import HeldOut, calibrated, interval

GATEWAY = Gateway("average", Mlp((), (), "relu"))


def walks(seed, trains, boast, signal=0.5, echoes=30):
    """Two labels in Gaussian noise. The drive is the true log odds, times `boast`."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=trains)
    steps = rng.normal(np.repeat(2 * truth - 1, echoes) * signal)[:, None] * signal * [-1, 1]
    drive = running_totals(steps, np.arange(len(steps)) % echoes == 0)
    return HeldOut(boast * drive, np.full(trains, echoes), truth, 1, None)


def scored(gateway, trains, criterion=0.96):
    stopped = stops(gateway.ratios_of(trains.drive), trains.lengths, criterion)
    decided = trains.decided(stopped, criterion)
    return decided.mean(), (stopped.choice == trains.truth)[decided].sum() / max(1, decided.sum())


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
    gateway, new = calibrated(GATEWAY, walks(0, 1500, boast=4)), walks(1, 5000, boast=4)
    decided, right = scored(gateway, new, criterion)
    assert scored(GATEWAY, new, criterion)[1] < criterion <= right
    assert decided > 0.85


def test_clear_trains_do_not_hide_the_errors_on_faint_ones():
    clear, faint = walks(0, 3000, 2, signal=4), walks(1, 700, 2)
    both = [
        np.concatenate([getattr(each, name) for each in (clear, faint)])
        for name in ("drive", "lengths", "truth")
    ]
    assert scored(GATEWAY, HeldOut(*both, 1, None))[1] > 0.96
    assert scored(calibrated(GATEWAY, HeldOut(*both, 1, None)), walks(2, 5000, 2))[1] > 0.96


def test_copies_of_a_train_earn_no_more_trust_than_the_train():
    once = walks(0, 8, 1, 6, 1)
    columns = (np.repeat(column, 4, axis=0) for column in (once.drive, once.lengths, once.truth))
    copies = HeldOut(*columns, 1, None, 0.25)
    temperatures = [calibrated(GATEWAY, x).temperature for x in (once, copies, replace(copies, weights=1))]
    assert temperatures[0] == temperatures[1] > temperatures[2]


def test_fewer_trains_decide_less_even_without_an_error():
    new = walks(1, 1000, 1, signal=6, echoes=1)
    few, some, many = (scored(calibrated(GATEWAY, walks(0, n, 1, 6, 1)), new)[0] for n in (8, 30, 300))
    assert few < 0.4 < some < many
