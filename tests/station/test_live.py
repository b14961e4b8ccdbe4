"""`live`: the launcher, and what each fault becomes."""

import os
import signal
import sqlite3
import threading
import time
from contextlib import closing
from datetime import datetime
from subprocess import PIPE

import numpy as np
import psutil
import pytest
import soundfile
from adc import virtual_adc
from commands import eventually, free_endpoint, messages, only, run

RATE_HZ = 500_000
PIPED = ("live", "--model", "bottles", "--stdin")
IMPATIENT = """
import sys
if "live" in sys.orig_argv:
    from rt_sonar.station import launcher
    launcher.ENDING_S = 1.0
"""


def unix_s(message):
    return datetime.fromisoformat(message["utc"]).timestamp()


@pytest.fixture
def listening(scene, start, tmp_path):
    """On a device that gives one short train every second."""
    first = scene.decisions[0]["sample"]
    samples = np.r_[scene.samples[:250_000], scene.samples[first - 200_000 : first + 50_000]]
    env = virtual_adc(tmp_path / "adc", samples, loop=True)
    live = start("live", "--model", "bottles", "--device", "sonar", env=env)
    live.next("decision")
    return live


def test_each_killed_node_is_restarted_with_a_gap_and_no_train_number_twice(listening):
    for names in (["capture"], ["segmenter"], ["cochlea"], ["decision"], ["capture", "segmenter"]):
        before, victims = len(listening.all("gap")), [listening.node(name) for name in names]
        for victim in victims:
            victim.suspend()
        time.sleep(0.7)  # This is the fault's length, so that the node has something to lose.
        for victim in victims:
            victim.kill()
        reason = "capture restarted" if "capture" in names else "a node restarted"
        listening.until(lambda: reason in str(listening.all("gap")[before:]))  # noqa: B023
        listening.next("decision")
        assert f"the {names[0]} node died (signal 9): restarting it" in listening.stderr
    stream = listening.stop()
    numbers = [decision["train"] for decision in only("decision", stream)]
    assert numbers == sorted(set(numbers))
    assert stream[-1]["type"] == "end"


def test_a_device_drops_and_counts_for_a_stuck_stage_and_later_times_are_true(listening):
    first, segmenter = listening.all("decision")[0], listening.node("segmenter")
    segmenter.suspend()
    listening.says("dropping input")
    time.sleep(0.5)  # This is the fault's length.
    segmenter.resume()
    gap = listening.until(lambda: [gap for gap in listening.all("gap") if "later node" in gap["reason"]])[0]
    assert gap["lost_samples"] > 0.4 * RATE_HZ
    listening.next("train")
    later, status = listening.next("decision"), listening.next("status")
    assert later["sample"] > gap["sample"] + gap["lost_samples"]
    assert (later["sample"] - first["sample"]) % RATE_HZ == 0
    assert unix_s(later) - unix_s(first) == pytest.approx(later["time_s"] - first["time_s"], abs=0.2)
    assert status["lost_samples"] == sum(gap["lost_samples"] for gap in listening.all("gap"))
    assert "on the way" not in str(listening.all("gap"))


