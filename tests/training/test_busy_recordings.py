"""What a selection teaches, and how a recording is scored, when there is more in it than its label says."""

import json

import numpy as np
import pytest
import soundfile
from commands import messages, only, run_here
from sounds import RATE_HZ, add_clicks, hiss, pcm

from rt_sonar.evaluation.detection import Detections, Mark, MarkedRecording, detection_score
from rt_sonar.formats.labels import Selection
from rt_sonar.settings import Analysis
from rt_sonar.sim.company import with_company
from rt_sonar.sim.recording import truth_path
from rt_sonar.sim.scenes import bottle_scene
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.data.ownership import Pulses, holdings, without_company


def among_snaps(path, **how):
    rng = np.random.default_rng(1)
    scene = with_company(bottle_scene(rng, 12, snr_db=(20, 26), **how), rng, snaps_per_s=20)
    scene.write(path)
    return scene


def load(*paths):
    return LabelledFiles(map(str, paths)).load(Analysis())


def test_overlapping_selections_among_snaps_teach_only_their_own_trains(tmp_path):
    scene = among_snaps(path := tmp_path / "sea.wav", at_once=2)
    data = load(path)
    origins = scene.truth().trains_at(np.rint(data.times_s * RATE_HZ))
    true = np.array([*(train.label for train in scene.trains), "snap"])[origins]
    assert (true == np.repeat(data.labels, data.lengths)).mean() > 0.9  # The tracker swaps a few echoes.
    assert (true == "snap").mean() < 0.03
    assert len(true) > 0.8 * sum(len(train.samples) for train in scene.trains)
    assert data.weights.min() == 1


def test_evaluate_gives_the_decisions_of_classify_and_counts_what_is_missed_or_false(tmp_path):
    scene = among_snaps(path := tmp_path / "sea.wav")
    heading, _unlabelled, *rows = truth_path(path).read_text().splitlines()
    silent = "\t".join(["99", "Spectrogram 1", "1", "0.01", "0.02", "1", "2", "Saline"])
    truth_path(path).write_text("\n".join([heading, *rows, silent]))
    report = json.loads(run_here("evaluate", tmp_path, "--model", "bottles", "--format", "json").stdout)
    fields = ("train", "outcome", "label", "confidence", "echoes")
    scored, classified = (
        sorted([each[field] for field in fields] for each in found)
        for found in (report["trains"], only("decision", messages("classify", path)))
    )
    assert scored == classified
    found = report["detection"]
    assert (found["labelled"], found["missed"], found["false_decisions"]) == (12, 1, 1)
    assert found["false_decisions_per_hour"] == pytest.approx(3600 * RATE_HZ / scene.frames)


def clicks(path, times_s, seconds=0.4):
    samples = np.roll(hiss(seconds), len(path.name) + round(1000 * times_s[0]), axis=0)
    add_clicks(samples, [round(time_s * RATE_HZ) for time_s in times_s], 30)
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, pcm(samples), RATE_HZ)
    return path


def test_files_and_selections_of_a_single_click_teach_it(tmp_path):
    clicks(tmp_path / "a/1.wav", [0.2]), clicks(tmp_path / "b/1.wav", [0.1, 0.9], seconds=1)
    (tmp_path / "b/1.txt").write_text("0.099\t0.101\tb\n0.899\t0.901\tc\n")
    data = load(tmp_path)
    assert (data.labels.tolist(), data.lengths.tolist()) == (["a", "b", "c"], [1, 1, 1])


def test_a_recording_without_a_train_is_scored_as_missed(tmp_path):
    done = run_here(
        "evaluate", clicks(tmp_path / "saline/x.wav", [0.2]), "--model", "bottles", "--plot", tmp_path
    )
    assert "No train was heard" in done.stdout
    assert "saline 1 0.0% 1 0 0.0" in " ".join(done.stdout.split())
    assert "no figure was drawn" in done.stderr


def test_scattered_strays_teach_only_a_label_that_mostly_has_no_trains(tmp_path, caplog):
    for name in ("shrimp/1.wav", "whale/faint.wav"):
        clicks(tmp_path / name, [0.1, 0.7, 1.3, 1.9], seconds=2)
    clicks(tmp_path / "whale/clear.wav", np.arange(0.1, 0.3, 0.02))
    data = load(tmp_path)
    assert list(zip(data.labels, data.lengths, strict=True)) == [("shrimp", 1)] * 4 + [("whale", 10)]
    assert "faint.wav: leaving out stretches labelled 'whale'" in caplog.text


def pulses_of(*trains):
    times_s, numbers = np.concatenate(trains), np.repeat(np.arange(len(trains)), [len(own) for own in trains])
    order = times_s.argsort()
    return Pulses(times_s[order], np.ones(len(order), int), numbers[order], 0 * order)


@pytest.mark.parametrize(
    ("selections", "owned"),
    [
        ([("a", 0, 2), ("b", 0.5, 1)], [[0], [1]]),  # one within the other
        ([("a", 0, 2), ("b", 0.52, 1.3)], [[0], [1]]),  # drawn loosely, and cutting off an echo
        ([("b", 0.45, 1.05)], [[1]]),  # another source passes through
        ([("a", 0, 2)], [[0]]),  # another source comes and goes within it
        ([("a", 1.2, 1.5)], [[0]]),  # part of a train
        ([("a", 0, 2), ("b", 0, 2)], [[], []]),  # nothing says which is whose
    ],
)
def test_a_selection_owns_the_train_that_it_was_drawn_around(selections, owned):
    pulses = pulses_of(np.arange(0.01, 2, 0.05), np.arange(0.5, 1, 0.03))
    held = holdings(pulses, [Selection(*selection, None, None, "") for selection in selections])
    assert [list(without_company(pulses, each.trains)) for each in held] == owned
    assert [each.contested for each in held] == [not own for own in owned]


def test_one_source_that_was_split_into_trains_that_take_turns_is_kept_whole():
    times_s = np.random.default_rng(1).uniform(0.02, 0.04, 20).cumsum()
    pulses = pulses_of(times_s[::2], times_s[1::2])
    (held,) = holdings(pulses, [Selection("a", 0, 1, None, None, "")])
    assert list(without_company(pulses, held.trains)) == [0, 1]


def test_minutes_are_missed_and_false_by_label():
    marks = [Mark("a", (50, 70), frozenset([0])), Mark("a", (200, 201), frozenset([1]))]
    survey = MarkedRecording("x", 1800, marks, {0: (50, 55), 1: (200, 201), 2: (400, 401), 3: (56, 57)})
    score = detection_score(
        [survey], {("x", 0): "a", ("x", 1): "b", ("x", 2): "a", ("x", 3): "a"}, ["a", "b"]
    )
    assert score.labels == {"a": Detections(2, 1, 2, 3, 2, 1), "b": Detections(0, 0, 1, 0, 0, 1)}
    assert score.figures()["false_decisions_per_hour"] == 6
