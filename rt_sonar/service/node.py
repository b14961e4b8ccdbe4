"""One stage as a process: take an item from the node before, push it through, pass the outcome on."""

import logging
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from rt_sonar.errors import SonarError, describe
from rt_sonar.flow import Item, Result
from rt_sonar.io.wire import encode, encode_item
from rt_sonar.messages import End
from rt_sonar.pipeline import Stage, stages
from rt_sonar.service.capture_node import run_capture
from rt_sonar.service.job import NODES, Finished, Job, Ready
from rt_sonar.service.links import Inbox, Outbox
from rt_sonar.service.outlet import Outlet
from rt_sonar.service.vitals import Vitals, end_with

GRACE_S = 3.0  # a node told to stop waits this long for the end to come down the pipeline
REJOIN_S = 0.3  # subscribers try to reconnect every 0.1 to 0.2 s


def run_node(
    name: str,
    job: Job,
    vitals: Vitals,
    show: Callable[[list[Result]], None] | None = None,
    restarted: bool = False,
) -> None:
    """Runs until the end has passed through. The decision node gives its results to `show`."""
    settings = job.settings
    with ExitStack() as stack:
        if name == "capture":
            return run_capture(job, Outbox(stack, job.endpoint("segmenter"), settings, vitals), vitals)
        status_every_s = 1.0 if settings.live else None if settings.speed == "max" else settings.speed
        stage = stages(settings, job.model, settings.needs_windows, status_every_s)[name]
        items = _incoming(Inbox(stack, job, name), vitals)
        if name == "decision":
            outlet = Outlet(stack, settings, job.model)
            _await_subscribers(outlet, settings.wait_for, vitals, restarted)
            for item in items:
                if (results := outlet.deliver(stage.push(item) if item else [])) and show:
                    show(results)
            return None
        if name == "segmenter" and settings.record:
            from rt_sonar.service.recorder import Recorder

            stage = Recorder(stack, stage, settings)
        return _relay(
            items, stage, Outbox(stack, job.endpoint(NODES[NODES.index(name) + 1]), settings, vitals)
        )


def _incoming(inbox: Inbox, vitals: Vitals) -> Iterator[Item | None]:
    """Items up to the end, and None for each quiet moment."""
    vitals.ready()
    item = None
    while not isinstance(item, End):
        vitals.beat()
        item = End() if vitals.stopping_for(GRACE_S) else inbox.receive()
        yield item


def _relay(items: Iterator[Item | None], stage: Stage, outbox: Outbox) -> None:
    for item in items:
        for outcome in stage.push(item) if item else ():
            (outbox.send_last if isinstance(outcome, End) else outbox.send)(encode_item(outcome))


def _await_subscribers(outlet: Outlet, subscribers: int, vitals: Vitals, restarted: bool) -> None:
    def go_on() -> bool:
        vitals.still_starting()
        return not vitals.stop.is_set()

    if restarted:
        time.sleep(REJOIN_S)
    else:
        outlet.wait_for(subscribers, go_on)


def _launched(name: str, job_file: str, launcher_pid: str, starts: str) -> None:
    """A node that the launcher started. It alone reacts to Ctrl-C, and alone prints errors."""
    logging.basicConfig(format="rt-sonar: %(message)s")
    try:
        job: Job = pickle.loads(Path(job_file).read_bytes())  # from the launcher's private folder
    except FileNotFoundError:  # the launcher is gone already
        return
    assert job.launcher

    end_with(int(launcher_pid), lambda: shutil.rmtree(job.folder, ignore_errors=True))
    vitals = Vitals(stoppable=name == "capture")  # the others run until its end reaches them
    with ExitStack() as stack:
        launcher = Outbox(stack, job.launcher, replace(job.settings, key=None), vitals)
        vitals.ready = lambda: launcher.send(encode(Ready(name)))
        try:
            run_node(name, job, vitals, lambda results: launcher.send(encode(results)), int(starts) > 0)
        except (SonarError, OSError) as error:
            launcher.send_last(encode(Finished(describe(error), getattr(error, "status", 1))))
        else:
            if name == "decision":
                launcher.send_last(encode(Finished()))


if __name__ == "__main__":
    _launched(*sys.argv[1:])
