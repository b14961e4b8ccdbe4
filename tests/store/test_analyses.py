"""A recording that is classified again: its latest analysis counts, and its reviews follow the sound."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
from commands import configured
from msgspec.structs import replace
from streams import NOON, add_correction, interleaved, of_kind, opened, read_log, recording, train

from rt_sonar.batch.classify import classify_files
from rt_sonar.cli.running import for_files
from rt_sonar.errors import InputError
from rt_sonar.events.messages import Closed, Decision, Echo, End, Opened, Train
from rt_sonar.store.corrections import TrainId, review, reviewed_trains
from rt_sonar.store.history import TrainHistory
from rt_sonar.store.reader import LogReader
from rt_sonar.store.search import Search
from rt_sonar.store.writer import LogWriter


@pytest.fixture
def db(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def wav(bottles, tmp_path):
    return Path(shutil.copyfile(bottles[0], tmp_path / "site_20240601_120000.wav"))


def classify(db, *inputs, **settings):
    list(classify_files(*for_files({"inputs": list(map(str, inputs)), "db": str(db), **settings})))


def store(db, results, run, **settings):
    fingerprints = {opened.source: run for opened in of_kind(Opened, results)}
    with closing(LogWriter(db, run, configured(**settings), fingerprints)) as log:
        log.store(results)


def query(db, sql):
    with LogReader(db) as log:
        return log.rows(sql)


def current(db, columns="reviewed_label"):
    rows = query(db, f"SELECT {columns} FROM current_trains ORDER BY start_s")
    return [row if len(row) > 1 else row[0] for row in rows]


def label(db, *labels):
    """Reviews the current trains in order, but for those whose label here is empty."""
    for ids, text in zip(current(db, "source_id, channel, train"), labels, strict=False):
        if text != "":
            review(db, [TrainId(*ids)], text)


def test_analyses_of_different_channels_both_count(db, wav):
    sound, rate_hz = soundfile.read(wav, dtype="int16")
    soundfile.write(wav, np.c_[sound, sound], rate_hz)
    for settings, counting in (
        ({"channel": 1}, {(1, "bottles")}),
        ({"channel": 2, "model": "none"}, {(1, "bottles"), (2, None)}),
        ({"channel": 2}, {(1, "bottles"), (2, "bottles")}),
        ({"model": "none"}, {(1, None), (2, None)}),
    ):
        classify(db, wav, **settings)
        assert sorted(current(db, "channel, model")) == sorted([*counting] * 3)


def test_a_resumed_run_gives_the_echoes_that_the_budget_dropped(db, wav):
    def echoes():
        job = for_files({"inputs": [str(wav)], "db": str(db), "db_budget": 0.001, "format": "json"})
        return [echo.sample for batch in classify_files(*job) for echo in of_kind(Echo, batch.messages)]

    assert echoes() == echoes() != []


def test_the_latest_model_counts_and_an_earlier_run_can_be_asked_for(db, wav):
    classify(db, wav)
    label(db, "", "air")
    classify(db, wav, model="porpoise")
    assert current(db, "model, reviewed_label") == [("porpoise", text) for text in (None, "air", None)]
    with TrainHistory(db) as log:
        first, second = log.runs()
        assert (first.current, second.current) == (0, 1)
        listed = [(e.train.decision.model, e.train.reviewed_label) for e in log.page(Search(), 9)]
        assert listed == current(db, "model, reviewed_label")
        assert "saline" in set(log.labels(first.id)) - set(log.labels())
    assert [(t.decision.model, t.reviewed_label) for t in of_kind(Train, read_log(db))][1] == (
        "porpoise",
        "air",
    )
    assert [len(of_kind(kind, read_log(db))) for kind in (Train, End)] == [3, 1]
    assert [t.decision.model for t in of_kind(Train, read_log(db, run=first.id))] == ["bottles"] * 3
    assert [reviewed.label for reviewed in reviewed_trains(db)] == ["air"]
    classify(db, wav)  # back to the first model
    assert current(db, "model, reviewed_label") == [("bottles", text) for text in (None, "air", None)]


def test_trains_without_a_decision_are_reviewed_and_a_label_is_withdrawn(db, wav):
    classify(db, wav, model="none")
    label(db, "a", "b", "c")
    label(db, "", None)
    assert current(db, "outcome, reviewed_label") == [(None, "a"), (None, None), (None, "c")]
    classify(db, wav)
    assert current(db) == ["a", None, "c"]
    label(db, None, "", "d")
    classify(db, wav, criterion=0.99)
    assert current(db) == [None, None, "d"]
    assert query(db, "SELECT reviewed_label FROM all_trains WHERE reviewed_label IS NOT NULL") == [("d",)] * 3
    with pytest.raises(InputError, match="no train 7"):
        review(db, [TrainId(3, 1, 0), TrainId(3, 1, 7)], "e")
    assert current(db) == [None, None, "d"]


def test_a_file_that_has_grown_counts_once(db, wav):
    whole = wav.read_bytes()
    wav.write_bytes(whole[: len(whole) * 2 // 3])
    classify(db, wav)
    label(db, "air")
    wav.write_bytes(whole)
    classify(db, wav)
    assert current(db) == ["air", None, None]


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_renamed_link_gives_the_new_times(db, wav, link):
    link(wrong := wav.with_name("20200101_000000.wav"), wav)
    classify(db, wrong)
    label(db, "air")
    classify(db, wrong.rename(wav.with_name("20250202_000000.wav")))
    assert current(db, "substr(utc, 1, 10), reviewed_label") == [
        ("2025-02-02", text) for text in ("air", None, None)
    ]


def test_a_copy_is_the_same_recording_unless_it_has_another_time(db, wav):
    classify(db, wav)
    (folder := wav.with_name("backup")).mkdir()
    classify(db, shutil.copy(wav, folder))
    assert len(current(db)) == 3
    classify(db, shutil.copy(wav, folder / "site_20240601_130000.wav"))
    assert len(current(db)) == 6


def test_another_recorders_file_at_the_same_path_is_another_recording(db, wav):
    classify(db, wav)
    label(db, "air")
    facts, content = wav.stat(), np.fromfile(wav, np.int16)
    content[1000:] = np.roll(content[1000:], 2)
    content.tofile(wav)
    os.utime(wav, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    classify(db, wav)
    assert current(db).count(None) == len(current(db)) - 1 == 5


@pytest.mark.parametrize("end", [[], [Closed("", 100, 0.1, "stopped")]])
def test_an_analysis_that_stops_early_replaces_no_whole_one(db, wav, end):
    store(db, recording(wav), "whole")
    store(db, recording(wav, ["rock"])[:-1] + [replace(e, source=str(wav)) for e in end], "cut")
    assert current(db, "label") == ["saline", "glycerol"]
    with TrainHistory(db) as log:
        assert log.labels() == ["glycerol", "saline"]


def test_a_train_that_has_not_ended_is_found_and_reviewed(db):
    *started, ended = train(0, 1.0)
    with closing(LogWriter(db, "run", configured())) as log:
        log.store(started)
        assert current(db, "label, echoes") == [("saline", None)]
        assert not of_kind(Train, read_log(db))
        label(db, "air")
        log.store([ended])
    assert current(db, "label, echoes, reviewed_label") == [("saline", 4, "air")]


def analysis(wav, *trains, **fields):
    """Takes each train as its start, its number of echoes, and its channel if that is not 1."""
    made = (
        train(number, start_s, source=str(wav), echoes=echoes, channel=channel[0] if channel else 1)
        for number, (start_s, echoes, *channel) in enumerate(trains)
    )
    return [opened(wav, **fields), *interleaved(*made), Closed(str(wav), 5_000_000, 10.0)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([(1.0, 9), (1.01, 9)], [(1.0101, 9), (1.0001, 9), (1.02, 9)], ["a", "b", None]),  # overlapping
        ([(1.0, 10)], [(1.0, 5), (1.15, 5)], ["a", "a"]),  # split
        ([(1.3, 4)], [(1.0, 30)], ["a"]),  # heard for longer
        ([(1.0, 5), (1.15, 5)], [(1.0, 10)], [None]),  # two labels joined
        ([(1.0, 10)], [(1.27, 10)], [None]),  # one echo in common
        ([(1.0, 10)], [(1.0, 10, 2)], [None]),  # another channel
    ],
)
def test_a_review_follows_the_echoes_and_not_the_number_or_the_span(db, wav, before, after, expected):
    store(db, analysis(wav, *before), "first")
    label(db, "a", "b")
    store(db, analysis(wav), "deaf")
    store(db, analysis(wav, *after), "last")
    assert current(db) == expected


def test_a_review_follows_when_the_budget_has_dropped_the_echoes(db, wav):
    store(db, analysis(wav, (1.0, 9), (1.01, 9)), "first", db_budget=0.01)
    label(db, "a", "b")
    store(db, analysis(wav, (0.5, 3), (1.0, 9), (1.01, 9)), "second", db_budget=0.01)
    assert (current(db), query(db, "SELECT * FROM echoes")) == ([None, "a", "b"], [])


def test_recorded_trains_are_known_by_their_numbers(db, wav):
    for run in ("first", "second"):
        store(db, analysis(wav, (0.0, 4), (0.0, 4), (0.0, 4), train_gap_s=None), run)
        if run == "first":
            add_correction(db, 2, "air")
    assert query(db, "SELECT train FROM current_trains WHERE reviewed_label = 'air'") == [(1,)]


def test_version_1_keeps_its_corrections_on_a_file_that_it_classified_twice(db, wav):
    with closing(sqlite3.connect(db)) as old:
        old.executescript((Path(__file__).parent / "version-1.sql").read_text())
        facts = str(wav), wav.stat().st_size, wav.stat().st_mtime_ns
        old.execute("UPDATE sources SET path = ?, size = ?, mtime_ns = ?, finished = 1", facts)
        old.executescript("""
            CREATE TEMP TABLE s AS SELECT * FROM sources; UPDATE s SET id = 2;
            INSERT INTO sources SELECT * FROM s;
            CREATE TEMP TABLE t AS SELECT * FROM trains; UPDATE t SET source_id = 2, train = train + 5;
            INSERT INTO trains SELECT * FROM t;""")
    assert current(db, "train, reviewed_label") == [(5, None), (6, "kerosene")]
    assert [(t.label, len(t.windows)) for t in reviewed_trains(db)] == [("kerosene", 2)]
    store(db, analysis(wav, (2.0, 4), origin=NOON), "new")
    assert current(db, "train, reviewed_label") == [(0, "kerosene")]
    assert [len(of_kind(kind, read_log(db))) for kind in (Opened, Decision)] == [1, 1]
