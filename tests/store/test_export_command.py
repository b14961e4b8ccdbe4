import json
from contextlib import closing

import pytest
from commands import configured, only, run_here
from streams import NOON, recording

from rt_sonar.events.messages import End
from rt_sonar.store.writer import LogWriter


@pytest.fixture
def db(tmp_path, monkeypatch):
    """One run has ended, and another is writing."""
    monkeypatch.chdir(tmp_path)
    with closing(LogWriter(tmp_path / "log.db", "first", configured())) as log:
        log.store([*recording(), End()])
    with closing(LogWriter(tmp_path / "log.db", "second", configured(stdin=True))) as log:
        log.store(recording("adc", ["kerosene", None], origin=NOON + 3600)[:-1])
        yield "log.db"


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ((), ["saline", "glycerol", "kerosene", None]),
        (("--run", "second", "--outcome", "Decided"), ["kerosene"]),
        (("--label", "Saline", "--label", "unknown"), ["saline", None]),
        (
            ("--since", "2024-06-01 14:00:02", "--until", "2024-06-01T15:00", "--timezone", "Europe/Oslo"),
            ["glycerol"],
        ),
    ],
)
def test_filters(db, options, labels):
    printed = map(json.loads, run_here("export", db, *options, "--format", "json").stdout.splitlines())
    assert [decision["label"] for decision in only("decision", printed)] == labels


def test_runs_are_listed(db):
    _, first, second = run_here("export", db, "--runs").stdout.splitlines()
    assert (first.split()[0], first.split()[3:]) == ("first", ["2", "1", "1", "a.wav"])
    assert "not ended" in second


def test_every_export_at_once(db, tmp_path):
    files = {"--echoes": "e.csv", "--minutes": "m.csv", "--windows": "w.npz", "--plot": "p.png"}
    table = run_here(
        "export", db, "--format", "raven", *(word for pair in files.items() for word in pair)
    ).stdout
    assert [float(line.split("\t")[3]) for line in table.splitlines()[1:]] == [1, 2, 11, 12]
    assert [len((tmp_path / name).read_text().splitlines()) for name in ("e.csv", "m.csv")] == [17, 3]
    assert all((tmp_path / name).stat().st_size > 5000 for name in ("w.npz", "p.png"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--run", "third", "-o", "kept.txt"), "no run"),
        (("-o", "log.db"), "overwritten"),
        (("-o", "log.db-wal"), "part of the log"),
        (("--since", "2025-01-01", "--until", "2024-01-01"), "earlier time first"),
        (("--minutes", "kept.txt", "--label", "saline"), "silence"),
    ],
)
def test_wrong_usage_harms_nothing(db, tmp_path, options, cause):
    (tmp_path / "kept.txt").write_text("kept")
    assert cause in run_here("export", db, *options, status=2).stderr
    assert (tmp_path / "kept.txt").read_text() == "kept"
