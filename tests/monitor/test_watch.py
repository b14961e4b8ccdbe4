"""Alerts, alarms, their commands and the logbook, over HTTP."""

import csv
import io
import json
import os
import pty
import shlex
import signal
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
import soundfile
from commands import eventually, free_endpoint, run, started
from sounds import add_clicks, hiss, pcm
from streams import recording, train
from websockets.sync.client import connect

from rt_sonar.errors import UsageError
from rt_sonar.events.messages import ChannelStatus, End, Opened, Status, unix_s_of
from rt_sonar.monitor import command, logbook
from rt_sonar.net import publisher
from rt_sonar.store.logbook import all_entries

LIVE = Opened("adc", "sound", 500_000, 1, live=True, model="bottles", labels=("saline", "glycerol"))


def status(clipped=0, dead=False):
    return Status("adc", 2.0, None, [ChannelStatus(1, -3, -40, -60, clipped, dead)], 0, 0, 0, 0.01)


def decided(*numbers, **options):
    return [message for n in numbers for message in train(n, n, echoes=1, used=1, **options)]


def frame(address):
    with connect(f"ws://127.0.0.1:{urlsplit(address).port}/feed", proxy=None) as feed:
        feed.send('{"channel": 1}')
        return json.loads(feed.recv())


def standing(address):
    return [(e["kind"], e["subject"], e["count"]) for e in frame(address)["watch"]["standing"]]


def stands(address, *wanted):
    eventually(lambda: standing(address) == list(wanted))


def complains(address, words):
    eventually(lambda: words in " ".join(frame(address)["watch"]["problems"]))


@pytest.fixture
def acknowledge(ask):
    def acknowledge(address, kind, **changes):
        (entry,) = [entry for entry in frame(address)["watch"]["standing"] if entry["kind"] == kind]
        assert ask(address, "/logbook/acknowledgements", entry | changes).status == 200

    return acknowledge


@pytest.fixture
def recorder(tmp_path):
    """A command that keeps what it is told, and a function that gives that back."""
    (told := tmp_path / "told $HOME; x.json").touch()
    line = shlex.join(["sh", "-c", 'cat >> "$0"', str(told)])
    return line, lambda: [json.loads(line) for line in told.read_text().split("\n")[:-1]]


def test_only_decided_trains_of_a_wanted_label_alert(serve, new_station, recorder, acknowledge):
    station, (line, told) = new_station(), recorder
    label = "$(touch x); 'Saline'"
    address = serve(station.endpoint, alert=label.upper(), on_alert=line)
    others = [*train(0, 1, "glycerol"), *train(1, 2, label, outcome="undecided"), *train(2, 3, None)]
    station.publish(
        [m for m in (*others, *train(3, 4, label), *train(4, 5, label)) if not getattr(m, "clipped", 0)]
    )
    stands(address, ("alert", label, 2))
    eventually(lambda: len(told()) == 2)
    assert [(d["type"], d["label"], d["train"], d["station"]) for d in told()] == [
        ("decision", label, number, station.endpoint) for number in (3, 4)
    ]
    acknowledge(address, "alert", count=1)  # The second came while the operator was reaching for the button.
    assert standing(address) == [("alert", label, 1)]
    acknowledge(address, "alert")
    assert standing(address) == []


def test_an_encounter_alerts_once(serve, new_station, recorder, acknowledge, ask):
    station, (line, told) = new_station(), recorder
    address = serve(station.endpoint, alert="saline", alert_pause=600, on_alert=line)
    station.publish(decided(0))
    stands(address, ("alert", "saline", 1))
    acknowledge(address, "alert")
    station.publish(decided(1))
    eventually(
        lambda: [e["count"] for e in frame(address)["watch"]["logbook"] if e["kind"] == "alert"] == [2]
    )
    assert (standing(address), len(eventually(told))) == ([], 1)


@pytest.mark.parametrize("with_log", [True, False])
def test_what_stands_outlasts_the_monitor(with_log, serve, new_station, log_of, ask, acknowledge, recorder):
    station, (line, told) = new_station(), recorder
    settings = {"db": log_of(recording()) if with_log else None, "on_alarm": line}
    everything = [("state", "stopped", 1), ("alert", "saline", 1), ("clipping", "1", 1)]
    with ExitStack() as first:
        address = serve(station.endpoint, stack=first, **settings)
        station.publish([LIVE])
        eventually(
            lambda: ask(address, "/logbook/choices", {"label": "saline", "wanted": True}).status == 200
        )
        station.publish([status(clipped=5), *decided(0), End()])
        stands(address, *everything)
        ask(address, "/logbook/notes", {"text": "=Ferry passing, sjø 3"})
    station.close()
    with ExitStack() as second:
        address = serve(station.endpoint, stack=second, **settings)
        assert (standing(address), ask(address, "/healthz").status) == (everything, 503)
        assert frame(address)["watch"]["labels"][0]["last_utc"]
        for kind in ("state", "alert", "clipping"):
            acknowledge(address, kind)
    address = serve(station.endpoint, **settings)
    assert standing(address) == everything[:1]  # An alarm is silenced, and still stands.
    new_station(station.endpoint).publish([LIVE, *decided(0)])
    stands(address, everything[1])
    assert ask(address, "/healthz").status == 200
    eventually(lambda: [event["type"] for event in told()] == ["alarm", "all-clear"])
    rows = list(csv.DictReader(io.StringIO(ask(address, "/logbook.csv").content.decode("utf-8-sig"))))
    assert {row["kind"] for row in rows if row["acknowledged_utc"]} == {"state", "alert", "clipping"}
    assert [row["text"] for row in rows if row["kind"] == "note"] == ["'=Ferry passing, sjø 3"]


