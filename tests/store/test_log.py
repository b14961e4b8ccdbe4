import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from commands import configured
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from streams import (
    NOON,
    add_correction,
    as_kept,
    as_stored,
    interleaved,
    of_kind,
    opened,
    read_log,
    recording,
    train,
)

from rt_sonar.errors import InputError, SonarError, UsageError
from rt_sonar.events.messages import (
    ChannelStatus,
    Closed,
    Confidence,
    Decision,
    Echo,
    End,
    Gap,
    Status,
    Train,
    iso_utc,
)
from rt_sonar.formats.opening import name_of
from rt_sonar.sources.reader import file_of
from rt_sonar.store import reader
from rt_sonar.store.corrections import TrainId, review, reviewed_trains
from rt_sonar.store.history import TrainHistory
from rt_sonar.store.kept_windows import MOST_WINDOWS, KeptWindows
from rt_sonar.store.reader import LogReader
from rt_sonar.store.search import Search
from rt_sonar.store.writer import LogWriter


@pytest.fixture
def db(tmp_path):
    return tmp_path / "log #1?.db"


def store(db, results, run="run", fingerprint=None, **settings):
    fingerprints = {getattr(message, "source", ""): fingerprint for message in results if fingerprint}
    with closing(LogWriter(db, run, configured(**settings), fingerprints)) as log:
        return log.store(results)


def flat(batches):
    return [result for batch in batches for result in batch]


def query(db, sql):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(sql).fetchall()


@given(
    lengths=st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6)), max_size=8),
    batch=st.integers(1, 30),
    publish=st.sampled_from([None, "somewhere"]),
)
def test_results_come_back_as_they_went_in(tmp_path_factory, lengths, batch, publish):
    db = tmp_path_factory.mktemp("log") / "log.db"
    trains = [
        train(n, n // 2 + n / 100, channel=1 + n % 3 // 2, echoes=echoes, used=min(used, echoes))
        for n, (echoes, used) in enumerate(lengths)
    ]
    results = [
        *interleaved(*trains),
        Gap("a.wav", 5, None, None, "overrun"),
        Closed("a.wav", 9, 1.5, "cut"),
    ]
    results += [*recording("b.wav"), *recording("b.wav"), *recording("quiet.wav", ()), End(frames=7)]
    with closing(LogWriter(db, "run", configured(publish=publish))) as log:
        returned = flat(log.store(results[n : n + batch]) for n in range(0, len(results), batch))
    assert returned == list(map(as_stored, results))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "PAGE", 7)
        assert read_log(db) == as_kept(results)


def test_a_table_has_no_echoes_channels_or_times(db):
    place = ("rows.csv", None, 0, None, None, None)
    results = [
        Confidence(*place, 1, {"rock": 0.99, "cylinder": 0.01}),
        decision := Decision(*place, 1, "decided", "rock", 0.99, "cylinder-rock"),
        Train("rows.csv", None, 0, None, None, None, 1, decision=decision),
        Closed("rows.csv", 1),
    ]
    store(db, results)
    assert read_log(db) == read_log(db, labels=["rock"]) == read_log(db, since=NOON) == as_kept(results)
    assert query(db, "SELECT label, ratio FROM ratios") == [("rock", 0.99), ("cylinder", 0.01)]


def test_a_live_run_keeps_a_status_a_minute(db):
    levels = [ChannelStatus(1, -20.0, -40.0, None, 0, False)]
    statuses = [Status("adc", float(s), iso_utc(NOON + s), levels, 0, 0, 0) for s in range(1, 150)]
    store(db, statuses, stdin=True)
    assert read_log(db) == [*statuses[::60], Closed("adc")]


