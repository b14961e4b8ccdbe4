"""No output replaces a log, a model, a recording or a person's labels."""

import shutil
from pathlib import Path

import pytest
from commands import run_here

from rt_sonar.formats.overwriting import Content, content_of

MODEL = Path(__file__).parents[2] / "models/bottles-1993.npz"
RAVEN = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tSpecies\n1\t1\t0.5\t0.9\tporpoise\n"


@pytest.fixture(scope="module")
def folder(bottles, tmp_path_factory):
    folder = tmp_path_factory.mktemp("precious")
    shutil.copyfile(bottles[0], folder / "real.wav")
    shutil.copyfile(bottles[0], folder / "sound.dat")
    shutil.copyfile(MODEL, folder / "mine.model")
    (folder / "real.selections.txt").write_text(RAVEN)
    (folder / "lonely.selections.txt").write_text(RAVEN)
    (folder / "track.txt").write_text("0.500000\t0.900000\tsaline\n")
    run_here("classify", "real.wav", "--db", "station.db", cwd=folder)
    (folder / "link.csv").symlink_to("station.db")
    return folder


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("classify real.wav -o station.db", "a log"),
        ("classify real.wav --minutes link.csv", "a log"),
        ("classify real.wav -o station.db-wal", "part of the log station.db"),
        ("classify real.wav --db new.db --echoes new.db-wal", "two outputs"),
        ("classify real.wav --format raven -o real.selections.txt", "labels"),
        ("classify real.wav --format audacity -o track.txt", "labels"),
        ("classify real.wav -o sound.dat", "a recording"),
        ("export station.db --echoes mine.model", "a model"),
        ("train real.wav -o station.db", "a log"),
        ("simulate -o real.wav", "a recording"),
        ("simulate -o lonely.wav", "labels"),
    ],
)
def test_it_is_refused_and_nothing_changes(folder, arguments, named):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert named in run_here(*arguments.split(), cwd=folder, status=2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_command_replaces_its_own_work_until_a_person_has_changed_it(tmp_path):
    simulate = ("simulate", "-o", "x.wav", "--trains", 1)
    export = ("classify", "x.wav", "--format", "audacity", "-o", "track.txt", "--windows", "w.npz")
    for arguments in (simulate, simulate, export, export):
        run_here(*arguments, cwd=tmp_path)
    run_here("classify", "x.wav", "--format", "raven", "-o", "x.selections.txt", cwd=tmp_path, status=2)
    track = tmp_path / "track.txt"
    track.write_text(track.read_text().upper())
    assert "labels" in run_here(*export, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (("A title\n\n" + RAVEN.lower()).encode("utf-16"), Content.LABELS),
        ("0,5;0,9;saline\r\n".encode("utf-8-sig"), Content.LABELS),
        (b"1.5\t1.5\n", Content.LABELS),
        (b";".join([b"0,25"] * 60) + b";rock\n", Content.TABLE),
        (b'{"type":"echo","source":"a.wav"}\n', None),
        (b"source,channel,train\na.wav,1,0\n", None),
        (b"hour_utc,listened_minutes,any_train_minutes\n,0.1,1\n", None),
        (b"1" * 100_000 + b"x", None),
    ],
    ids=range(8),
)
def test_content_is_told_however_it_was_saved(tmp_path, content, kind):
    (path := tmp_path / "file").write_bytes(content)
    assert content_of(path) == kind