def test_the_log_gives_what_was_decided_while_the_monitor_was_down(
    serve, new_station, recorder, log_of, acknowledge, tmp_path
):
    db, (line, told) = str(tmp_path / "log.db"), recorder
    station, settings = new_station(db=db), {"db": db, "alert": "saline", "on_alert": line}
    station.publish([LIVE, *decided(0)], unheard=True)  # before the watch began
    with ExitStack() as first:
        address = serve(station.endpoint, stack=first, **settings)
        station.publish(decided(1))
        stands(address, ("alert", "saline", 1))
        acknowledge(address, "alert")
    station.publish(decided(2, origin=(down_s := time.time()) - 2), unheard=True)
    station.close()
    log_of(recording())  # Neither files that were classified nor another station's runs are this station's.
    new_station(db=db).publish(decided(9), unheard=True)
    (station := new_station(station.endpoint, db=db)).publish(decided(3, origin=down_s - 3), unheard=True)
    with ExitStack() as glance:
        address = serve(station.endpoint, stack=glance, db=db)
        eventually(lambda: frame(address)["stations"][0]["connected"])
    with ExitStack() as second:
        address = serve(station.endpoint, stack=second, **settings)
        stands(address, ("alert", "saline", 2))
        assert unix_s_of(frame(address)["watch"]["labels"][0]["last_utc"]) == pytest.approx(down_s, abs=1e-3)
        station.publish(decided(4))
        stands(address, ("alert", "saline", 3))
    address = serve(station.endpoint, **settings)
    station.publish(decided(5))
    stands(address, ("alert", "saline", 4))
    eventually(lambda: len(told()) == 5)
    assert [decision["train"] for decision in told()] == [1, 2, 3, 4, 5]
    assert [decision["late"] for decision in told()[:3]] == [False, True, True]
    assert all(decision.keys() == told()[0].keys() for decision in told())
    assert "bookmark" not in {entry["kind"] for entry in frame(address)["watch"]["logbook"]}


def test_without_a_log_the_station_gives_its_latest_decisions_and_the_rest_are_counted(
    serve, new_station, monkeypatch
):
    monkeypatch.setattr(publisher, "RECAP_DECISIONS", 3)
    station = new_station()
    with ExitStack() as first:
        address = serve(station.endpoint, stack=first, alert="saline")
        station.publish([LIVE])
        eventually(lambda: frame(address)["stations"][0]["state"] == "listening")
    station.publish(decided(*range(5)), unheard=True)
    address = serve(station.endpoint, alert="saline")
    eventually(lambda: station.publish([]) or standing(address))
    assert standing(address) == [("alert", "saline", 3), ("missed", None, 2)]


@pytest.mark.parametrize(
    ("script", "words"),
    [("exit 3", "ended with status 3"), ('sleep 99 & echo $! > "$0"; wait', "was killed")],
)
def test_a_command_that_fails_or_hangs_is_shown_and_holds_nothing_up(
    script, words, serve, new_station, monkeypatch, tmp_path
):
    monkeypatch.setattr(command, "TIMEOUT_S", 1.0)
    station, child = new_station(), tmp_path / "child"
    address = serve(station.endpoint, alert="saline", on_alert=shlex.join(["sh", "-c", script, str(child)]))
    station.publish(decided(0))
    stands(address, ("alert", "saline", 1))
    complains(address, words)
    if "sleep" in script:
        pid = int(child.read_text())
        eventually(
            lambda: all(p.pid != pid or p.info["status"] == "zombie" for p in psutil.process_iter(["status"]))
        )