def test_filters_choose_whole_trains(db):
    trains = [
        train(0, 1.0),
        train(1, 2.0, "glycerol"),
        train(0, 2.01, None, channel=2),
        train(2, 3.0, "glycerol", outcome="undecided"),
        train(3, 4.0, used=0),
    ]
    gap, closed = Gap("a.wav", 0, iso_utc(NOON + 5), 10, "overrun"), Closed("a.wav", 1, 10.0)
    store(db, [opened(), *interleaved(*trains), gap, closed, End()], "first")
    store(db, recording("later.wav", origin=NOON + 100), "second")

    def chosen(*numbers):
        return as_kept([opened(), *interleaved(*(trains[n] for n in numbers))])

    assert read_log(db, run="first", labels=["glycerol"]) == [*chosen(1), closed]
    assert read_log(db, run="first", labels=["glycerol"], outcomes=["undecided"]) == [*chosen(3), closed]
    assert read_log(db, run="first", outcomes=["unknown"]) == [*chosen(2), closed]
    assert read_log(db, since=NOON + 2.02, until=NOON + 2.035) == [*chosen(1), closed]
    assert read_log(db, since=NOON + 3.5, until=NOON + 50) == [*chosen(4), gap, closed]
    assert read_log(db, since=NOON + 8, until=NOON + 9) == [opened(), closed]
    assert read_log(db, details=False) == [r for r in read_log(db) if not isinstance(r, Echo | Confidence)]
    with pytest.raises(UsageError, match="no run 'third'"):
        read_log(db, run="third")
    with LogReader(db) as log:
        assert [(r.id, r.decisions, bool(r.ended_utc)) for r in log.runs()] == [
            ("first", 4, True),
            ("second", 2, False),
        ]
        late = [(d.run, d.train, d.stored) for d in log.decisions_since(NOON + 3).values()]
        assert late == [("first", 2, True), ("second", 0, True), ("second", 1, True)]
        assert not log.decisions_since(NOON + 1000)


def test_two_stations_share_a_log(db):
    streams = {name: recording(name) for name in ("north", "south")}
    logs = [LogWriter(db, name, configured()) for name in streams]
    for pair in zip(*streams.values(), strict=True):
        for log, result in zip(logs, pair, strict=True):
            log.store([result])
    for log in logs:
        log.close()
    assert read_log(db) == as_kept(streams["north"] + streams["south"])


@pytest.fixture
def wav(tmp_path):
    (tmp_path / "a.wav").write_bytes(b"sound")
    return tmp_path / "a.wav"


def test_a_finished_file_is_known_by_any_path_until_it_changes(db, wav):
    store(db, recording(wav), fingerprint="f")
    wav.with_name("here").symlink_to(wav.parent)
    (renamed := wav.with_name("20240601_120000.wav")).symlink_to(wav)
    link = wav.with_name("here") / wav.name
    with LogReader(db) as log:
        assert log.finished(file_of(link), "f")
        assert flat(log.messages_of(log.finished(file_of(link), "f"), name_of(link))) == as_kept(
            recording(link)
        )
        assert not log.finished(file_of(renamed), "f")  # Its name gives it another start time.
        assert not log.finished(file_of(wav), "another model")
        assert not log.finished(file_of(wav.with_name("missing.wav")), "f")
        os.utime(wav, (1, 1))
        assert not log.finished(file_of(wav), "f")


@pytest.mark.parametrize("failed", [False, True])
def test_redoing_a_file_doubles_nothing_and_keeps_corrections(db, wav, failed):
    results = recording(wav)
    store(db, results[:13] + [Closed(str(wav), error="unreadable")] * failed, "killed", "f")
    add_correction(db, 1, "kerosene")
    with LogReader(db) as log:
        assert not log.finished(file_of(wav), "f")
    store(db, recording("new.wav") + results, "resumed", "f")
    results[8] = replace(results[8], reviewed_label="kerosene")
    assert read_log(db) == as_kept(recording("new.wav") + results)
    with TrainHistory(db) as log:
        assert log.finished(file_of(wav), "f")
        (corrected,) = log.page(Search(review="done"), 9)
    assert (corrected.train.key, corrected.train.reviewed_label) == ((str(wav), 1, 0), "kerosene")
    assert [len(reviewed.windows) for reviewed in reviewed_trains(db)] == [4]


def test_a_file_that_changed_during_the_run_is_not_finished(db, wav):
    with closing(LogWriter(db, "run", configured(), {name_of(wav): "f"})) as log:
        results = recording(wav)
        os.utime(wav, (1, 1))
        log.store(results)
    with LogReader(db) as log:
        assert not log.finished(file_of(wav), "f")


def test_two_runs_cannot_both_store_one_file(db, wav):
    results = recording(wav)
    first = LogWriter(db, "first", configured(), {name_of(wav): "f"})
    first.store(results[:8])
    store(db, results, "second", "f")
    for attempt in (lambda: first.store(results[8:]), first.close):
        with pytest.raises(SonarError, match="another run"):
            attempt()
    assert read_log(db) == as_kept(results)


def test_a_file_whose_name_is_not_unicode_is_resumed(db, wav):
    wav = wav.rename(wav.with_name("caf\udce9.wav"))
    store(db, recording(wav), fingerprint="f", inputs=(str(wav),))
    with LogReader(db) as log:
        assert flat(log.messages_of(log.finished(file_of(wav), "f"), name_of(wav))) == as_kept(recording(wav))


