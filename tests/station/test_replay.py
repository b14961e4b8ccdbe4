"""The four nodes as real processes."""

import os
import signal
import subprocess

import numpy as np
import psutil
import pytest
import soundfile
from commands import eventually, messages, only, run, started
from sounds import add_clicks, hiss, pcm, short_scene


@pytest.fixture
def private_tmp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    return folder, os.environ | {"TMPDIR": str(folder)}


def nodes_of(process):
    """Once a decision has come through, all four are running."""
    assert any("decision" in line for line in process.stdout)
    nodes = {child.cmdline()[4]: child for child in psutil.Process(process.pid).children()}
    assert sorted(nodes) == ["capture", "cochlea", "decision", "segmenter"]
    return nodes


def playing(path, *options, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return started("replay", path, "--repeat", 20, "--format", "json", *options, env=env, **pipes)


def test_classify_names_each_liquid(bottles):
    path, scene = bottles
    decisions = only("decision", messages("classify", path))
    assert [(d["outcome"], d["label"]) for d in decisions] == [
        ("decided", train.label) for train in scene.trains
    ]


@pytest.mark.parametrize("speed", ["max", 6])
def test_replay_prints_just_what_classify_does(bottles, tmp_path, speed):
    mono, rate_hz = soundfile.read(bottles[0], dtype="int16")
    soundfile.write(
        tmp_path / "PAM_20250810_120000_000.wav", np.c_[mono, np.roll(mono, 70_001), mono], rate_hz
    )
    short_scene(2).write_trains(tmp_path / "trains.npz")
    inputs = (bottles[0], tmp_path, tmp_path / "trains.npz")
    expected = messages("classify", *inputs)
    assert len(only("decision", expected)) == 3 + 9 + 3
    assert messages("replay", *inputs, "--speed", speed) == expected


def test_recorded_trains_keep_their_numbers_channels_and_times(tmp_path):
    windows = pcm(add_clicks(hiss(256 / 5e5), [48], 30).T.repeat(4, axis=0))
    columns = {"train": [90, 7, 90, 7], "channel": [2, 1, 2, 1], "time_s": [0.1, 0.2, 0.3, 0.4]}
    np.savez(tmp_path / "trains.npz", windows=windows, sample_rate_hz=500_000, **columns)
    stream = messages("replay", tmp_path / "trains.npz")
    trains = [
        (t["train"], t["channel"], t["start_s"], t["end_s"], t["echoes"]) for t in only("train", stream)
    ]
    assert trains == [(90, 2, 0.1, 0.3, 2), (7, 1, 0.2, 0.4, 2)]
    assert [
        d["train"] for d in only("decision", messages("classify", tmp_path / "trains.npz", "--channel", 2))
    ] == [90]


def test_a_slow_reader_holds_a_replay_back_and_loses_nothing(tmp_path):
    at = range(1000, 5_000_000, 1000)
    soundfile.write(tmp_path / "buzz.wav", pcm(add_clicks(hiss(10), at, 30)), 500_000)
    arguments = ("replay", tmp_path / "buzz.wav", "--repeat", 4, "--speed", "max", "--format", "json")
    with started(*arguments, stdout=subprocess.PIPE, text=True) as replay:
        first = replay.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            replay.wait(2)
        assert sum('"echo"' in line for line in [first, *replay.stdout]) == 4 * len(at)
        assert replay.wait() == 0


@pytest.mark.parametrize("name", ["capture", "segmenter", "cochlea", "decision"])
def test_a_dead_node_ends_a_replay(bottles, name):
    with playing(bottles[0]) as replay:
        nodes = nodes_of(replay)
        nodes[name].kill()
        _, errors = replay.communicate(timeout=60)
    assert (replay.returncode, errors.count("\n")) == (1, 1)
    assert f"the {name} node died" in errors
    assert not any(node.is_running() for node in nodes.values())


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM", "hang-up", "closed pipe", "kill"])
def test_nothing_is_left_behind(bottles, private_tmp, how):
    folder, env = private_tmp
    publishing = () if how == "kill" else ("--publish", f"ipc://{folder}/published")
    with playing(bottles[0], *publishing, env=env) as replay:
        nodes = nodes_of(replay).values()
        assert list(folder.iterdir())
        {
            "Ctrl-C": lambda: os.killpg(replay.pid, signal.SIGINT),
            "SIGTERM": replay.terminate,
            "hang-up": lambda: os.killpg(replay.pid, signal.SIGHUP),
            "closed pipe": replay.stdout.close,
            "kill": replay.kill,
        }[how]()
        assert replay.wait(60) != 0
        assert "Traceback" not in replay.stderr.read()
        eventually(lambda: not any(n.is_running() and n.status() != psutil.STATUS_ZOMBIE for n in nodes))
    assert list(folder.iterdir()) == []


def test_a_temporary_folder_too_deep_for_a_socket_does_no_harm(bottles, tmp_path):
    (deep := tmp_path / ("x" * 120)).mkdir()
    stream = messages("replay", bottles[0], "--speed", "max", env=os.environ | {"TMPDIR": str(deep)})
    assert len(only("decision", stream)) == 3


def test_the_demo_shows_bars_and_the_truth():
    shown = run("demo").stdout
    assert all(
        f"decision: {liquid}   truth: {liquid}" in shown for liquid in ("glycerol", "saline", "kerosene")
    )
    assert "█████████" in shown
    assert shown.count("echo 2") >= 5  # The ratios are seen to climb.


def test_recorded_trains_that_overlap_get_one_row_each(tmp_path):
    windows = pcm(add_clicks(hiss(256 / 5e5), [48], 30).T.repeat(4, axis=0))
    np.savez(
        tmp_path / "t.npz", windows=windows, sample_rate_hz=500_000, train=[1, 2, 1, 2], time_s=[3, 2, 1, 4]
    )
    rows = run("classify", tmp_path / "t.npz", "--format", "csv").stdout.splitlines()[1:]
    assert [row.split(",")[2:7] for row in rows] == [
        ["1", "", "1.0", "3.0", "2"],
        ["2", "", "2.0", "4.0", "2"],
    ]
