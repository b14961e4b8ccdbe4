"""Effort, counts and exports from a log."""

import csv
import signal
from contextlib import closing

import numpy as np
import pytest
import soundfile
import soxr
from commands import configured, run_here
from sounds import write_deployment
from streams import NOON, add_correction, of_kind, opened, read_log, recording, train

from rt_sonar.events.messages import Train
from rt_sonar.store.backlog import Backlog
from rt_sonar.store.writer import LogWriter


def table(text, delimiter=","):
    return list(csv.DictReader(text.splitlines(), delimiter=delimiter))


def test_zeros_and_upsampled_sound_are_no_effort_and_the_columns_are_the_models(tmp_path):
    noise = np.random.default_rng(0).integers(-20, 20, 300_000, np.int16)
    soundfile.write(tmp_path / "site_20240601_120000.wav", 0 * noise, 500_000)
    soundfile.write(tmp_path / "site_20240601_130000.wav", noise, 500_000)
    upsampled = soxr.resample(300 * noise[:9600], 48_000, 500_000)
    soundfile.write(tmp_path / "site_20240601_140000.wav", upsampled, 500_000)
    run_here("classify", ".", "--model", "porpoise", "--db", "log.db", "--minutes", "run.csv", cwd=tmp_path)
    run_here("export", "log.db", "--minutes", "log.csv", cwd=tmp_path)
    for name in ("run.csv", "log.csv"):
        (row,) = table((tmp_path / name).read_text())
        assert (row["hour_utc"][11:16], row["listened_minutes"], row["dpm_porpoise"]) == (
            "13:00",
            "0.01",
            "0",
        )


def test_a_label_chooses_decided_and_reviewed_trains_unless_asked(tmp_path):
    results = [
        opened(),
        *train(0, 1.0),
        *train(1, 2.0, outcome="undecided"),
        *train(2, 3.0),
        *train(3, 4.0, None),
    ]
    with closing(LogWriter(db := tmp_path / "log.db", "run", configured())) as log:
        log.store(results)
    add_correction(db, 3, "air")
    add_correction(db, 4, "saline")

    def chosen(*options):
        return [row["train"] for row in table(run_here("export", db, "--format", "csv", *options).stdout)]

    assert chosen("--label", "saline") == ["0", "3"]
    assert chosen("--label", "saline", "--outcome", "undecided") == ["1"]
    assert [t.train for t in of_kind(Train, read_log(db, labels=["air"], since=NOON + 3))] == [2]


def test_raven_has_the_same_paths_and_times_from_anywhere_and_from_any_time(tmp_path):
    names = write_deployment(tmp_path)
    whole = table(
        run_here("classify", *names, "--db", "log.db", "--format", "raven", cwd=tmp_path).stdout, "\t"
    )
    later = table(
        run_here("export", tmp_path / "log.db", "--format", "raven", "--since", "2024-06-01T12:01").stdout,
        "\t",
    )
    assert {row["Begin Path"] for row in later} == {str(tmp_path / names[1])}
    assert [row["Begin Time (s)"] for row in later] == [row["Begin Time (s)"] for row in whole[-len(later) :]]


def test_ctrl_c_just_after_a_commit_stores_everything_once(tmp_path, monkeypatch):
    log, forget = LogWriter(db := tmp_path / "log.db", "run", configured()), Backlog.forget

    def interrupted(*arguments):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        forget(*arguments)

    monkeypatch.setattr(Backlog, "forget", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with pytest.raises(KeyboardInterrupt), closing(log):
        log.store(recording())
    signal.signal(signal.SIGINT, before)
    assert len(of_kind(Train, read_log(db))) == 2
