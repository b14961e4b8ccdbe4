"""Whatever users get wrong, they get one line that names it, and lose nothing."""

import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from commands import messages, run, run_here


@pytest.fixture(scope="module")
def folder(bottles, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    shutil.copy(bottles[0], folder / "good.wav")
    shutil.copy(bottles[0], folder / "again.wav")
    (folder / "empty.wav").touch()
    (folder / "letter.wav").write_text("Dear colleague")
    (folder / "damaged.npz").write_bytes(b"PK\x03\x04")
    (folder / "rows.csv").write_text(",".join(["0.5"] * 60))
    (folder / "typo.toml").write_text("treshold = 9")
    np.savez(folder / "labelled.npz", label=["a"])
    (folder / "nothing").mkdir()
    soundfile.write(folder / "slow.wav", np.zeros(9600), 96_000)
    return folder


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("classify missing.wav", 1, "missing.wav"),
        ("subscribe ipc://socket --db log.db --minutes minutes.csv", 2, "rt-sonar export"),
        ("classify empty.wav", 1, "empty"),
        ("replay letter.wav", 1, "letter.wav"),
        ("classify nothing", 1, "no WAV"),
        ("classify damaged.npz", 1, "damaged.npz"),
        ("classify slow.wav", 1, "96000 Hz"),
        ("classify rows.csv", 1, "cylinder-rock"),
        ("classify good.wav --model cylinder-rock", 1, "envelope tables"),
        ("classify good.wav --model damaged.npz", 1, "damaged.npz"),
        ("classify good.wav --channel 2", 1, "no channel 2"),
        ("classify good.wav --band 50:150", 1, "in Hz"),
        ("classify good.wav --band 50e3:300e3", 1, "600000 Hz"),
        ("classify good.wav -o no/folder.txt", 2, "no/folder.txt"),
        ("classify", 2, "at least one"),
        ("classify good.wav --range 8:2", 2, "inverted"),
        ("classify good.wav --click-channel 1", 2, "--range"),
        ("classify good.wav --criterion 96", 2, "criterion"),
        ("classify good.wav --threshold nan", 2, "threshold"),
        ("classify good.wav --timezone Mars/Olympus", 2, "Mars/Olympus"),
        ("classify good.wav --config typo.toml", 2, "'threshold'"),
        ("classify good.wav --wait-for 1", 2, "--publish"),
        ("classify good.wav --publish 5556", 2, "tcp://127.0.0.1:5556"),
        ("classify good.wav --publish tcp://0.0.0.0:5556", 2, "keys"),
        ("classify good.wav -o good.wav", 2, "overwritten"),
        ("classify slow.wav -o good.wav", 2, "recording"),
        ("classify good.wav --windows labelled.npz", 2, "labelled.npz"),
        ("classify good.wav --echoes /dev/full", 1, "/dev/full"),
        ("classify good.wav slow.wav --start 2024-06-01", 2, "one file's time"),
        ("classify . --db ./good.wav", 2, "overwritten"),
        ("classify good.wav again.wav --format audacity", 2, "one recording"),
        ("replay good.wav --speed 0", 2, "speed"),
        ("live --stdin", 2, "porpoise"),
        ("live --model bottles", 2, "--device"),
        ("live --stdin --model bottles --rate 96000", 1, "96000 Hz"),
    ],
)
def test_one_line_names_the_cause(folder, bottles, arguments, status, named):
    command = run if arguments.startswith(("replay", "live")) else run_here
    errors = command(*arguments.split(), status=status, cwd=folder).stderr
    assert errors.count("\n") == 1, errors
    assert named in errors
    assert (folder / "good.wav").read_bytes() == bottles[0].read_bytes()


@pytest.mark.parametrize(
    "mistake",
    [
        *("missing.wav", "good.wav --model missing", "empty.wav", "good.wav --publish x"),
        *("good.wav --plot p.jpg", "good.wav --windows w.npy", "good.wav --echoes nothing"),
    ],
)
def test_a_run_that_never_starts_leaves_earlier_results_alone(folder, tmp_path, mistake):
    (results := tmp_path / "results.csv").write_text("a month of work")
    arguments = ["classify", *mistake.split(), "--format", "csv", "-o", results]
    run_here(*arguments, cwd=folder, status=1 if "missing" in mistake or "empty" in mistake else 2)
    assert results.read_text() == "a month of work"


def test_a_name_pattern_that_finds_nothing_is_told(bottles):
    assert "no time is found" in run_here("classify", bottles[0], "--name-pattern", "%d%m%y_%H").stderr


def test_the_command_line_wins_over_the_file(bottles, tmp_path):
    (config := tmp_path / "settings.toml").write_text(
        'model = "none"\nTrain-Gap = 2\nstart = 2025-08-10 12:00:00'
    )
    opened = messages("classify", bottles[0], "--config", config)[0]
    assert (opened["train_gap_s"], opened["utc"]) == (2, "2025-08-10T12:00:00.000000Z")
    assert messages("classify", bottles[0], "--config", config, "--train-gap", ".5")[0]["train_gap_s"] == 0.5


@pytest.mark.parametrize("job", [("classify",), ("replay", "--speed", "max")])
def test_odd_file_names_stay_text(bottles, tmp_path, job):
    os.link(bottles[0], os.fsencode(tmp_path) + b"/caf\xe9 \x1b[31m.wav")
    shown = run(*job, tmp_path, "--db", tmp_path / "log.db").stdout
    assert ("\x1b" in shown, "caf" in shown, "in 3 trains" in shown) == (False, True, True)


def test_help_imports_nothing_heavy():
    script = "import sys, rt_sonar.cli as cli; cli.group(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "classify" in loaded
    assert not {"numpy", "scipy", "zmq"} & set(loaded)


def test_a_table_named_dash_goes_to_standard_output_alone(bottles, tmp_path):
    shown = run_here("classify", bottles[0], "--echoes", "-", cwd=tmp_path).stdout.splitlines()
    assert (shown[0][:15], len({line.count(",") for line in shown})) == ("source,channel,", 1)
    assert "share" in run_here("classify", bottles[0], "--echoes", "-", "--format", "json", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_too_little_memory_is_one_line(bottles):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (60 << 20, 60 << 20))

    (line,) = run("classify", bottles[0], status=1, preexec_fn=cap).stderr.splitlines()
    assert "memory" in line.lower()


def test_a_link_to_itself_is_named_and_skipped(bottles, tmp_path):
    (folder := tmp_path / "d").mkdir()
    os.link(bottles[0], folder / "a.wav")
    (folder / "x.wav").symlink_to("x.wav")
    errors = run_here("classify", folder, folder / "a.wav", "-o", tmp_path / "o.txt", status=1).stderr
    assert "x.wav: too many levels of symbolic links" in errors
    assert "in 3 trains" in (tmp_path / "o.txt").read_text()