@pytest.mark.parametrize("used", [0, 2, 876])
def test_each_train_keeps_windows_from_its_whole_length_with_or_without_a_model(db, used):
    store(db, interleaved(train(0, 1.0, echoes=876, used=used), train(1, 1.01, echoes=32, used=used)))
    echoes = of_kind(Echo, read_log(db))
    long, short = ([bool(echo.window) for echo in echoes if echo.train == n] for n in (0, 1))
    assert all(short)
    assert np.flatnonzero(long).tolist() == [*range(8), *range(71, 876, 64)]


@given(st.integers(0, 3000))
def test_kept_windows_are_few_and_leave_no_long_hole(echoes):
    windows = KeptWindows()
    kept = [n for n in range(echoes) if windows.add(n)] + windows.later
    assert min(echoes, 20) <= len(kept) <= MOST_WINDOWS
    assert np.diff([-1, *kept, echoes]).max() <= max(1, echoes / 12)


def test_only_operators_labels_are_taught(db):
    store(db, recording(labels=["saline"] * 3))
    for decision_id, label in ((1, "glycerol"), (3, "saline"), (1, " kerosene ")):
        add_correction(db, decision_id, label)
    first, third = reviewed_trains(db)
    assert (first.label, third.label, third.rate_hz, third.source) == ("kerosene", "saline", 500_000, "a.wav")
    np.testing.assert_array_equal(third.windows, np.repeat([[2], [2.125], [2.25], [2.375]], 256, axis=1))
    assert query(db, "SELECT count(*) FROM corrections") == [(3,)]
    assert {decision.label for decision in of_kind(Decision, read_log(db))} == {"saline"}
    with pytest.raises(InputError, match="no train 3"):
        review(db, [TrainId(1, 1, 3)], "saline")
    for label in (" ", "two\nlines", "x" * 101):
        with pytest.raises(UsageError):
            add_correction(db, 1, label)


@pytest.mark.parametrize("live", [False, True])
def test_the_budget_drops_old_windows_then_echoes_and_never_decisions(db, live, caplog):
    def fill(log, numbers):
        for n in numbers[::10]:
            log.store([m for k in range(n, n + 10) for m in train(k, float(k), echoes=12, used=6)])

    def trains_in(table):
        return [number for (number,) in query(db, f"SELECT DISTINCT train FROM {table} ORDER BY 1")]

    with closing(LogWriter(db, "run", configured(db_budget=3, stdin=live))) as log:
        fill(log, range(10))
        add_correction(db, 2, "kerosene")
        fill(log, range(10, 600))
        reviewed, oldest, *_, newest = trains_in("windows")
        assert (reviewed, newest) == (1, 599)
        assert oldest > 300
        assert len(trains_in("echoes")) == 600
        fill(log, range(600, 2000))
    assert trains_in("echoes")[0] > 500
    assert trains_in("windows")[0] == 1
    assert trains_in("windows")[-10:] == list(range(1990, 2000))
    assert db.stat().st_size < 3.3e6  # the budget and one commit
    assert len(of_kind(Decision, read_log(db))) == 2000
    assert "dropped old echoes" in caplog.text

    store(db, [], "next", db_budget=0.01)
    assert (trains_in("windows"), trains_in("echoes"), len(trains_in("decisions"))) == ([], [], 2000)
    assert not list(reviewed_trains(db))
    assert "raise --db-budget" in caplog.text
    assert "1 reviewed trains are left out" in caplog.text


def test_strays_are_stored_but_go_first_and_are_in_no_filtered_train(db):
    def strays(start_s):
        return [replace(echo, train=None) for echo in of_kind(Echo, train(0, start_s, echoes=200, used=0))]

    results = [message for n in range(100) for message in (*strays(10.0 * n), *train(n, 10.0 * n + 7))]
    store(db, results[:208], "small")
    assert read_log(db)[:-1] == as_kept(results[:208])
    assert len(of_kind(Echo, read_log(db, labels=["saline"]))) == 4
    store(db, results, "large", db_budget=1.5)
    counts = dict(query(db, "SELECT train IS NULL, count(*) FROM echoes GROUP BY 1"))
    assert (counts[0], query(db, "SELECT count(*) FROM windows")) == (404, [(404,)])
    assert 900 < counts[1] < 10_000
    assert query(db, "PRAGMA integrity_check") == [("ok",)]
