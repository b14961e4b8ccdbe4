"""Starts the four nodes as processes, watches over them, and hands on what the last one reports."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq
from msgspec import msgpack
from msgspec.structs import replace

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Batch
from rt_sonar.net.endpoints import bound, new_socket, private_endpoints, remove_if_abandoned
from rt_sonar.pipeline import Pipeline
from rt_sonar.processes import STOP_SIGNALS, handling, keeping_interrupts
from rt_sonar.settings import NODES, Settings
from rt_sonar.station.node_config import Finished, NodeConfig, Ready, Report

TICK_MS = 50
MOST_STARTS = 10  # A node that needs more starts than this within a minute ends the run.
ENDING_S = 15.0
REPEAT_S = 1.0  # Signals this close count as one: `timeout` signals both the process and its group.


class Launcher:
    """Runs the four nodes, starting capture once the others are ready.

    A node that dies fails a replay, and is restarted in a live run. The first Ctrl-C or SIGTERM ends the run
    in order and sets `interrupted`. A later one ends it at once.
    """

    def __init__(self, settings: Settings, pipeline: Pipeline) -> None:
        self._settings, self._pipeline = settings, pipeline
        self._nodes: dict[str, subprocess.Popen[bytes]] = {}
        self._starts: dict[str, list[float]] = {name: [] for name in NODES}
        self._ready: set[str] = set()
        self._ending_since = float("inf")
        self._config_file, self._config_pickle = Path(), b""
        self.interrupted = False

    def batches(self) -> Generator[Batch]:
        """Runs the nodes, and yields what the last one reports.

        However this ends, no process or socket file outlives it.
        """
        decode = msgpack.Decoder(Report).decode
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rt-sonar-")))
            config = self._config(folder)
            self._config_file, self._config_pickle = folder / "config", pickle.dumps(config)
            reports = stack.enter_context(new_socket(zmq.PULL, backlog=4, max_bytes=-1))
            reports.rcvtimeo = TICK_MS
            stack.enter_context(bound(reports, str(config.launcher), self._settings.keys.within_station))
            for number in STOP_SIGNALS:
                stack.enter_context(handling(number, self._on_signal))
            stack.callback(self._kill_all)
            for name in NODES[1:]:
                self._start(name)
            while True:
                report = None
                with suppress(zmq.Again):
                    report = decode(reports.recv())
                match report:
                    case Ready(name):
                        self._ready.add(name)
                    case Finished(None):
                        return
                    case Finished(str(reason), status):
                        error = SonarError(reason)
                        error.status = status
                        raise error
                    case Batch():
                        yield report
                    case None if time.monotonic() > self._ending_since + ENDING_S:
                        raise SonarError("the nodes did not stop in time, and were killed")
                self._watch()

    def _config(self, folder: Path) -> NodeConfig:
        own, *links = private_endpoints(folder, ["launcher", *NODES[1:]])
        endpoints = {f"{name}_endpoint": link for name, link in zip(NODES[1:], links, strict=True)}
        settings = replace(self._settings, network=replace(self._settings.network, **endpoints))
        return NodeConfig(settings, self._pipeline, folder, own)

    def _start(self, name: str) -> None:
        if not self._config_file.exists():  # The system may have cleared it away as an old temporary file.
            self._config_file.write_bytes(self._config_pickle)
        arguments = (name, self._config_file, os.getpid(), len(self._starts[name]))
        command = [sys.executable, "-P", "-m", "rt_sonar.station.node", *map(str, arguments)]
        stdin = None if name == "capture" else subprocess.DEVNULL
        with keeping_interrupts():
            self._nodes[name] = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL)
        self._starts[name] = [*self._starts[name][1 - MOST_STARTS :], time.monotonic()]

    def _watch(self) -> None:
        """Starts capture or stops it when that is due, and deals with nodes that have died."""
        if "capture" not in self._nodes and self._ready.issuperset(NODES[1:]):
            self._start("capture")
        # On Windows, capture gets the Ctrl-C itself.
        if self.interrupted and "capture" in self._ready and sys.platform != "win32":
            self._ready.remove("capture")
            self._nodes["capture"].terminate()
        for name, node in self._nodes.items():
            if (status := node.poll()) == 0:  # `end` has passed, and a restarted node would not get it.
                self._ending_since = min(self._ending_since, time.monotonic())
            if not status:
                continue
            death = f"the {name} node died ({f'signal {-status}' if status < 0 else f'status {status}'})"
            starts = self._starts[name]
            if self.interrupted or not self._settings.live:
                raise SonarError(f"{death}, so the results are incomplete: run it again")
            if len(starts) == MOST_STARTS and time.monotonic() < starts[0] + 60:
                raise SonarError(f"{death} {MOST_STARTS} times within a minute: giving up")
            logging.getLogger(__name__).warning("%s: restarting it", death)
            self._ready.discard(name)
            self._start(name)

    def _on_signal(self, *_: object) -> None:
        if "capture" not in self._nodes or time.monotonic() > self._ending_since + REPEAT_S:
            raise KeyboardInterrupt
        self.interrupted, self._ending_since = True, min(self._ending_since, time.monotonic())

    def _kill_all(self) -> None:
        for node in self._nodes.values():
            node.kill()
        for node in self._nodes.values():
            node.wait()
        remove_if_abandoned(self._settings.network.publish)
