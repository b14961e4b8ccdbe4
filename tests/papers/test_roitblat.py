import json
from dataclasses import replace

import numpy as np
import pytest
from commands import run_here

from rt_sonar.errors import InputError
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.papers.roitblat import hearing
from rt_sonar.papers.roitblat.experiments import hold_out, load_at_500_khz, match, matching_trials, rerun
from rt_sonar.papers.roitblat.figures import FIGURES
from rt_sonar.papers.roitblat.report import as_text
from rt_sonar.settings import Analysis
from rt_sonar.sim.scenes import bottle_scene
from rt_sonar.training.data.loading import LabelledFiles

PAPERS = Cochlea.of_1993()
BRIEFLY = 0.1


def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("roitblat") / "trains.npz"
    bottle_scene(rng(), 90, echoes=(4, 6)).write_trains(path)
    return path


@pytest.fixture(scope="module")
def data(path):
    return load_at_500_khz(LabelledFiles([str(path)]), Analysis())


@pytest.fixture(scope="module")
def results(data):
    return rerun(data, seed=0, is_simulated=True, effort=BRIEFLY)


def test_even_bins_average_adjacent_pairs_from_31_khz():
    windows = rng().standard_normal((4, 256))
    pairs = (abs(np.fft.rfft(windows)) ** 2)[:, 16:76].reshape(4, 30, 2).mean(axis=2)
    np.testing.assert_allclose(hearing.PAIRED_BINS.respond(windows), pairs, rtol=1e-5)


def test_without_a_gate_tones_read_out_the_bank():
    np.testing.assert_allclose(hearing.tone_responses(PAPERS)[1][:84], PAPERS.bank[1:], atol=1e-6)


def test_the_audiogram_is_the_papers_trials_done_one_by_one():
    responses = hearing.tone_responses(PAPERS)[1]
    distances = hearing.audiogram(responses, rng())
    for tone in 0, 49, 100:
        alone, with_tone = np.random.default_rng(tone + 1).uniform(
            0, hearing.NOISE, (2, 10_000, len(responses))
        )
        with_tone[:, tone] += 1
        expected = np.linalg.norm(with_tone @ responses - alone @ responses, axis=1).mean()
        assert distances[tone] == pytest.approx(expected, rel=0.02)


def test_the_papers_ear_hears_best_near_98_khz_and_follows_webers_law():
    ear = hearing.examine(PAPERS, rng())
    assert ear.tones_hz[np.argmax(ear.sensitivity_db)] == pytest.approx(98_000, abs=3000)
    assert ear.limen_exponent == pytest.approx(1.09, abs=0.05)


def test_the_limens_scale_stays_where_it_was_set():
    """A regression pin, not a result: `NOTICEABLE` was chosen to give this value."""
    ear = hearing.examine(PAPERS, rng())
    assert np.interp(100_000, ear.tones_hz, ear.limens_hz) == pytest.approx(800, rel=0.01)


def test_even_bins_are_flat_inside_their_band_and_deaf_outside():
    ear = hearing.examine(hearing.PAIRED_BINS, rng())
    assert ear.best_hz == ear.heard_hz == pytest.approx((31_250, 146_484), abs=1)
    assert ear.limen_exponent == pytest.approx(0, abs=1e-6)
    assert np.isnan(np.interp([20_000, 160_000], ear.tones_hz, ear.limens_hz)).all()


def test_groups_are_held_out_whole(data):
    grouped = replace(data, groups=np.arange(90) // 6)
    is_test = hold_out(rng(), grouped)
    assert is_test.sum() == 36
    assert not set(grouped.groups[is_test]) & set(grouped.groups[~is_test])


def test_a_label_with_too_few_trains_is_named(data):
    labels = data.labels.copy()
    labels[:3] = "rare"
    with pytest.raises(InputError, match=r"train 0: .* 'rare' has too few trains"):
        hold_out(rng(), replace(data, labels=labels))


def test_nothing_of_the_held_out_trains_is_fitted(data, results):
    is_test = np.isin(data.numbers, results.designs["paper"].held_out.data.numbers)
    assert results.fitted_trains == (~is_test).sum() == 54
    spoiled = data.rows.copy()
    spoiled[np.repeat(is_test, data.lengths)] = rng().standard_normal(256)
    for name, design in rerun(replace(data, rows=spoiled), 0, True, BRIEFLY).designs.items():
        model, before = design.held_out.model, results.designs[name].held_out.model
        assert (model.ear.front_end, model.gateway.temperature) == (
            before.ear.front_end,
            before.gateway.temperature,
        )
        np.testing.assert_array_equal(model.gateway.network.weights[0], before.gateway.network.weights[0])


@pytest.mark.parametrize(("targets", "comparisons"), [("ab", 2), ("abc", 3), ("abcde", 3)])
def test_one_comparison_is_another_train_of_the_samples_target(targets, comparisons):
    labels = np.array([*targets, "unknown"] * 2, object)
    trials = matching_trials(rng(), labels)
    twins = labels[trials[:, 1:]] == labels[trials[:, :1]]
    assert (twins.sum(axis=1) == 1).all()
    assert (trials[:, 1:] != trials[:, :1]).all()
    assert "unknown" not in labels[trials]
    assert twins.mean(axis=0) == pytest.approx([1 / comparisons] * comparisons, abs=0.04)


def test_matching_is_perfect_with_the_truth_and_at_chance_without(results):
    held_out = results.designs["paper"].held_out
    trials = matching_trials(rng(), held_out.data.labels)
    truth = np.eye(3)[np.repeat(held_out.truth, held_out.data.lengths)]
    knowing = match(replace(held_out, ratios=truth), trials)
    assert (knowing.right, knowing.mean_echoes) == (1, 4)
    blind = match(replace(held_out, ratios=np.full_like(truth, 1 / 3)), trials)
    assert blind.right == pytest.approx(blind.chance, abs=0.04)


def test_every_table_of_simulated_scores_says_so(results):
    scored = [part for part in as_text(results).split("\n\n") if "echoes" in part.lower()]
    assert len(scored) == 4
    assert all("simulated" in part.splitlines()[0] for part in scored)
    assert "simulated" not in as_text(replace(results, simulated=False))


def test_the_command_reruns_all_three_designs_on_given_trains(path, tmp_path):
    report = json.loads(run_here("paper", "roitblat", path, "--format", "json", "--plot", tmp_path).stdout)
    assert not report["simulated"]
    assert list(report["designs"]) == ["paper", "even bins", "default"]
    for design in report["designs"].values():
        assert (len(design["table_1"]["trains"]), design["held_out"]["trains"]) == (30, 36)
        assert design["matching"]["right"] > 0.5
    assert report["designs"]["default"]["held_out"]["right_if_forced"] > 0.9
    assert {figure.stem for figure in tmp_path.iterdir()} == set(FIGURES)


def test_what_cannot_be_run_is_refused(tmp_path):
    (tmp_path / "table.csv").write_text("0.5," * 60 + "M\n")
    assert "takes sound" in run_here("paper", "roitblat", tmp_path / "table.csv", status=1).stderr
    assert "give DATA" in run_here("paper", "roitblat", "--threshold", "9", status=2).stderr
