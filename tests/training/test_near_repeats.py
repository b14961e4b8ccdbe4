"""Pings of one placement are one case, whether or not the data says so."""

from functools import cache

import numpy as np
import pytest

from rt_sonar.evaluation.validation import validation_of
from rt_sonar.model.model_file import load_model
from rt_sonar.sim import bottles
from rt_sonar.training.data.data_set import DataSet, LabelledTrain
from rt_sonar.training.data.groups import grouped
from rt_sonar.training.recipes import train_on

EAR = load_model("bottles").ear


@cache
def saline_echo(seed, placement):
    return bottles.echo_train(np.random.default_rng([seed, placement]), "saline", 1)


def pings(seed, placements, repeats, snr_db=30, group=lambda placement: None):
    """Single echoes of saline bottles in a random order, with labels that say nothing of them."""
    rng = np.random.default_rng(seed)
    echoes = [saline_echo(seed, n) * 10 ** (snr_db / 20) for n in range(placements)]
    order = rng.permutation(np.arange(placements).repeat(repeats)).tolist()
    trains = [
        LabelledTrain("ab"[n % 2], echoes[n] + rng.standard_normal((1, 256)), 500_000, "rig", n, group(n))
        for n in order
    ]
    return grouped(DataSet.of(trains), trains, EAR, fewest=2)


@pytest.mark.parametrize(
    ("placements", "repeats", "snr_db"), [(12, 40, 30), (12, 40, 40), (40, 4, 35), (6, 700, 30)]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_placements_pings_are_held_out_together_and_count_once(seed, placements, repeats, snr_db):
    data = pings(seed, placements, repeats, snr_db)
    assert placements / 2 <= data.weights.sum() <= 1.3 * placements
    assert len(set(zip(data.numbers, data.groups, strict=True))) <= 1.3 * placements


@pytest.mark.parametrize("snr_db", [10, 25, 60])
def test_different_targets_are_no_repeats(snr_db):
    assert pings(0, 200, 1, snr_db).weights.sum() > 180


@pytest.mark.parametrize(("count", "spread"), [(200, 2), (200, 5), (1000, 5)])
def test_targets_that_vary_smoothly_in_one_way_are_no_repeats(count, spread):
    rng = np.random.default_rng(2)
    humps = np.exp(-(((np.arange(60) - rng.normal(28, spread, (count, 1))) / 9) ** 2))
    envelopes = (humps + 0.05) * rng.uniform(0.6, 0.9, humps.shape)
    trains = [LabelledTrain("a", row[None], None, "", 0) for row in envelopes]
    assert grouped(DataSet.of(trains), trains, None, fewest=2).weights.sum() > 0.9 * count


def test_clear_trains_are_no_repeats_for_standing_apart_from_faint_ones():
    rng = np.random.default_rng(0)
    echoes = (bottles.echo_train(rng, "kerosene", 12) * peak for peak in [1.5, 100] * 75)
    trains = [LabelledTrain("a", own + rng.standard_normal(own.shape), 500_000, "", 0) for own in echoes]
    assert grouped(DataSet.of(trains), trains, EAR, fewest=2).weights.sum() > 135


def test_a_group_counts_by_how_alike_its_trains_are():
    alike, varied = pings(0, 10, 20, group=str), pings(0, 200, 1, group=lambda n: n % 10)
    assert alike.weights.sum() < 15 < 130 < varied.weights.sum()


def test_labels_drawn_by_lot_decide_nothing_new():
    model = train_on(pings(0, 12, 40), EAR, effort=0.5)
    assert pings(1, 100, 1).judged_by(model).decided.mean() <= 0.02
    validation = validation_of(model)
    assert "On held-out sets of near repeats" in validation.report()
    assert "the commonest label for 50.0%" in validation.report()
    assert "too little data" in next(validation.cautions())