def test_a_slow_command_misses_the_oldest_and_says_so(serve, new_station, recorder, monkeypatch):
    monkeypatch.setattr(command, "MOST_WAITING", 3)
    station, (line, told) = new_station(), recorder
    address = serve(station.endpoint, alert="saline", on_alert=line)
    station.publish(decided(*range(200)))
    eventually(lambda: told() and told()[-1]["train"] == 199)
    complains(address, f"has missed {200 - len(told())}")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("no-such-program", "names no program"),
        (" ", "names no"),
        ("cat >> x", "no shell"),
        ("cat 'x", "quot"),
    ],
)
def test_a_command_that_cannot_work_is_refused_at_the_start(line, words, serve):
    with pytest.raises(UsageError, match=words):
        serve(on_alarm=line)


def test_alerts_that_could_never_be_raised_are_named(serve, new_station, bottles):
    station = new_station()
    address = serve(station.endpoint, alert=["Saline", "porpoise"])
    station.publish([LIVE])
    complains(address, "--alert porpoise can never be raised: the labels are glycerol, saline")
    assert len(frame(address)["watch"]["problems"]) == 1
    assert "add --monitor" in run("replay", bottles[0], "--alert", "saline", status=2).stderr


def test_a_commands_text_is_not_kept_in_the_log(log_of):
    with closing(sqlite3.connect(log_of(recording(), on_alert="send --password secret"))) as log:
        assert "secret" not in log.execute("SELECT settings FROM runs").fetchone()[0]


def test_a_note_waits_for_a_locked_log(serve, ask, log_of, monkeypatch, tmp_path):
    monkeypatch.setattr(logbook, "LATER_S", 0.1)
    address = serve(db=log_of(recording()))
    with closing(sqlite3.connect(tmp_path / "log.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert ask(address, "/logbook/notes", {"text": "kept"}).status == 200
        complains(address, "not stored yet")
    eventually(lambda: not frame(address)["watch"]["problems"])
    assert [entry.text for entry in all_entries(tmp_path / "log.db")] == ["kept"]


def test_a_note_that_is_never_stored_is_printed(serve, ask, tmp_path, caplog):
    with ExitStack() as stack:
        ask(serve(stack=stack, db=str(tmp_path / "absent.db")), "/logbook/notes", {"text": "two whales"})
    assert "'two whales'" in caplog.text


def test_bad_requests_change_nothing(serve, ask):
    address = serve(alert="saline")
    for path, body, code in [
        ("notes", {"text": " "}, 400),
        ("notes", {"text": "x" * 2001}, 400),
        ("notes", {"text": "x" * 40_000}, 413),
        ("notes", {"text": "\ud800"}, 400),
        ("notes", b"[" * 20_000, 400),
        ("choices", {"label": "never heard of", "wanted": True}, 404),
        ("choices", {"label": "saline", "wanted": False}, 400),
        ("acknowledgements", {"id": 3}, 400),
        ("acknowledgements", {"id": "gone", "count": 1}, 200),
    ]:
        assert ask(address, f"/logbook/{path}", body).status == code
    assert frame(address)["watch"]["logbook"] == []


def test_a_replay_that_is_killed_has_stopped_early(serve, bottles):
    address = serve(endpoint := free_endpoint())
    with started("replay", bottles[0], "--speed", 0.05, "--publish", endpoint, "--wait-for", 1) as replay:
        eventually(lambda: frame(address)["stations"][0]["state"] == "listening")
        replay.terminate()
        stands(address, ("state", "stopped", 1))
    shown = frame(address)
    assert "stopped early" in shown["watch"]["standing"][0]["text"]
    assert shown["stations"][0]["failed"] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_short_replay_stays_on_a_terminal_and_shows_its_last_clipping(tmp_path, stack):
    samples = pcm(add_clicks(hiss(1.5), range(100_000, 300_000, 20_000), 30))
    samples[600_000:] = pcm(samples[600_000:] + np.linspace(0, 33_000, 150_000)[:, None])  # makes no pulse
    soundfile.write(wav := tmp_path / "20240601_120000.wav", samples, 500_000)
    terminal, inside = pty.openpty()
    stack.callback(os.close, inside)
    lines = stack.enter_context(os.fdopen(terminal, errors="replace"))
    replay = stack.enter_context(started("replay", wav, "--speed", 10, "--monitor", stderr=inside))
    address = lines.readline().split()[-1]
    next(line for line in lines if "until Ctrl-C" in line)
    (clipping,) = frame(address)["watch"]["standing"]
    assert (clipping["kind"], clipping["input_utc"][:19]) == ("clipping", "2024-06-01T12:00:01")
    assert frame(address)["detail"]["echo"]["waveform"]  # though no output asked for windows
    replay.send_signal(signal.SIGINT)
    assert replay.wait() == 0


def test_a_monitor_without_a_station_says_that_it_cannot_alert(monitor, log_of):
    db = log_of(recording())
    assert "give a log as --db" in run("monitor", db, status=2).stderr
    process, _ = monitor("--db", db, "--alert", "saline")
    assert "nothing can raise an alert" in process.stderr.readline()
