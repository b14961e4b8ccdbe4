"""The four nodes, started one by one from a station file."""

import fcntl
import os
import signal
import sys
import termios
from subprocess import PIPE

import numpy as np
import pytest
from commands import eventually, free_port, only, run
from hosts import two_hosts

NODES = ("capture", "segmenter", "cochlea", "decision")
RESOLVER = """
import os, socket
real = socket.getaddrinfo
def look_up(host, port):
    return real("127.0.0.1" if os.path.exists({known!r}) else host, port, flags=socket.AI_NUMERICHOST)
socket.getaddrinfo = look_up
"""


@pytest.mark.parametrize("order", [NODES, NODES[::-1], ("cochlea", "capture", "decision", "segmenter")])
def test_nodes_start_in_any_order_and_decide_as_classify_does(order, scene, station, nodes, folder):
    config, running = station(inputs=scene.wav, speed="max"), {}
    for name in order:
        running |= nodes(config, name)
        lock = folder / ("clock.lock" if name == "capture" else f"{name}.lock")
        if name != order[-1]:
            running[name].until(lock.exists)
    streams = {name: node.finish() for name, node in running.items()}
    assert streams["decision"] == scene.stream
    assert not list(folder.iterdir())


def test_both_ends_of_a_link_wait_for_its_hosts_name(scene, station, nodes, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(RESOLVER.format(known=str(tmp_path / "known")))
    config = station(inputs=scene.wav, speed="max", cochlea_endpoint=f"tcp://shore.invalid:{free_port()}")
    running = nodes(config, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    for name in ("segmenter", "cochlea"):
        running[name].says("cannot look up shore.invalid")
    (tmp_path / "known").touch()
    streams = {name: node.finish() for name, node in running.items()}
    assert streams["decision"] == scene.stream


def test_a_node_waits_for_its_host_to_get_its_address(station, nodes, folder):
    with two_hosts() as (_, shore), shore:
        node = nodes(station(stdin=True, publish="tcp://192.0.2.3:5556", insecure=True), "decision")[
            "decision"
        ]
        node.says("does not have the address 192.0.2.3")
        shore.run("ip", "address", "add", "192.0.2.3/24", "dev", "cable")
        node.until((folder / "decision").exists)


def test_a_second_station_on_the_same_sockets_is_refused_and_harms_nothing(
    scene, station, nodes, folder, tmp_path
):
    config = station(stdin=True, db=tmp_path / "log.db")
    first = nodes(config, stdin=PIPE)
    first["capture"].send(scene.samples[:1_000_000])
    first["decision"].until(lambda: first["decision"].all("decision"))
    for second in nodes(config).values():
        assert second.finish(status=1) == []
        assert "in use by another station" in second.stderr
    first["capture"].send(scene.samples[1_000_000:])
    first["capture"].finish()
    assert scene.agrees(first["decision"].finish())


def test_a_second_decision_node_leaves_the_results_alone(scene, station, nodes, folder, tmp_path):
    config = station(inputs=scene.wav, output=tmp_path / "results")
    nodes(config, "decision")
    eventually((folder / "decision").exists)
    (tmp_path / "results").write_text("so far")
    run("node", "decision", "--config", config, status=1)
    assert (tmp_path / "results").read_text() == "so far"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"cochlear_endpoint": "tcp://127.0.0.1:5557"}, "did you mean 'cochlea_endpoint'?"),
        ({"model": None}, "live input needs --model"),
        ({"model": "botles"}, "no such model"),
        ({"rate": 48_000}, "too low for the model"),
        ({"stdin": None}, "either --device NAME"),
        ({"plot": "overview.png"}, "each restart of a node would replace"),
        ({"decision_endpoint": "5557"}, "is not an endpoint"),
        ({"decision_endpoint": "tcp://127.0.0.1:5557", "key": "absent"}, "no key can be read"),
    ],
)
def test_wrong_settings_give_one_line_and_the_status_that_stops_restarts(
    settings, complaint, station, tmp_path
):
    config = station(**{"stdin": True} | settings)
    [line] = run("node", "decision", "--config", config, status=2, cwd=tmp_path).stderr.splitlines()
    assert complaint in line


def test_stopping_all_at_once_finishes_the_open_train(scene, station, nodes):
    running = nodes(station(stdin=True), stdin=PIPE)
    running["capture"].send(scene.samples[:500_000])
    running["decision"].until(lambda: running["decision"].all("status"))
    assert not running["decision"].all("train")
    for node in running.values():
        node.process.terminate()
    for node in running.values():
        node.process.wait()
    train, _, end = running["decision"].finish()[-3:]
    assert (train["type"], end["frames"], end["decisions"]) == ("train", 500_000, 1)
    assert [node.process.returncode for node in running.values()] == [0] * 4


def test_a_node_that_is_stopped_alone_ends_the_run_itself(station, nodes, folder):
    running = nodes(station(stdin=True), "cochlea", "decision")
    eventually(lambda: (folder / "cochlea").exists() and (folder / "decision").exists())
    running["cochlea"].stop()
    assert [message["type"] for message in running["decision"].finish()] == ["end"]


@pytest.mark.parametrize("power_cut", [False, True])
def test_no_train_number_returns_when_capture_and_the_segmenter_die_together(
    power_cut, scene, station, nodes, folder, tmp_path
):
    """The pipe runs far ahead of real time, so the time that has passed says nothing of its position."""
    config = station(stdin=True, start="2024-06-01", state_folder=None)
    env = os.environ | {"RUNTIME_DIRECTORY": str(folder), "STATE_DIRECTORY": str(tmp_path)}
    decision = nodes(config, "cochlea", "decision", env=env)["decision"]
    for life in (1, 2):
        dying = nodes(config, "segmenter", "capture", stdin=PIPE, env=env)
        dying["capture"].send(np.tile(scene.samples, 2))
        decision.until(lambda life=life: len(decision.all("train")) == 8 * life)
        for node in dying.values():
            node.process.kill()
            node.process.wait()
        for path in (*folder.glob("clock*"), *folder.glob("segmenter*")) if power_cut else ():
            path.unlink()
    numbers = [decided["train"] for decided in decision.all("decision")]
    assert numbers == sorted(set(numbers))
    assert len(numbers) == 16
    assert "capture restarted" in [gap["reason"] for gap in decision.all("gap")]


def test_a_capture_killed_in_the_middle_of_a_frame_leaves_its_successor_in_step(scene, station, nodes):
    config, raw = station(stdin=True, start="2024-06-01"), scene.samples.tobytes()
    decision = nodes(config, *NODES[1:])["decision"]
    source, sink = os.pipe()
    with open(source, "rb") as stdin, open(sink, "wb") as writer:  # noqa: PTH123
        capture = nodes(config, "capture", stdin=stdin)["capture"]
        writer.write(raw[:3_000_001])
        writer.flush()
        decision.until(lambda: len(decision.all("status")) == 3)
        eventually(lambda: int.from_bytes(fcntl.ioctl(stdin, termios.FIONREAD, bytes(4)), sys.byteorder) <= 1)
        capture.process.send_signal(signal.SIGKILL)
        nodes(config, "capture", stdin=stdin)
        writer.write(raw[3_000_001:])
    stream = decision.finish()
    assert scene.agrees(stream)
    assert [gap["sample"] for gap in only("gap", stream)] == [1_500_000]