def test_a_pipe_waits_for_a_stuck_stage_and_loses_nothing(scene, start):
    live = start(*PIPED, stdin=PIPE)
    live.send(scene.samples[:RATE_HZ])
    live.until(lambda: live.all("status"))
    (segmenter := live.node("segmenter")).suspend()
    writer = threading.Thread(target=live.send, args=[scene.samples[RATE_HZ:]], daemon=True)
    writer.start()
    writer.join(1)
    assert writer.is_alive()
    segmenter.resume()
    writer.join()
    stream = live.finish()
    assert scene.agrees(stream)
    assert (stream[-1]["frames"], stream[-1]["gaps"]) == (len(scene.samples), 0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_being_stopped_finishes_the_open_train_and_sends_end(number, scene, start, folder):
    live = start(*PIPED, stdin=PIPE)
    live.send(scene.samples[:RATE_HZ])
    live.until(lambda: live.all("status"))
    assert not live.all("train")
    live.process.send_signal(number)
    live.process.wait()
    train, _, end = live.finish()[-3:]
    assert (train["type"], end["frames"], end["decisions"]) == ("train", RATE_HZ, 1)
    assert not list(folder.iterdir())


def test_sigterm_to_every_process_and_twice_as_from_timeout_ends_the_run_in_order(scene, start):
    live = start(*PIPED, stdin=PIPE)
    live.send(scene.samples[:RATE_HZ])
    live.until(lambda: live.all("status"))
    (segmenter := live.node("segmenter")).suspend()
    live.process.terminate()
    time.sleep(0.1)
    os.killpg(live.process.pid, signal.SIGTERM)
    time.sleep(3.5)  # longer than a separate node waits for the end
    segmenter.resume()
    assert [message["type"] for message in live.finish()[-3:]] == ["train", "closed", "end"]


def test_sigterm_while_capture_restarts_ends_the_run_in_order(listening):
    listening.node("capture").kill()
    listening.says("restarting it")
    assert listening.stop()[-1]["type"] == "end"


def test_a_node_is_restarted_after_the_system_has_cleared_old_temporary_files(listening, folder):
    next(folder.glob("*/config")).unlink()
    listening.node("cochlea").kill()
    listening.says("restarting it")
    listening.next("status")
    listening.next("decision")
    assert listening.stop()[-1]["type"] == "end"


def test_a_node_that_dies_holding_the_end_does_not_leave_the_run_waiting(scene, start, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(IMPATIENT)
    live = start(*PIPED, stdin=PIPE, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    live.send(scene.samples[:RATE_HZ])
    live.until(lambda: live.all("status"))
    (segmenter := live.node("segmenter")).suspend()
    live.process.stdin.close()
    time.sleep(2)  # for capture to send its end
    segmenter.kill()
    live.finish(status=1)
    assert "did not stop in time" in live.stderr


def test_active_sonar_gives_the_ranges_and_decisions_of_the_file(tmp_path):
    run("simulate", "-o", wav := tmp_path / "active.wav", "--trains", 1, "--range", 4, "--seed", 1)
    samples = soundfile.read(wav, dtype="int16")[0]
    device = ("--device", "sonar", "--duration", len(samples) / RATE_HZ)
    env, active = virtual_adc(tmp_path / "adc", samples), ("--model", "bottles", "--range", "2:8")
    live, filed = messages("live", *device, *active, env=env), messages("classify", wav, *active)
    for kind, field in (("echo", "range_m"), ("decision", "label")):
        heard, expected = ([(m["sample"], m[field]) for m in only(kind, stream)] for stream in (live, filed))
        assert heard == expected != []


def test_a_socket_in_a_folder_that_is_not_there_is_refused(folder):
    refusal = run(*PIPED, "--publish", f"ipc://{folder}/absent/socket", status=2).stderr
    assert "folder" in refusal


def test_killing_the_launcher_ends_its_nodes_and_removes_its_folder(scene, start, folder):
    live = start(*PIPED, stdin=PIPE)
    live.send(scene.samples[:RATE_HZ])
    children = psutil.Process(live.process.pid).children()
    assert (len(children), len(list(folder.iterdir()))) == (4, 1)
    live.process.kill()

    def ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(ended, children)))
    assert not list(folder.iterdir())


def test_a_late_subscriber_gets_the_stored_decisions_then_the_live_ones(scene, start, tmp_path):
    endpoint, db = free_endpoint(), tmp_path / "log.db"
    live = start(*PIPED, "--start", "2024-06-01T12:00", "--publish", endpoint, "--db", db, stdin=PIPE)
    live.send(scene.samples)
    live.until(lambda: len(live.all("decision")) == 4)
    subscriber = start("subscribe", endpoint, "--db", db, "--since", "2024-06-01T12:00:03")
    while len(subscriber.all("decision")) < 10:  # decisions keep coming while it joins
        assert subscriber.process.poll() is None, subscriber.stderr
        live.send(scene.samples)
    made, heard = only("decision", live.finish()), only("decision", subscriber.finish())
    assert [decision["train"] for decision in heard] == list(range(2, len(made)))


def test_a_locked_log_holds_no_decision_back(scene, start, tmp_path):
    live = start(*PIPED, "--db", db := tmp_path / "log.db", stdin=PIPE)
    live.send(scene.samples[: 3 * RATE_HZ])
    live.until(lambda: len(live.all("decision")) == 2)
    with closing(sqlite3.connect(db, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        live.send(scene.samples[3 * RATE_HZ :])
        live.until(lambda: len(live.all("decision")) == 4)
    stored = [decision["stored"] for decision in only("decision", live.finish())]
    assert stored == [True, True, False, False]
    assert scene.agrees(messages("export", db))
