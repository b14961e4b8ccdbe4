"""What release 0.1.0 wrote still opens, and what it printed is still printed.

The files here are its real outputs for `sounds.write_deployment`, with its model, its station file and its
example subscribers. Later releases may add messages, fields and columns, so only those that it had are
compared. Never write these files again.
"""

import csv
import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import msgpack
import numpy as np
import pytest
import soundfile
from adc import virtual_adc
from commands import PATIENCE_S, free_endpoint, messages, only, run, started, with_node
from sounds import write_deployment

from rt_sonar.batch import classify
from rt_sonar.cli.running import for_files, for_live
from rt_sonar.events.wire import decode_message, encode
from rt_sonar.formats.config import read_config
from rt_sonar.store.corrections import reviewed_trains

HERE = Path(__file__).parent
ANALYSIS = ("--model", HERE / "bottles.npz", "--criterion", 0.9995, "--sensitivity", -170)
RELEASED = [json.loads(line) for line in (HERE / "run.jsonl").read_text().splitlines()]
NUMBER = re.compile(r"-?\d+\.\d+(?:e-\d+)?")


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployment")
    return folder, write_deployment(folder)


@pytest.fixture
def log(tmp_path):
    return shutil.copyfile(HERE / "log.db", tmp_path / "log.db")


def assert_alike(text, released):
    """Another processor may round a measure's last digit the other way."""
    assert NUMBER.sub("#", text) == NUMBER.sub("#", released)
    for number, expected in zip(NUMBER.findall(text), NUMBER.findall(released), strict=True):
        assert float(number) == pytest.approx(float(expected), rel=1e-3, abs=2e-6)


def as_far_as(old, new):
    """A value without the fields that were added to it later."""
    if isinstance(old, dict):
        return {field: as_far_as(value, new[field]) for field, value in old.items()}
    return list(map(as_far_as, old, new)) + new[len(old) :] if isinstance(old, list) else new


def renumbered(stream):
    """The messages train by train, each train under its place in its channel.

    Trains are now numbered, and reported, as they are recognised, so two that start together can swap.
    """
    keys = sorted({(each["source"], each["channel"], each["train"]) for each in stream if "train" in each})
    places = {key: place for place, key in enumerate(keys)}
    placed = [
        each | {"train": places[each["source"], each["channel"], each["train"]]} if "train" in each else each
        for each in stream
    ]
    return sorted(placed, key=lambda each: each.get("train", 0))


def assert_as_released(stream):
    for kind in {message["type"] for message in RELEASED}:
        now, then = (only(kind, renumbered(each)) for each in (stream, RELEASED))
        for new, old in zip(now, then, strict=True):
            assert_alike(json.dumps(as_far_as(old, new)), json.dumps(old))


def assert_table_as_released(text, name, delimiter=","):
    now, then = (
        list(csv.DictReader(each.splitlines(), delimiter=delimiter))
        for each in (text, (HERE / name).read_text())
    )
    columns = [column for column in then[0] if column not in ("train", "Selection")]
    now, then = (sorted([row[column] for column in columns] for row in rows) for rows in (now, then))
    assert_alike(json.dumps(now), json.dumps(then))


def unnumbered(text):
    """The lines of the text format, without the trains' numbers."""
    return {re.sub(r"(Z +\d+ +)\d+", r"\1", line) for line in text.splitlines()}


@pytest.mark.parametrize("job", [("classify",), ("classify", "--jobs", 2), ("replay", "--speed", "max")])
def test_the_messages(deployment, job):
    folder, names = deployment
    assert_as_released(messages(*job, *names, *ANALYSIS, cwd=folder))


def test_every_output_format(deployment, tmp_path):
    folder, names = deployment

    def printed(*arguments):
        return run("classify", *arguments, *ANALYSIS, cwd=folder).stdout

    files = {name: tmp_path / name for name in ("echoes.csv", "minutes.csv", "windows.npz")}
    text = printed(*names, *(part for path in files.values() for part in (f"--{path.stem}", path)))
    assert unnumbered(text) >= unnumbered((HERE / "run.txt").read_text())
    assert_table_as_released(printed(*names, "--format", "csv"), "run.csv")
    raven = printed(*names, "--format", "raven").replace(str(folder), "/data")
    assert_table_as_released(raven, "run.raven.txt", "\t")
    assert printed(names[0], "--format", "audacity") == (HERE / "run.audacity.txt").read_text()
    for name in ("echoes.csv", "minutes.csv"):
        assert_table_as_released(files[name].read_text(), name)
    with np.load(files["windows.npz"]) as now, np.load(HERE / "windows.npz") as then:
        assert now["sources"].tolist() == then["sources"].tolist()
        assert now["sample_rate_hz"] == then["sample_rate_hz"]
        rows, old_rows = (
            np.lexsort((each["time_s"], each["channel"], each["source"])) for each in (now, then)
        )
        for key in ("windows", "channel", "time_s", "source"):
            np.testing.assert_allclose(now[key][rows], then[key][old_rows], atol=1e-7)
        assert len(set(zip(now["train"][rows], then["train"][old_rows], strict=True))) == 8


