"""Runs one stage as a process, which takes items from the node before it and passes its results on."""

import logging
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from rt_sonar.delivery import Delivery
from rt_sonar.errors import SonarError, describe
from rt_sonar.events.internal import Batch, Item
from rt_sonar.events.messages import End
from rt_sonar.events.wire import encode, encode_item
from rt_sonar.net.connection import RETRY_S
from rt_sonar.net.endpoints import NoAddressError, require_own_address
from rt_sonar.pipeline import Stage
from rt_sonar.processes import Watchdog, end_with
from rt_sonar.settings import NODES
from rt_sonar.station.capture_node import run_capture
from rt_sonar.station.links import Inbox, Outbox
from rt_sonar.station.node_config import Finished, NodeConfig, Ready

GRACE_S = 3.0  # A node that is told to stop waits this long for `end` to come down the pipeline.
REJOIN_S = 0.3  # A restarted node gives subscribers this long to reconnect. They try every 0.1 to 0.2 s.


def run_node(
    name: str,
    config: NodeConfig,
    watchdog: Watchdog,
    show: Callable[[Batch], None] | None = None,
    restarted: bool = False,
) -> None:
    """Runs a node until `end` has passed through it. The decision node gives its batches to `show`."""
    settings = config.settings
    if name != "capture" and not config.launcher and not _await_addresses(name, config, watchdog):
        return None
    with ExitStack() as stack:

        def outbox() -> Outbox:
            return Outbox(stack, config.endpoint(NODES[NODES.index(name) + 1]), settings, watchdog)

        if name == "capture":
            return run_capture(config, outbox(), watchdog)
        speed = 1.0 if settings.live else settings.files.speed
        stage = config.pipeline.stage(name, status_every_s=None if speed == "max" else min(speed, 1.0))
        items = _incoming(Inbox(stack, config, name), watchdog)
        if name == "decision":
            delivery = Delivery(stack, settings, config.pipeline.ear)
            _await_subscribers(delivery, settings.network.wait_for, watchdog, restarted)
            for item in items:
                for batch in map(delivery.deliver, stage.push(item) if item else [Batch([])]):
                    if show and (batch.messages or batch.progress):
                        show(batch)
            return None
        if name == "segmenter" and settings.storage.record:
            from rt_sonar.station.recorder import Recorder

            stage = Recorder(stack, stage, config.pipeline, settings.storage)
        return _relay(items, stage, outbox())


def _await_addresses(name: str, config: NodeConfig, watchdog: Watchdog) -> bool:
    """Waits until this host has the addresses on which a node listens. Returns false if told to stop."""
    publish = config.settings.network.publish if name == "decision" else None
    problem = None
    while not watchdog.stop.is_set():
        try:
            for endpoint in filter(None, (config.endpoint(name), publish)):
                require_own_address(endpoint, config.settings.keys)
        except NoAddressError as error:
            if str(error) != problem:
                problem = str(error)
                logging.getLogger(__name__).warning("%s (still trying)", problem)
            watchdog.still_starting()
            watchdog.stop.wait(RETRY_S)
        else:
            return True
    return False


def _incoming(inbox: Inbox, watchdog: Watchdog) -> Iterator[Item | None]:
    """Yields the items up to and including `end`, and None for each quiet quarter of a second."""
    watchdog.ready()
    item = None
    while not isinstance(item, End):
        watchdog.beat()
        item = End() if watchdog.stopping_for(GRACE_S) else inbox.receive()
        yield item


def _relay(items: Iterator[Item | None], stage: Stage, outbox: Outbox) -> None:
    for item in items:
        outbox.tend()
        for outcome in stage.push(item) if item else ():
            (outbox.send_last if isinstance(outcome, End) else outbox.send)(encode_item(outcome))


def _await_subscribers(delivery: Delivery, subscribers: int, watchdog: Watchdog, restarted: bool) -> None:
    def go_on() -> bool:
        watchdog.still_starting()
        return not watchdog.stop.is_set()

    if restarted:
        time.sleep(REJOIN_S)
    else:
        delivery.wait_for(subscribers, go_on)


def _launched(name: str, config_file: str, launcher_pid: str, starts: str) -> None:
    """Runs a node for the launcher, which is the only process that reacts to Ctrl-C and prints errors."""
    logging.basicConfig(format="rt-sonar: %(message)s")
    try:
        # The file is in the launcher's private folder, so it can be trusted.
        config: NodeConfig = pickle.loads(Path(config_file).read_bytes())
    except FileNotFoundError:  # The launcher is gone already.
        return
    assert config.launcher

    end_with(int(launcher_pid), lambda: shutil.rmtree(config.folder, ignore_errors=True))
    watchdog = Watchdog(stoppable=name == "capture")  # The others run until its `end` reaches them.
    with ExitStack() as stack:
        launcher = Outbox(stack, config.launcher, config.settings, watchdog)
        watchdog.ready = lambda: launcher.send(encode(Ready(name)))
        try:
            run_node(name, config, watchdog, lambda batch: launcher.send(encode(batch)), int(starts) > 0)
        except (SonarError, OSError) as error:
            launcher.send_last(encode(Finished(describe(error), getattr(error, "status", 1))))
        else:
            if name == "decision":
                launcher.send_last(encode(Finished()))


if __name__ == "__main__":
    _launched(*sys.argv[1:])
