import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from commands import run_here
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

import rt_sonar
from rt_sonar.display.wording import percent
from rt_sonar.evaluation.figures import FIGURES
from rt_sonar.evaluation.outcomes import Evaluation
from rt_sonar.evaluation.report import as_json, as_text, confusion, train_rows
from rt_sonar.events.internal import Clips, Source
from rt_sonar.events.messages import Decision
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import save_model
from rt_sonar.settings import Analysis
from rt_sonar.sim.scenes import bottle_scene
from rt_sonar.stages.decision import Decider
from rt_sonar.stages.segmenter.segmenter import Segmenter
from rt_sonar.training.data.data_set import DataSet

FIELDS = ("train", "outcome", "label", "echoes", "confidence")
# Sure of the cylinder when the lower bands are the stronger, of the rock when the upper are.
SLOPE = np.repeat([[1.0, -1.0], [-1.0, 1.0]], 30, axis=0)[None]
TWO_HALVES = Model(
    "halves", ("cylinder", "rock"), Gateway("plain", Mlp((SLOPE,), (np.zeros((1, 1, 2)),), "relu"))
)


def data_set(labels, lengths, rows=None):
    rows = np.zeros((sum(lengths), 60)) if rows is None else rows
    numbers, sources = np.arange(len(labels)), np.full(len(labels), "made", object)
    units = np.full(len(labels), "trains", object)
    return DataSet(
        np.array(labels, object),
        np.array(lengths),
        sources,
        numbers,
        np.ones(len(labels)),
        numbers,
        units,
        rows,
        np.full(len(rows), np.nan),
        None,
    )


def by_hand(*trains):
    """Each train is its label, then the ratios of a, b and unknown after each echo."""
    data = data_set([label for label, *_ in trains], [len(train) - 1 for train in trains])
    ratios = np.array([echo for _, *echoes in trains for echo in echoes])
    return Evaluation(replace(TWO_HALVES, labels=("a", "b", "unknown")), data, 0.96, ratios)


SURE_A, SURE_B, SURE_UNKNOWN, MAYBE_A = (0.96, 0.04, 0), (0, 1, 0), (0, 0, 1), (0.959, 0.041, 0)
EVERY_CASE = by_hand(
    ("a", MAYBE_A, SURE_A, SURE_B),
    ("a", MAYBE_A, MAYBE_A),
    ("a", SURE_UNKNOWN, SURE_A),
    ("b", SURE_A),
    ("air", SURE_B),
    ("air", MAYBE_A),
    ("unknown", SURE_UNKNOWN),
)


def test_a_label_called_undecided_has_a_column_of_its_own():
    model = replace(TWO_HALVES, labels=("undecided", "b"))
    text = as_text(Evaluation(model, data_set(["undecided"], [1]), 0.96, np.array([[1.0, 0]])))
    assert "undecided (label) b undecided unknown trains" in " ".join(text.split())


def test_copies_do_not_narrow_the_interval():
    once, twice = by_hand(*[("a", SURE_A)] * 5), by_hand(*[("a", SURE_A)] * 10)
    twice = replace(twice, data=replace(twice.data, weights=np.full(10, 0.5)))
    assert twice.scorecard().bounds == once.scorecard().bounds


def evaluate(*arguments):
    return json.loads(run_here("evaluate", *arguments, "--format", "json").stdout)


def classified(path, **settings):
    return [
        structs.asdict(each) for each in rt_sonar.classify(path, **settings) if isinstance(each, Decision)
    ]


def assert_same_decisions(rows, decisions):
    assert len(rows) == len(decisions)
    for row, decision in zip(rows, sorted(decisions, key=lambda d: d["train"]), strict=True):
        assert [row[field] for field in FIELDS] == [decision[field] for field in FIELDS]


@pytest.fixture
def table(tmp_path):
    """Writes a row that is surely a cylinder, a sure rock and a doubtful cylinder, under these labels."""

    def write(*labels):
        rows = np.repeat([[0.9, 0.1], [0.1, 0.9], [0.52, 0.5]], 30, axis=1)
        lines = [",".join([*map(str, row), label]) for row, label in zip(rows, labels, strict=True)]
        (tmp_path / "table.csv").write_text("\n".join(lines))
        save_model(TWO_HALVES, tmp_path / "halves.npz")
        return tmp_path / "table.csv", "--model", tmp_path / "halves.npz"

    return write


def test_every_kind_of_outcome_is_scored():
    score = SimpleNamespace(**EVERY_CASE.scorecard().figures())
    assert (score.trains, score.share_decided, score.right_if_forced, score.mean_echoes) == (4, 0.5, 0.5, 1.5)
    assert (score.decisions, score.right, score.strangers, score.strangers_decided) == (3, 1, 3, 1)
    assert score.interval[0] < score.right_among_decided == 1 / 3 < score.interval[1]
    assert EVERY_CASE.right.tolist() == [True, True, False, False, False, True, True]
    rows = {
        truth: (*row["decided"].values(), row["undecided"], row["unknown"])
        for truth, row in confusion(EVERY_CASE, train_rows(EVERY_CASE)).items()
    }
    assert rows == {"a": (1, 0, 1, 1), "b": (1, 0, 0, 0), "air": (0, 1, 1, 0), "unknown": (0, 0, 0, 1)}