def test_a_models_validation_is_still_printed():
    report = " ".join(run("models", HERE / "bottles.npz").stdout.split())
    assert "On held-out trains (5 folds" in report
    assert "(all) 5,400" in report


def test_the_log_opens_whole_with_its_corrections(log):
    assert_as_released(messages("export", log))
    assert_table_as_released(run("export", log, "--format", "csv").stdout, "run.csv")
    assert [(train.label, len(train.windows)) for train in reviewed_trains(log)] == [
        ("air", 1),
        ("saline", 6),
    ]


def test_the_manuals_query_runs_on_the_upgraded_log(log):
    run("export", log, "--runs")
    (query,) = re.findall(r"```sql\n(.*?)```", (HERE.parents[1] / "docs/log.md").read_text(), re.DOTALL)
    with closing(sqlite3.connect(log)) as connection:
        assert [row[1:3] for row in connection.execute(query)] == [(1, 3), (1, 2), (2, 3)]


@pytest.mark.parametrize(
    "frames", msgpack.unpackb((HERE / "wire.msgpack").read_bytes()), ids=lambda frames: frames[0].decode()
)
def test_each_message_on_the_wire_is_read_and_written_alike(frames):
    then, now = msgpack.unpackb(frames[1]), msgpack.unpackb(encode(decode_message(frames)))
    assert as_far_as(then, now) == then


def test_its_station_file_runs_and_its_subscribers_print_the_decisions(bottles, tmp_path):
    (path, scene), endpoint = bottles, free_endpoint()
    text = (HERE / "station.toml").read_text().replace("/var/lib/rt-sonar", str(tmp_path))
    (config := tmp_path / "station.toml").write_text(text.replace("tcp://127.0.0.1:5556", endpoint))
    subscribers = [[sys.executable, HERE / "subscriber.py"], with_node(HERE / "subscriber.mjs", tmp_path)]
    samples = soundfile.read(path, dtype="int16")[0]
    station = ("live", "--config", config, "--wait-for", 2, "--duration", len(samples) / 500_000)
    with ExitStack() as stack:
        live = stack.enter_context(started(*station, env=virtual_adc(tmp_path / "adc", samples, loop=True)))
        listening = [
            stack.enter_context(subprocess.Popen([*each, endpoint], stdout=subprocess.PIPE, text=True))
            for each in subscribers
        ]
        for each in listening:
            stack.callback(each.kill)
        printed = [each.communicate(timeout=PATIENCE_S)[0].splitlines() for each in listening]
        assert live.wait(PATIENCE_S) == 0
    assert printed == [[f"{n} decided {train.label}" for n, train in enumerate(scene.trains)]] * 2
    assert len(only("decision", messages("export", tmp_path / "log.db"))) == len(scene.trains)


def test_its_station_file_is_accepted_with_every_line_in_use(tmp_path):
    text = re.sub(r"(?m)^# (\w+ = )", r"\1", (HERE / "station.toml").read_text())
    (tmp_path / "all.toml").write_text(text)
    written = read_config(tmp_path / "all.toml")
    taken = for_live(written)[0].as_flat_dict()
    assert {name: taken[name] for name in written} == written


def test_resuming_does_not_reuse_an_older_analysis(deployment, tmp_path, monkeypatch):
    folder, names = deployment
    settings, pipeline = for_files({"inputs": folder / names[0], "db": tmp_path / "log.db"})
    for version in (1, 1, 2):
        monkeypatch.setattr(classify, "ANALYSIS_VERSION", version)
        list(classify.classify_files(settings, pipeline))
    with closing(sqlite3.connect(tmp_path / "log.db")) as connection:
        assert connection.execute("SELECT count(*) FROM sources").fetchone() == (2,)
