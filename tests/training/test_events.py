"""The events in PAMGuard's database as labels."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from recorders import START_S, clicks_of, harp, pgdf
from sounds import add_clicks, hiss, pcm

from rt_sonar.errors import InputError
from rt_sonar.settings import Analysis
from rt_sonar.training.data.loading import LabelledFiles

AT = np.arange(20_000, 220_000, 10_000)
SOUND = pcm(add_clicks(hiss(0.5), AT, 30))


def survey(folder, events):
    """A store of two files with UIDs from 1 and 101, and its database of events: a type, a file and UIDs."""
    (store := folder / "binary").mkdir()
    for name, first_uid in (("a.pgdf", 1), ("b.pgdf", 101)):
        (store / name).write_bytes(pgdf(clicks_of(SOUND, AT, first_uid=first_uid), 1))
    with closing(sqlite3.connect(folder / "survey #1.sqlite3")) as database, database:
        database.execute("CREATE TABLE HF_OfflineEvents (Id INTEGER PRIMARY KEY, eventType CHAR(12))")
        database.execute("CREATE TABLE HF_OfflineClicks (UID, parentID, EventId, BinaryFile CHAR(80))")
        for number, (kind, file, uids) in enumerate(events, 1):
            database.execute("INSERT INTO HF_OfflineEvents VALUES (?, ?)", (number, kind and kind.ljust(12)))
            rows = [(uid, number, number, file.ljust(80)) for uid in uids]
            database.executemany("INSERT INTO HF_OfflineClicks VALUES (?, ?, ?, ?)", rows)
    return [str(store), str(folder / "survey #1.sqlite3")]


def test_just_the_marked_clicks_bear_their_events_type(tmp_path, caplog):
    events = [
        ("HP", "a.pgdf", range(1, 9)),
        ("Sonar", "a.pgdf", range(12, 21)),
        ("HP", "b.pgdf", range(101, 121, 2)),
        (None, "b.pgdf", [102]),
        ("HP", "Whistles.pgdf", [7]),
        ("HP", "Clicks.pgdf", [7]),
    ]
    data = LabelledFiles(survey(tmp_path, events)).load(Analysis())
    assert list(zip(data.labels, data.lengths, strict=True)) == [("HP", 8), ("Sonar", 9), ("HP", 10)]
    assert "event 4 of HF: has no type" in caplog.text
    assert "1 file not among the data, such as 'Clicks.pgdf'" in caplog.text


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([], "no event"),
        ([("HP", "c.pgdf", [1])], "name PAMGuard's binary folder too"),
    ],
)
def test_events_that_cannot_be_used(tmp_path, events, cause):
    with pytest.raises(InputError, match=cause):
        LabelledFiles(survey(tmp_path, events)).load(Analysis())


def test_a_click_in_two_events_teaches_only_the_one_that_holds_more_of_its_train(tmp_path, caplog):
    events = [("HP", "a.pgdf", [1, 2]), ("Sonar", "a.pgdf", [2])]
    assert LabelledFiles(survey(tmp_path, events)).load(Analysis()).labels.tolist() == ["HP"]
    assert "event 2 of HF: shares a train with another label's" in caplog.text


def test_without_a_database_a_stores_folder_is_its_label(tmp_path):
    data = LabelledFiles(survey(tmp_path, [])[:1]).load(Analysis())
    assert list(zip(data.labels, data.lengths, strict=True)) == [("binary", 20)] * 2


def test_the_times_in_a_paused_files_labels_are_places_in_the_file(tmp_path):
    (tmp_path / "a.x.wav").write_bytes(harp([(START_S, SOUND[:, 0]), (START_S + 60, SOUND[:, 0])]))
    (tmp_path / "a.x.txt").write_text("0.53\t0.65\tlate\n")
    data = LabelledFiles([str(tmp_path)]).load(Analysis())
    assert list(zip(data.labels, data.lengths, strict=True)) == [("late", 6)]