def test_the_text_marks_wrong_decisions_and_strangers():
    text = as_text(EVERY_CASE)
    assert [line.split()[0] for line in text.splitlines() if line.endswith("WRONG")] == ["3", "4"]
    assert "undecided (a)  0.959" in text
    assert "air (stranger)" in text
    assert "1 of 3 decisions were right" in text


def test_rounding_hides_no_error():
    assert [percent(share) for share in (0, 1e-6, 23 / 30, 0.99999, 1)] == [
        "0.0%",
        "0.1%",
        "76.7%",
        "99.9%",
        "100.0%",
    ]


def test_a_label_cannot_command_the_terminal():
    assert "\x1b" not in as_text(by_hand(("\x1b[2J", SURE_A)))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.floats(0.51, 1), st.integers(0, 999))
def test_any_model_stops_where_the_decision_stage_does(lengths, criterion, seed):
    rng = np.random.default_rng(seed)
    network = Mlp.random(rng, 2, (61, 5, 3), "relu", spread=2)
    model = Model("random", ("a", "b", "unknown"), Gateway("average", network))
    data = data_set(["a"] * len(lengths), lengths, rng.random((sum(lengths), 60)) ** 4)
    train, ones = np.repeat(data.numbers, lengths), np.ones(sum(lengths), int)
    source, last = Source("made", None, kind="envelopes"), np.append(np.diff(train) > 0, True)
    [echoes] = Segmenter(Analysis(), None).push(Clips(source, 0, 0, data.rows, ones, train, ones / 1, last))
    results = Decider(criterion, model).push(echoes)[0].messages
    assert_same_decisions(
        [structs.asdict(row) for row in train_rows(data.judged_by(model, criterion))],
        [structs.asdict(result) for result in results if isinstance(result, Decision)],
    )


def test_recorded_trains_are_decided_as_classify_decides_them(tmp_path):
    bottle_scene(np.random.default_rng(1), 60, snr_db=(-6, 14)).write_trains(path := tmp_path / "faint.npz")
    for name, criterion in ("bottles", 0.96), ("bottles", 0.8), ("bottles-1993", 0.96):
        rows = evaluate(path, "--model", name, "--criterion", criterion)["trains"]
        assert {"decided", "undecided"} <= {row["outcome"] for row in rows}
        assert_same_decisions(rows, classified(path, model=name, criterion=criterion))


def test_a_recording_is_decided_as_classify_decides_it(tmp_path):
    path, options = tmp_path / "scene.wav", ("--model", "bottles", "--band", "60000:150000")
    scene = bottle_scene(np.random.default_rng(2), 6, snr_db=(13, 16), echoes=(8, 12))
    scene.write(path)
    rows = evaluate(path, *options)["trains"]
    assert [row["truth"] for row in rows] == [train.label for train in scene.trains]
    assert_same_decisions(rows, classified(path, band=(60_000, 150_000)))


@pytest.mark.parametrize("labels", ["M R M", "Mine Rock Mine", "CYLINDER rock Cylinder"])
def test_published_labels_and_other_cases_match(table, labels):
    arguments = table(*labels.split())
    report = evaluate(*arguments)
    assert report["confusion"] == {
        "cylinder": {"decided": {"cylinder": 1, "rock": 0}, "undecided": 1, "unknown": 0},
        "rock": {"decided": {"cylinder": 0, "rock": 1}, "undecided": 0, "unknown": 0},
    }
    assert not report["cautions"]
    assert_same_decisions(report["trains"], classified(arguments[0], model=str(arguments[2])))


def test_numeric_labels_are_not_guessed(table):
    arguments = table("1", "2", "1")
    text = run_here("evaluate", *arguments).stdout
    assert "share no label: the data has '1', '2', the model 'cylinder', 'rock'" in text
    assert "(strangers)" in text
    assert evaluate(*arguments)["score"]["strangers"] == 3


@pytest.mark.parametrize(("seed", "pointed_out"), [(0, True), (1, False)])
def test_the_training_data_is_known_by_its_content_and_not_its_name(seed, pointed_out):
    own, scored = (
        data_set(["rock"] * 9, [1] * 9, np.random.default_rng(n).random((9, 60))) for n in (0, seed)
    )
    model = replace(TWO_HALVES, provenance={"data": ["made"], "fingerprints": sorted(own.fingerprints())})
    assert (
        any("flatter" in text for text in json.loads(as_json(scored.judged_by(model)))["cautions"])
        == pointed_out
    )


@pytest.mark.parametrize(
    "evaluation",
    [EVERY_CASE, by_hand(("air", SURE_UNKNOWN)), by_hand(*((f"${n}_^$", MAYBE_A) for n in range(13)))],
    ids=["every case", "nothing named", "many labels"],
)
def test_figures_are_drawn_of_anything(tmp_path, evaluation):
    for name, draw in FIGURES.items():
        draw(evaluation, tmp_path / f"{name}.png")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_plot_makes_its_folder(table, tmp_path):
    run_here("evaluate", *table("M", "R", "M"), "--plot", tmp_path / "new")
    assert {path.stem for path in (tmp_path / "new").iterdir()} == set(FIGURES)


@pytest.mark.parametrize(
    ("model", "status", "cause"), [("none", 2, "nothing to score"), ("bottles", 1, "takes sound")]
)
def test_a_model_that_cannot_serve_is_refused(table, model, status, cause):
    assert cause in run_here("evaluate", table("M", "R", "M")[0], "--model", model, status=status).stderr
