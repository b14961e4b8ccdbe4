"""A live run goes on when its outputs' disk is full."""

import csv
import io
from subprocess import PIPE

import pytest
from commands import PATIENCE_S, eventually, started
from disks import filled, small_disk

from rt_sonar.errors import SonarError
from rt_sonar.outputs import patient_file
from rt_sonar.outputs.patient_file import PatientFile

PIPED = ("live", "--model", "bottles", "--stdin")


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        yield disk


def test_the_run_goes_on_and_its_files_catch_up(scene, start, disk):
    echoes, output = disk / "echoes.csv", disk / "out.jsonl"
    with filled(disk):
        live = start(*PIPED, "--echoes", echoes, "-o", output, stdin=PIPE)
        live.send(scene.samples)
        for path in (echoes, output):
            live.says(f"{path}: the disk is full")
    live.send(scene.samples)
    live.finish()
    assert live.stderr.count("writing has resumed") == 2
    assert output.read_text().count('{"type":"train"') == 8
    assert len(list(csv.DictReader(echoes.open()))) == 2 * scene.stream[-1]["echoes"]


def test_a_disk_that_stays_full_costs_only_the_files_on_it(scene, start, disk):
    with filled(disk):
        live = start(*PIPED, "--echoes", disk / "echoes.csv", "--windows", disk / "w.npz", stdin=PIPE)
        live.send(scene.samples)
        assert scene.agrees(live.finish(status=1))
    assert "w.npz: the disk is full, so the run goes on without it" in live.stderr
    assert f"so {scene.stream[-1]['echoes'] + 1} of its lines are missing" in live.stderr


def test_redirected_standard_output_waits_too(scene, disk, tmp_path):
    output, errors = disk / "out.txt", tmp_path / "errors"
    with (
        output.open("w") as stdout,
        errors.open("w") as stderr,
        started(*PIPED, stdin=PIPE, stdout=stdout, stderr=stderr) as live,
    ):
        with filled(disk):
            live.stdin.write(scene.samples.tobytes())
            eventually(lambda: "standard output: the disk is full" in errors.read_text())
        live.stdin.close()
        assert live.wait(PATIENCE_S) == 0
    assert "in 4 trains" in output.read_text()


def test_no_line_is_left_torn_and_what_is_dropped_is_counted(disk, monkeypatch):
    monkeypatch.setattr(patient_file, "BACKLOG_BYTES", 9500)
    path, lines = disk / "lines", [f"{number:999}\n" for number in range(21)]
    file = PatientFile(io.FileIO(path, "w"), "lines")

    def write(lines):
        for line in lines:
            file.write(line)
            file.flush()
        return path.read_text()

    write(lines[:1])
    with filled(disk):
        kept = write(lines[1:20]).splitlines(keepends=True)
    assert kept == lines[: len(kept)] != lines[:20]
    file.flush()
    assert write(lines[20:]) == "".join([*lines[: len(kept) + 10], lines[20]])
    with pytest.raises(SonarError, match=f"{10 - len(kept)} of its lines are missing"):
        file.close()
