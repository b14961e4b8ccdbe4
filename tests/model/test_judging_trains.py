"""The fit test and the cues, on the shipped models and simulated trains."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from sounds import of

import rt_sonar
from rt_sonar import Confidence, Decision
from rt_sonar.errors import InputError
from rt_sonar.events.internal import Clips, Source
from rt_sonar.model.model_file import load_model, save_model
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Analysis
from rt_sonar.sim import bottles, porpoises
from rt_sonar.sim.scenes import porpoise_scene
from rt_sonar.training.data.data_set import DataSet, LabelledTrain

BOTTLES, PORPOISE = load_model("bottles"), load_model("porpoise")


def judged(model, trains, times_s=None):
    cleaned = (model.ear.front_end.clean(train, model.ear.band_hz[0]) for train in trains)
    return DataSet.of([LabelledTrain("?", own, 500_000, "", 0, None, times_s) for own in cleaned]).judged_by(
        model
    )


def test_a_bottle_with_a_highlight_too_many_is_not_decided_but_keeps_its_best_guess():
    rng = np.random.default_rng(0)
    echoes = [20 * bottles.echo_train(rng, liquid, 10) for liquid in bottles.LIQUIDS * 10]
    true = [own + rng.standard_normal(own.shape) for own in echoes]
    # The extra highlight comes after the gate has shut, so only the fit test can hear it.
    alike = [own + 0.7 * np.roll(clean, 125, axis=1) for own, clean in zip(true, echoes, strict=True)]
    tested, untested = judged(BOTTLES, alike), judged(replace(BOTTLES, fit_test=None), alike)
    assert judged(BOTTLES, true).decided.all()
    assert tested.decided.sum() <= 1 < 25 < untested.decided.sum()
    assert (tested.ratios[:, :3].argmax(axis=1) == untested.ratios[:, :3].argmax(axis=1)).mean() > 0.99
    assert tested.ratios.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_a_porpoise_is_decided_from_its_fourth_click_and_never_sooner():
    rng = np.random.default_rng(1)
    times_s = porpoises.intervals_s(rng, buzz=False)[:12].cumsum()
    trains = [300 * porpoises.clicks(rng, times_s) + rng.standard_normal((12, 256)) for _ in range(20)]
    whole, short = (
        judged(PORPOISE, trains, times_s),
        judged(PORPOISE, [own[:3] for own in trains], times_s[:3]),
    )
    assert whole.decided.sum() >= 17
    assert whole.stopped.echoes.min() == 4
    assert not short.decided.any()


@pytest.mark.parametrize("centre_hz", [120e3, 130e3])
def test_an_echosounder_in_a_porpoises_band_is_no_porpoise(centre_hz):
    rng, burst = np.random.default_rng(2), np.zeros((12, 256))
    burst[:, 40:90] = 50 * np.hanning(50) ** 0.3 * np.sin(2 * np.pi * centre_hz / 500e3 * np.arange(50))
    trains = [burst + rng.standard_normal(burst.shape) for _ in range(10)]
    assert not judged(PORPOISE, trains, 0.2 * np.arange(12)).named.any()


@settings(max_examples=15)
@given(st.sets(st.integers(1, 23), max_size=6))
def test_the_cues_do_not_depend_on_how_interleaved_trains_are_batched(stops):
    rng, rows = np.random.default_rng(3), np.arange(24)
    times_s = rng.uniform(0.01, 0.02, 24).cumsum()
    windows = (8 * porpoises.clicks(rng, times_s) + rng.standard_normal((24, 256))).astype(np.float32)
    source = Source("test", 500_000, kind="clips", clip_length=256)

    def ratios(stops):
        parts = np.split(rows, sorted(stops))
        clips = [
            Clips(source, int(own[0]), 0, windows[own], 1 + 0 * own, own % 2, times_s[own], own > 21)
            for own in parts
        ]
        batches = Pipeline(Analysis(criterion=1), PORPOISE).analyse(clips)
        return [list(each.ratios.values()) for batch in batches for each in of(Confidence, batch.messages)]

    np.testing.assert_allclose(ratios(stops), ratios(()), atol=2e-6)


def test_porpoise_takes_recordings_from_288_khz_up():
    sound = np.concatenate(list(porpoise_scene(np.random.default_rng(4), 4, buzzing=0).blocks())) / 32768
    decisions = of(Decision, rt_sonar.classify(soxr.resample(sound, 500e3, 288e3), 288e3, model="porpoise"))
    assert sum((each.outcome, each.label) == ("decided", "porpoise") for each in decisions) >= 4
    with pytest.raises(InputError, match="needs 288000 Hz or more"):
        rt_sonar.classify(sound, 250e3, model="porpoise")


@pytest.mark.parametrize("kept", [np.s_[:2], np.s_[:, :5]])
def test_a_fit_test_that_does_not_suit_its_model_is_refused(tmp_path, kept):
    save_model(
        replace(BOTTLES, fit_test=replace(BOTTLES.fit_test, bases=BOTTLES.fit_test.bases[kept])),
        tmp_path / "m.npz",
    )
    with pytest.raises(InputError, match=r"damaged \(its fit test does not suit"):
        load_model(str(tmp_path / "m.npz"))
