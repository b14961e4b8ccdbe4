"""`--record`."""

import resource
from contextlib import ExitStack, closing
from datetime import datetime
from subprocess import PIPE

import numpy as np
import pytest
import soundfile
from commands import configured, messages, only, run
from sounds import as_blocks, pipeline
from streams import add_correction, train

from rt_sonar import End
from rt_sonar.errors import UsageError
from rt_sonar.model.model_file import load_model
from rt_sonar.station import recordings_folder
from rt_sonar.station.recorder import Recorder
from rt_sonar.station.recordings_folder import RecordingsFolder
from rt_sonar.store.writer import LogWriter

LIVE = ("live", "--model", "bottles", "--stdin", "--start", "2024-06-01T12:00")


def record(samples, folder, *options):
    samples.tofile(raw := folder.with_suffix(".raw"))
    with raw.open("rb") as stdin:
        return messages(*LIVE, "--record", folder, *options, stdin=stdin)


def assert_same(replayed, live):
    assert len(replayed) == len(live)
    for again, first in zip(replayed, live, strict=True):
        assert (again["label"], again["echoes"]) == (first["label"], first["echoes"])
        assert again["confidence"] == pytest.approx(first["confidence"], abs=0.01)
        apart = datetime.fromisoformat(again["utc"]) - datetime.fromisoformat(first["utc"])
        assert abs(apart.total_seconds()) < 1e-5


@pytest.mark.parametrize("options", [(), ("--train-limit", 0.3)], ids=["whole", "cut"])
def test_recordings_replay_to_the_same_decisions_at_the_same_times(options, scene, tmp_path):
    live = record(scene.samples, tmp_path / "sound", *options)
    replayed = messages("classify", tmp_path / "sound", *options)
    assert_same(only("decision", replayed), only("decision", live))
    trains = only("train", replayed)
    assert [train["echoes"] for train in trains] == [train["echoes"] for train in only("train", live)]
    assert len({train["source"] for train in trains}) == len(trains) >= 4


def test_a_recording_holds_its_own_channel_and_no_echo_of_the_next_train(scene, tmp_path):
    first = scene.decisions[0]["sample"]
    click = scene.samples[first - 1000 : first + 4000]
    pulse = np.r_[scene.samples[:250_000], click, click]  # each comes just after its forerunner's train ends
    samples = np.c_[np.resize(scene.samples[:300_000], 8 * len(pulse)), np.tile(pulse, 8)]
    live = record(samples, tmp_path / "sound", "--channels", 2)
    files = sorted((tmp_path / "sound").iterdir())
    assert [file.name[23:] for file in files] == [f"_ch2_train{number}.wav" for number in range(8)]
    assert_same(only("decision", messages("classify", *files)), only("decision", live))
    with soundfile.SoundFile(files[0]) as file:
        assert file.comment == "{outcome} {label}".format(**only("decision", live)[0])
    start = round(float(files[0].name[13:22]) * 500_000)
    saved = soundfile.read(files[0], dtype="int16")[0]
    np.testing.assert_array_equal(saved, samples[start : start + 105_000, 1])


def test_recordings_sorted_into_folders_train_a_model(scene, tmp_path):
    samples = np.tile(scene.samples, 5)
    samples += np.random.default_rng(0).integers(-9, 10, samples.shape, np.int16)  # copies would count once
    live = record(samples, tmp_path / "sound")
    for decision in only("decision", live):
        [file] = (tmp_path / "sound").glob(f"*_train{decision['train']}.wav")
        (tmp_path / "sorted" / decision["label"]).mkdir(parents=True, exist_ok=True)
        file.rename(tmp_path / "sorted" / decision["label"] / file.name)
    run("train", tmp_path / "sorted", "-o", tmp_path / "own.npz", "--recipe", "paper")
    assert {"glycerol", "saline", "kerosene"} <= set(load_model(str(tmp_path / "own.npz")).labels)


def test_the_budget_removes_the_oldest_recordings_and_nothing_else(scene, tmp_path):
    (folder := tmp_path / "sound").mkdir()
    old = "20200101T000000.000000Z_ch1_train7"
    others = [folder / name for name in ("notes.txt", "dive.wav", f"{old} porpoise!.wav", f"{old}.wav.bak")]
    for file in (*others, folder / f"{old}.wav"):
        file.write_bytes(bytes(1_000_000))
    record(scene.samples, folder, "--record-budget", 3)
    kept = sorted(set(folder.iterdir()) - set(others))
    assert [file.name[23:] for file in kept] == ["_ch1_train2.wav", "_ch1_train3.wav"]
    assert sum(file.stat().st_size for file in kept) <= 3e6
    assert all(file.stat().st_size == 1_000_000 for file in others)


def test_the_run_goes_on_when_recordings_cannot_be_written(scene, start, tmp_path):
    live = start(*LIVE, "--record", tmp_path / "sound", stdin=PIPE)
    live.send(scene.samples[:250_000])
    (tmp_path / "sound").rmdir()
    live.send(scene.samples[250_000:])
    assert scene.agrees(live.finish())
    assert live.stderr.count("recordings are being lost") == 1


def test_a_file_is_not_taken_for_the_folder(scene):
    with pytest.raises(UsageError, match="give --record a folder"):
        RecordingsFolder(scene.wav, 1e6, None)


def test_decided_and_reviewed_trains_are_removed_last(tmp_path):
    with closing(LogWriter(db := tmp_path / "log.db", "run", configured())) as log:
        log.store(train(0, 1.0, outcome="undecided"))
    add_correction(db, 1, "saline")
    (folder := tmp_path / "sound").mkdir()
    for number, comment in enumerate(["undecided saline", "decided saline", "unknown", "undecided saline"]):
        path = folder / f"20240601T12000{number}.900000Z_ch1_train{number}.wav"
        with soundfile.SoundFile(path, "w", 500_000, 1) as file:
            file.write(np.zeros(50_000))
            file.comment = comment
    recordings, left = RecordingsFolder(folder, 410_000, str(db)), []
    for _ in range(3):
        recordings.reserve(100_000)
        left.append("".join(path.stem[-1] for path in sorted(folder.iterdir())))
    assert left == ["013", "01", "0"]


def test_a_full_disk_is_named_and_leaves_no_empty_file(scene, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recordings_folder, "FULL_BYTES", float("inf"))
    limits, own = resource.getrlimit(resource.RLIMIT_FSIZE), pipeline()
    with ExitStack() as stack:
        recorder = Recorder(stack, own.stage("segmenter"), own, configured(record=tmp_path).storage)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        for item in [
            *as_blocks(scene.samples[:, None], range(0, len(scene.samples), 50_000), live=True),
            End(),
        ]:
            recorder.push(item)
    assert [line.split(": ")[-1] for line in caplog.messages] == ["the disk is full"]
    assert not list(tmp_path.iterdir())
