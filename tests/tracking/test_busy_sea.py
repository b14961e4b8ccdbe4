"""The tracker on simulated scenes, through the segmenter."""

import logging
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sounds import RATE_HZ, add_clicks, as_blocks, heard, hiss, of, pipeline, through

from rt_sonar import Confidence, Decision, Echo, Status, Train
from rt_sonar.events.internal import STRAY, Echoes
from rt_sonar.settings import Analysis
from rt_sonar.sim.company import with_company
from rt_sonar.sim.scenes import STEADY, bottle_scene, porpoise_scene
from rt_sonar.sim.scoring import grouping_score
from rt_sonar.stages.segmenter.segmenter import Segmenter


def sea(targets, trains, company, seed=7, **how):
    rng = np.random.default_rng(seed)
    scene = with_company(targets(rng, trains, pause_s=0.55, **how), rng, **company)
    return scene, np.concatenate(list(scene.blocks()))[:, None]


def grouped(scene, samples, **settings):
    results = through(as_blocks(samples), **settings)
    return grouping_score(scene, of(Echo, results)), results


def test_bottles_among_snaps_get_a_train_each_and_strays_are_never_judged():
    scene, samples = sea(bottle_scene, 6, {"snaps_per_s": 100}, jitter=STEADY)
    score, results = grouped(scene, samples, model="bottles")
    assert min(score.together, score.pure) > 0.95
    assert [decision.label for decision in of(Decision, results)] == [train.label for train in scene.trains]
    assert sum(echo.train is None for echo in of(Echo, results)) > 50 * scene.frames / RATE_HZ
    assert None not in {message.train for message in of(Confidence, results)}
    assert sum(train.echoes for train in of(Train, results)) == sum(
        echo.train is not None for echo in of(Echo, results)
    )


def test_a_very_long_train_gap_loses_no_echoes_of_a_fast_train():
    scene, samples = sea(bottle_scene, 2, {"snaps_per_s": 100}, jitter=STEADY)
    score, _ = grouped(scene, samples, train_gap=1000)
    assert score.together > 0.9


def test_two_sonars_at_once_are_told_apart():
    score, _ = grouped(*sea(bottle_scene, 8, {"snaps_per_s": 20}, jitter=STEADY, at_once=2))
    assert min(score.together, score.pure) > 0.9


def test_a_scanning_animal_stays_one_train_into_a_buzz_and_out_beside_a_boat():
    score, results = grouped(*sea(porpoise_scene, 3, {"boat": True}, buzzing=1))
    assert min(score.together, score.pure) > 0.9
    assert score.false_trains == 0
    assert min(train.interval_s for train in of(Train, results)) < 0.005


def test_bounces_make_no_second_train_and_no_false_buzz():
    scene, samples = sea(porpoise_scene, 4, {"bounces": True}, buzzing=0)
    score, results = grouped(scene, samples)
    assert score.false_trains == 0
    true_s = [np.median(np.diff(train.samples)) / RATE_HZ for train in scene.trains]
    assert [train.interval_s for train in of(Train, results)] == pytest.approx(true_s, rel=0.15)


def test_slow_clicks_of_several_pulses_are_one_train_with_its_own_interval():
    rate_hz, rng = 48_000, np.random.default_rng(3)
    samples = hiss(6.5, rate_hz=rate_hz)
    for start_s in 0.4 + 0.8 * np.arange(7) + rng.normal(0, 0.01, 7):
        for delay_s, level in ((0, 900), (0.012, 600)):
            first = round((start_s + delay_s) * rate_hz)
            samples[first : first + 150, 0] += level * rng.standard_normal(150) * np.exp(-np.arange(150) / 40)
    (train,) = of(Train, heard(samples, rate_hz=rate_hz, train_gap=2))
    assert (train.echoes, train.interval_s) == (7, pytest.approx(0.8, abs=0.02))


@pytest.mark.parametrize("times_s", [(0.1, 0.45), (0.1, 0.12, 0.5)])
def test_in_quiet_a_few_like_pulses_are_a_train_whatever_their_rhythm(times_s):
    results = heard(add_clicks(hiss(1.2), [round(time_s * RATE_HZ) for time_s in times_s], 30))
    assert [train.echoes for train in of(Train, results)] == [len(times_s)]


@pytest.mark.parametrize("seed", [0, 20, 31])
def test_an_uneven_train_is_not_taken_for_two_that_keep_a_beat(seed):
    score, results = grouped(*sea(bottle_scene, 3, {}, seed=seed))
    assert (len(of(Train, results)), score.together) == (3, pytest.approx(1, abs=0.02))


