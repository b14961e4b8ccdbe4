import csv
import re

import numpy as np
import pytest
import soundfile
from commands import run

from rt_sonar.sim import bottles, scenes


def selections(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def test_the_recording_comes_with_its_truth(tmp_path):
    run("simulate", "-o", tmp_path / "bay.1.wav", "--trains", 3, "--seed", 7)
    scene = scenes.bottle_scene(np.random.default_rng(7), 3)
    samples, rate_hz = soundfile.read(tmp_path / "bay.1.wav", dtype="int16")
    assert rate_hz == 500_000
    assert np.array_equal(samples, np.concatenate(list(scene.blocks())))
    for row, train in zip(selections(tmp_path / "bay.1.selections.txt"), scene.trains, strict=True):
        assert row["Label"] == train.label
        assert 0 < train.samples[0] / rate_hz - float(row["Begin Time (s)"]) < 0.01
        assert 0 < float(row["End Time (s)"]) - train.samples[-1] / rate_hz < 0.01


def test_each_run_is_new_and_prints_the_seed_that_repeats_it(tmp_path):
    first, second, again = (tmp_path / f"{name}.wav" for name in "abc")
    seed = re.search(r"seed (\d+)", run("simulate", "-o", first, "--trains", 1).stdout)[1]
    run("simulate", "-o", second, "--trains", 1)
    run("simulate", "-o", again, "--trains", 1, "--seed", seed)
    assert again.read_bytes() == first.read_bytes() != second.read_bytes()


def test_recorded_trains(tmp_path):
    run("simulate", "-o", tmp_path / "cut.NPZ", "--trains", 3, "--snr", "30:30", "--seed", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["cut.NPZ"]
    with np.load(tmp_path / "cut.NPZ") as trains:
        windows = trains["windows"]
        assert windows.shape == (len(trains["train"]), 256)
        assert trains["sample_rate_hz"] == 500_000
        labelled = set(zip(trains["train"], trains["label"], strict=True))
    assert sorted(label for _, label in labelled) == sorted(bottles.LIQUIDS)
    assert 20 * np.log10(np.abs(windows).max(axis=1).mean() / windows[:, :20].std()) == pytest.approx(
        30, abs=1
    )


def test_the_papers_chirp_says_that_it_needs_a_longer_train_gap(tmp_path):
    done = run(
        "simulate", "-o", tmp_path / "a.wav", "--trains", 2, "--chirp", "500:1100:0.25", "--rate", 8000
    )
    assert "--train-gap 1.0" in done.stderr
    assert soundfile.info(tmp_path / "a.wav").samplerate == 8000
    assert {row["Label"] for row in selections(tmp_path / "a.selections.txt")} == {"cylinder", "rock"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o a.mp3", ".wav"),
        ("-o nowhere/a.wav", "no folder"),
        ("-o a.npz --range 5", "bottle echoes only"),
        ("-o a.wav --trains 0", "--trains"),
        ("-o a.wav --snr 20", "LOW:HIGH"),
        ("-o a.wav --snr nan:20", "LOW:HIGH"),
        ("-o a.wav --snr 20:10", "low first"),
        ("-o a.wav --range nan", "metres"),
        ("-o a.wav --rate 48000", "add --chirp"),
        ("-o a.wav --chirp 30k:90k:0.004", "plain numbers"),
        ("-o a.wav --chirp 30:90:0.004", "from 10 to 5000"),
        ("-o a.wav --chirp 30000:90000:4", "in seconds"),
        ("-o a.wav --chirp 30000:90000:0.004 --rate 96000", "half the rate"),
        ("-o a.wav --chirp 30000:90000:0.004 --rate 0", "rate cannot be 0"),
        ("-o a.wav --chirp 30000:90000:0.004 --range 5", "give --range 6 or more"),
    ],
)
def test_absurd_values_are_refused(tmp_path, arguments, cause):
    assert cause in run("simulate", *arguments.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.wav", "a.npz"])
def test_running_out_of_room_leaves_the_earlier_file_alone(tmp_path, name):
    resource = pytest.importorskip("resource")
    (tmp_path / name).write_text("earlier")
    run(
        *("simulate", "-o", tmp_path / name),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "earlier"}
