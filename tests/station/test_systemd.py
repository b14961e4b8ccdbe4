"""The units, and what the nodes tell systemd. tools/try_systemd.py runs them under a real one."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from adc import virtual_adc
from commands import PATIENCE_S, needs

from rt_sonar.cli.running import for_live
from rt_sonar.formats.config import read_config

SYSTEMD = Path(__file__).parents[2] / "systemd"
NODES = ("capture", "segmenter", "cochlea", "decision")


def test_systemd_finds_no_fault_in_the_units(tmp_path):
    needs(shutil.which("systemd-analyze"), "systemd")
    shutil.copytree(SYSTEMD, units := tmp_path / "units")
    for part in units.glob("*.d/*.conf"):
        part.write_text(part.read_text().replace("/opt/rt-sonar/bin/rt-sonar", sys.executable))  # must exist
    files = [units / "rt-sonar.target", *(units / f"rt-sonar-{name}.service" for name in (*NODES, "monitor"))]
    verify = ["systemd-analyze", "verify", "--recursive-errors=no", *files]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_example_station_is_accepted_also_with_every_line_in_use(tmp_path):
    settings, pipeline = for_live(read_config(SYSTEMD / "station.toml"))
    assert (settings.live_input.device, pipeline.model.name, settings.keys.key) == ("sonar", "bottles", None)
    (tmp_path / "all.toml").write_text(
        re.sub(r"(?m)^# (\w+ = )", r"\1", (SYSTEMD / "station.toml").read_text()).replace(
            "channels = 1", "channels = 2"
        )
    )
    settings, _ = for_live(read_config(tmp_path / "all.toml"))
    assert all(settings.as_flat_dict()[name] for name in ("key", "record", "cochlea_endpoint", "sensitivity"))


def test_a_node_that_waits_for_subscribers_asks_for_more_time_to_start(station, nodes, folder):
    config = station(device="sonar", publish=f"ipc://{folder}/published", wait_for=1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := f"{folder}/notify")
        manager.settimeout(PATIENCE_S)
        nodes(config, "decision", env=os.environ | {"NOTIFY_SOCKET": address})
        assert {manager.recv(100) for _ in range(3)} == {b"EXTEND_TIMEOUT_USEC=10000000"}


def test_nodes_say_ready_and_feed_the_watchdog_even_without_their_device(station, nodes, folder, tmp_path):
    env = virtual_adc(tmp_path / "adc", np.zeros(1000, np.int16))
    (tmp_path / "adc/gone").touch()
    config, running, managers = station(device="sonar"), {}, []
    with ExitStack() as stack:
        for name in NODES:
            abstract = name == "decision" and sys.platform == "linux"
            address = f"@{folder}/notify" if abstract else f"{folder}/notify-{name}"
            managers.append(manager := stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)))
            manager.bind(re.sub("^@", "\0", address))
            manager.settimeout(PATIENCE_S)
            running |= nodes(config, name, env=env | {"NOTIFY_SOCKET": address})
        for manager in managers:
            assert [manager.recv(100) for _ in range(4)] == [b"READY=1", *[b"WATCHDOG=1"] * 3]
    assert "still trying" in running["capture"].stderr
    running["capture"].stop()
    assert running["decision"].finish()[-1]["type"] == "end"
