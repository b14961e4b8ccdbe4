import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from commands import configured, eventually, needs
from msgspec.structs import replace
from streams import add_correction, as_kept, of_kind, read_log, recording, train

from rt_sonar.errors import SonarError
from rt_sonar.events.messages import Decision, Echo, End
from rt_sonar.sources.reader import file_of
from rt_sonar.store import backlog, database, writer
from rt_sonar.store.corrections import reviewed_trains
from rt_sonar.store.history import TrainHistory
from rt_sonar.store.reader import LogReader
from rt_sonar.store.search import Search
from rt_sonar.store.writer import LogWriter

LIVE = configured(stdin=True)
NOBODY = 65534
HERE = Path(__file__).parent


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_EVERY_S", 0.05)
    monkeypatch.setattr(writer, "LAST_WAIT_S", 0.05)
    return tmp_path / "log.db"


@contextmanager
def locked(db):
    with closing(sqlite3.connect(db, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield other


@contextmanager
def full(_):
    """No file of this process can be written past its first byte."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def stored(results):
    return [decision.stored for decision in of_kind(Decision, results)]


def trains(numbers):
    return [message for number in numbers for message in train(number, float(number))]


@pytest.mark.parametrize("fault", [locked, full])
def test_a_stream_goes_on_and_the_log_catches_up(db, fault, caplog):
    with closing(LogWriter(db, "run", LIVE)) as log:
        assert stored(log.store(trains([0]))) == [True]
        with fault(db):
            flags = [flag for number in range(1, 900) for flag in stored(log.store(trains([number])))]
        assert flags == [False] * 899
        assert len(of_kind(Decision, read_log(db))) == 1
        eventually(lambda: log.store([]) or read_log(db)[:-1] == as_kept(trains(range(900))))
        assert stored(log.store(trains([900]))) == [True]
    assert ["resumed" in line for line in caplog.messages] == [False, True]


@pytest.mark.parametrize("fault", [locked, full])
def test_a_station_starts_during_a_fault(db, fault):
    with fault(db):
        log = LogWriter(db, "run", LIVE)
        flags = stored(log.store([*recording(), End()]))
    log.close()
    assert flags == [False, False]
    assert read_log(db) == as_kept([*recording(), End()])


def test_a_long_fault_sheds_echoes_before_decisions(db, monkeypatch, caplog):
    for table, limit in backlog.LIMITS.items():
        monkeypatch.setitem(backlog.LIMITS, table, limit // 1000)
    (wav := db.with_name("a.wav")).touch()
    log = LogWriter(db, "run", configured(publish="somewhere"), {str(wav): "f"})
    with locked(db):
        log.store(recording(wav, ["saline"] * 50))
    with pytest.raises(SonarError, match="95 windows, 90 confidences, 180 echoes"):
        log.close()
    assert (len(of_kind(Decision, read_log(db))), len(of_kind(Echo, read_log(db)))) == (50, 20)
    assert "oldest windows are dropped" in caplog.text
    with LogReader(db) as reader:
        assert not reader.finished(file_of(wav), "f")


def test_closing_says_what_was_never_stored(db):
    log = LogWriter(db, "run", LIVE)
    with locked(db):
        log.store(recording())
        with pytest.raises(SonarError, match=r"locked.*2 decisions"):
            log.close()


def test_a_batch_run_waits_for_a_lock(db):
    with closing(LogWriter(db, "run", configured())) as log, locked(db) as other:
        (release := threading.Timer(0.3, other.rollback)).start()
        assert stored(log.store(recording())) == [True, True]
        release.join()


def test_a_batch_run_fails_on_a_full_disk(db):
    with closing(LogWriter(db, "run", configured())) as log:
        log.store(trains([0]))
        with full(db), pytest.raises(SonarError, match="disk"):
            log.store(trains([1]))
        assert len(of_kind(Decision, read_log(db))) == 1


def test_a_stalled_reader_holds_nothing_up(db):
    with closing(LogWriter(db, "run", LIVE)) as log, LogReader(db) as reader:
        log.store(trains(range(600)))
        next(stalled := reader.messages())
        add_correction(db, 1, "rock")
        assert stored(log.store(trains([600]))) == [True]
        with closing(sqlite3.connect(db)) as other:
            assert other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
        assert next(stalled)


STATION = """
import itertools, pathlib, sys
from streams import Decision, of_kind, train
from commands import configured
from rt_sonar.store.search import Search
from rt_sonar.store.writer import LogWriter
log = LogWriter(pathlib.Path(sys.argv[1]), sys.argv[2], configured(stdin=True))
for number in itertools.count():
    for decision in of_kind(Decision, log.store(train(number, float(number)))):
        if decision.stored:
            print(number, flush=True)
"""


def test_what_was_called_stored_outlasts_kill_9(db):
    for run, count in enumerate((1, 37, 400)):
        command = [sys.executable, "-c", STATION, db, str(run)]
        with subprocess.Popen(command, cwd=HERE.parent, stdout=subprocess.PIPE) as station:
            heard = list(itertools.islice(station.stdout, count))
            station.send_signal(signal.SIGKILL)
            heard += station.stdout
        kept = [decision.train for decision in of_kind(Decision, read_log(db, run=str(run)))]
        assert len(heard) >= count
        assert kept[: len(heard)] == list(map(int, heard))
        assert kept == sorted(set(kept))
    with LogReader(db) as reader:
        assert reader.rows("PRAGMA integrity_check") == [("ok",)]


def made_from(db, script):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    "opening",
    [LogReader, lambda db: LogWriter(db, "run", LIVE), lambda db: LogWriter(db, "run", configured())],
)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("CREATE TABLE Click_Detector (x)", "not an rt-sonar log"),
        ("PRAGMA journal_mode = WAL; PRAGMA application_id = 7", "not an rt-sonar log"),
        (f"PRAGMA application_id = {database.APPLICATION_ID}; PRAGMA user_version = 99", "newer"),
        (b"RIFF" * 999, "not a database"),
    ],
)
def test_other_files_are_refused_untouched(db, opening, content, cause):
    db.write_bytes(content) if isinstance(content, bytes) else made_from(db, content)
    before = db.read_bytes()
    with pytest.raises(SonarError, match=cause):
        opening(db)
    assert db.read_bytes() == before
    assert list(db.parent.iterdir()) == [db]


def test_missing_places_are_named(db, caplog):
    with pytest.raises(SonarError, match="no such log"):
        LogReader(db)
    with pytest.raises(SonarError, match="folder exists"):
        LogWriter(db / "log.db", "run", LIVE)
    assert not db.exists()
    assert not caplog.text


@pytest.mark.parametrize("released", [False, True])
def test_a_log_is_read_where_nothing_can_be_written(released):
    with tempfile.TemporaryDirectory() as folder:
        if released:
            made_from(db := Path(folder, "log.db"), (HERE / "version-1.sql").read_text())
        else:
            with closing(LogWriter(db := Path(folder, "log.db"), "run", configured())) as log:
                log.store([*recording(), End(trains=2)])
        db.chmod(0o444)
        db.parent.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or NOBODY)  # root may write anywhere
        try:
            assert read_log(db)[1:-3] == as_kept(recording(), released)[1:-2]
        finally:
            os.seteuid(user)


STOPPED_AT_WILL = """
import pathlib, sys
from commands import configured
from streams import train
from rt_sonar.store.search import Search
from rt_sonar.store.writer import LogWriter
log = LogWriter(pathlib.Path(sys.argv[1]), sys.argv[2], configured(stdin=True))
log.store(train(0, 0.0))
print(flush=True)
sys.stdin.read()
log.close()
"""


def test_a_reader_that_cannot_write_in_the_folder_sees_later_runs():
    @contextmanager
    def as_nobody():
        os.seteuid(NOBODY)
        try:
            yield
        finally:
            os.seteuid(0)

    @contextmanager
    def station(run):
        command, pipes = [sys.executable, "-c", STOPPED_AT_WILL, db, run], subprocess.PIPE
        with subprocess.Popen(command, cwd=HERE.parent, stdin=pipes, stdout=pipes, umask=0o022) as process:
            process.stdout.readline()
            yield

    def decisions():
        with as_nobody():
            return reader.rows("SELECT count(*) FROM decisions")[0][0]

    needs(os.geteuid() == 0, "sudo, to run the station and its reader as two users")
    with tempfile.TemporaryDirectory() as folder:
        (db := Path(folder, "log.db")).parent.chmod(0o755)
        with station("first"):
            pass
        with as_nobody():
            reader = LogReader(db)
        with reader:
            assert decisions() == 1
            with station("over before the reader looks"):
                pass
            assert decisions() == 2
            with station("running"):
                assert decisions() == 3
            with station("restarted"):
                assert decisions() == 4


def test_no_commit_can_come_during_a_checkpoint(db, monkeypatch):
    """In SQLite before 3.51.3 that can lose commits, if two runs or a run and a reviewer share a log."""
    monkeypatch.setattr(database, "WAL_BYTES", 500_000)
    opened, could_write, automatic = database._opened, [], set()

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(db, timeout=0)) as other, suppress(sqlite3.OperationalError):
                could_write.append(False)
                could_write[-1] = bool(other.execute("BEGIN IMMEDIATE"))

    def traced(*arguments, **options):
        connection = opened(*arguments, **options)
        automatic.update(connection.execute("PRAGMA wal_autocheckpoint").fetchone())
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(database, "_opened", traced)
    with closing(LogWriter(db, "a", LIVE)) as first, closing(LogWriter(db, "b", LIVE)) as second:
        for number in range(30):
            assert [stored(log.store(trains([number]))) for log in (first, second)] == [[True]] * 2
            add_correction(db, 1, "rock")
            assert database.wal_of(db).stat().st_size < 2 * database.WAL_BYTES
    assert (set(could_write), automatic) == ({False}, {0})
    assert len(of_kind(Decision, read_log(db))) == 60


@pytest.fixture
def version_1(db):
    """Made by the first release, and never to be edited."""
    made_from(db, (HERE / "version-1.sql").read_text())
    return db


def test_a_version_1_log_opens_and_takes_more(version_1):
    with closing(LogWriter(version_1, "next", configured())) as log:
        log.store(recording("b.wav"))
    opened, *others = as_kept([*recording(), End(trains=2)], released=True)
    others += as_kept([*recording(), *recording("b.wav")])[len(recording()) :]
    others[15] = replace(others[15], reviewed_label="kerosene")
    assert read_log(version_1) == [replace(opened, channels=None), *others]
    with TrainHistory(version_1) as history:
        assert [e.train.reviewed_label for e in history.page(Search(review="done"), 9)] == ["kerosene"]
    assert [(t.label, t.windows.shape) for t in reviewed_trains(version_1)] == [("kerosene", (2, 256))]


def test_a_migration_happens_once_and_wholly_or_not_at_all(version_1, monkeypatch):
    steps, step = database.STEPS, "ALTER TABLE runs ADD COLUMN vessel TEXT;\n"
    monkeypatch.setattr(database, "STEPS", [*steps, step + "nonsense"])
    with pytest.raises(SonarError):
        LogReader(version_1)
    monkeypatch.setattr(database, "STEPS", [*steps, step])
    for _ in range(2):
        with LogReader(version_1) as reader:
            assert reader.rows("SELECT vessel, user_version FROM runs, pragma_user_version") == [
                (None, len(steps) + 1)
            ]


def test_a_reader_that_makes_the_wal_file_grow_is_named_once(db, monkeypatch, caplog):
    monkeypatch.setattr(writer, "LONG_WAL_BYTES", 1e6)
    with closing(LogWriter(db, "run", LIVE)) as log, closing(sqlite3.connect(db)) as other:
        other.execute("BEGIN")
        other.execute("SELECT * FROM runs").fetchall()
        assert all(stored(log.store(train(number, number))) == [True] for number in range(30))
    assert caplog.text.count("-wal grows past the budget") == 1
