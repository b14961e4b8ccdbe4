"""One stage as a process: take an item from the node before, push it through, pass the outcome on."""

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
from rt_sonar.pipeline import Stage
from rt_sonar.processes import Watchdog, end_with
from rt_sonar.settings import NODES
from rt_sonar.station.capture_node import run_capture
from rt_sonar.station.links import Inbox, Outbox
from rt_sonar.station.node_config import Finished, NodeConfig, Ready

GRACE_S = 3.0  # a node told to stop waits this long for the end to come down the pipeline
REJOIN_S = 0.3  # subscribers try to reconnect every 0.1 to 0.2 s


def run_node(
    name: str,
    config: NodeConfig,
    watchdog: Watchdog,
    show: Callable[[Batch], None] | None = None,
    restarted: bool = False,
) -> None:
    """Runs until the end has passed through. The decision node gives its batches to `show`."""
    settings = config.settings
    with ExitStack() as stack:

        def outbox() -> Outbox:
            return Outbox(stack, config.endpoint(NODES[NODES.index(name) + 1]), settings, watchdog)

        if name == "capture":
            return run_capture(config, outbox(), watchdog)
        speed = 1.0 if settings.live else settings.files.speed
        stage = config.pipeline.stage(name, status_every_s=None if speed == "max" else speed)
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


def _incoming(inbox: Inbox, watchdog: Watchdog) -> Iterator[Item | None]:
    """Items up to the end, and None for each quiet moment."""
    watchdog.ready()
    item = None
    while not isinstance(item, End):
        watchdog.beat()
        item = End() if watchdog.stopping_for(GRACE_S) else inbox.receive()
        yield item


def _relay(items: Iterator[Item | None], stage: Stage, outbox: Outbox) -> None:
    for item in items:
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
        config: NodeConfig = pickle.loads(
            Path(config_file).read_bytes()
        )  # from the launcher's private folder
    except FileNotFoundError:  # the launcher is gone already
        return
    assert config.launcher

    end_with(int(launcher_pid), lambda: shutil.rmtree(config.folder, ignore_errors=True))
    watchdog = Watchdog(stoppable=name == "capture")  # the others run until its end reaches them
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