def test_one_knock_does_not_spoil_a_quiet_tank():
    samples = add_clicks(add_clicks(hiss(0.4), [50_000, 110_000], 30), [114_000], 25, centre_hz=50e3)
    assert [echo.train for echo in of(Echo, heard(samples))] == [0, 0, None]


def test_a_lone_click_is_a_stray():
    (echo,) = heard(add_clicks(hiss(0.5), [100_000], 30), model="porpoise")
    assert (echo.train, echo.interval_s) == (None, None)


def snaps_alone(per_s, seconds):
    scene, _ = sea(bottle_scene, 1, {})
    silent = type(scene)(RATE_HZ, seconds * RATE_HZ, [], scene.band_hz, scene.margin_s, scene.sounds, 1, 5)
    noisy = with_company(silent, np.random.default_rng(per_s), snaps_per_s=per_s)
    return np.concatenate(list(noisy.blocks()))[:, None]


@pytest.mark.parametrize(("per_s", "swamped"), [(200, False), (10_000, True)])
def test_snaps_make_no_train_and_a_swamped_channel_says_so_once(per_s, swamped, caplog):
    segmenter = Segmenter(Analysis(), None, status_every_s=1)
    blocks = as_blocks(snaps_alone(per_s, 4), range(0, 4 * RATE_HZ, 50_000), live=True)
    with caplog.at_level(logging.WARNING):
        items = [item for block in blocks for item in segmenter.push(block)]
    assert {position for echoes in of(Echoes, items) for position in echoes.position} == {STRAY}
    status = of(Status, items)[-1]
    assert (status.channels[0].swamped, caplog.text.count("swamped")) == (swamped, swamped)
    assert status.strays > 0.9 * status.echoes
    assert swamped or status.channels[0].strays_per_s == pytest.approx(0.7 * per_s, rel=0.3)


@pytest.mark.parametrize(("per_s", "seconds"), [(1000, 1), (10_000, 1)])
def test_a_file_that_is_swamped_only_for_a_while_says_so(per_s, seconds, caplog):
    samples = np.concatenate([quiet := snaps_alone(2, 1), snaps_alone(per_s, seconds), quiet, quiet])
    with caplog.at_level(logging.WARNING):
        results = through(as_blocks(samples), model="porpoise")
    assert caplog.text.count("swamped") == 1
    assert not of(Train, results)


@pytest.mark.parametrize("per_s", [300, 600, 1500, 4000, 30_000])
def test_snaps_that_begin_suddenly_make_no_train(per_s):
    assert not of(Train, through(as_blocks(np.concatenate([snaps_alone(2, 1), snaps_alone(per_s, 1)]))))


@cache
def crowd():
    """Two channels with all that the tracker deals with, and their messages when heard in one block."""
    company = {"snaps_per_s": 60, "bounces": True}
    _, left = sea(porpoise_scene, 2, company, buzzing=1, at_once=2)
    _, right = sea(porpoise_scene, 1, {}, seed=8, buzzing=1)
    frames = min(len(left), len(right))
    samples = np.hstack([left[:frames], right[:frames]])
    return samples, through(as_blocks(samples), train_limit=1)


@settings(max_examples=5)
@given(st.integers(1500, 200_000))
def test_a_crowd_gives_the_same_messages_at_any_block_size(size):
    samples, whole = crowd()
    assert len(of(Train, whole)) > 3
    assert through(as_blocks(samples, range(0, len(samples), size)), train_limit=1) == whole


def test_live_a_train_is_out_by_its_fifth_echo_and_a_stray_within_four_gaps():
    _, samples = sea(bottle_scene, 4, {"snaps_per_s": 20}, jitter=STEADY)
    segmenter, waits_s = pipeline().stage("segmenter"), {"stray": [], "first": [], "later": []}
    for block in as_blocks(samples, range(0, len(samples), 1500), live=True):
        for echoes in of(Echoes, segmenter.push(block)):
            for position, time_s in zip(echoes.position, echoes.time_s, strict=True):
                kind = "stray" if position == STRAY else "first" if position < 5 else "later"
                waits_s[kind].append(block.due_s - time_s)
    assert max(waits_s["stray"]) <= 4 * Analysis().train_gap
    assert max(waits_s["first"]) <= 0.2
    assert np.percentile(waits_s["later"], 90) <= 0.005
