"""The capture node: plays files at a pace, or passes on what a device or a pipe gives."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec import DecodeError, json
from msgspec.structs import replace

from rt_sonar.events.internal import Block, Closed, Item
from rt_sonar.events.messages import End, Gap, iso_utc
from rt_sonar.events.wire import encode_item
from rt_sonar.formats.opening import name_of
from rt_sonar.net.endpoints import exclusive
from rt_sonar.processes import Watchdog
from rt_sonar.sources.registry import read_input
from rt_sonar.stages.capture import closed_after
from rt_sonar.station.links import Outbox
from rt_sonar.station.node_config import NodeConfig

PACE_S = 0.01  # between the items of a paced replay
SAVE_EVERY_S = 1.0
NOTE_BYTES = 64  # every note of the clock covers the one before, in one write
TOO_SLOW = "a later node did not keep up"


def run_capture(job: NodeConfig, outbox: Outbox, watchdog: Watchdog) -> None:
    send = _DropWhenFull(outbox).send if job.settings.device else lambda item: outbox.send(encode_item(item))
    with exclusive(job.clock):
        watchdog.ready()
        for item in _live(job, watchdog) if job.settings.live else _replayed(job, watchdog):
            send(item)
            watchdog.beat()
        if outbox.send_last(encode_item(End())):  # otherwise the later nodes are still in this run
            job.clock.unlink(missing_ok=True)


def _replayed(job: NodeConfig, watchdog: Watchdog) -> Iterator[Item]:
    speed = None if job.settings.speed == "max" else job.settings.speed
    for path in map(Path, job.settings.inputs):
        began, so_far = time.monotonic(), Closed(name_of(path))
        for due_s, item in read_input(path, job.settings, job.model, speed and PACE_S * speed):
            while speed and (wait_s := began + due_s / speed - time.monotonic()) > 0:
                watchdog.beat()
                if watchdog.stop.wait(min(wait_s, 0.25)):
                    break
            if watchdog.stop.is_set():
                yield replace(so_far, error=f"{so_far.source}: the replay was stopped before its end")
                return
            yield item
            so_far = item if isinstance(item, Closed) else closed_after(item)


def _live(job: NodeConfig, watchdog: Watchdog) -> Iterator[Item]:
    """Notes the sample clock in a file, so that a successor can carry it on.

    Train numbers follow that clock, so it must never go back. A device's can be reckoned from an old note,
    but a pipe runs at any speed: each of its blocks is noted before it is sent.
    """
    from rt_sonar.sources.live.capture import capture

    settings, resume, saved_at = job.settings, None, 0.0
    with suppress(FileNotFoundError, DecodeError):
        resume = json.decode(job.clock.read_bytes(), type=tuple[int, float])
    with (
        job.clock.open("r+b" if resume else "wb", buffering=0) as clock,
        closing(capture(settings, watchdog.stop, resume, patient=not job.launcher)) as items,
    ):
        for item in items:
            if isinstance(item, Block) and (settings.stdin or time.monotonic() > saved_at + SAVE_EVERY_S):
                saved_at, frames = time.monotonic(), len(item.samples)
                end = item.sample + frames, (item.unix_s or 0) + frames / settings.rate
                with suppress(OSError):  # a full disk must not stop the capture
                    clock.seek(0)
                    clock.write(json.encode(end).ljust(NOTE_BYTES))
            yield item


class _DropWhenFull:
    """A device cannot wait: while the link is full, blocks are dropped, and then reported as one gap."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._unreported: deque[Gap] = deque()

    def send(self, item: Item) -> None:
        if isinstance(item, Gap):
            self._unreported.append(item)
        elif isinstance(item, Block):
            while self._unreported and self._outbox.offer(encode_item(self._unreported[0])):
                self._unreported.popleft()
            if self._unreported or not self._outbox.offer(encode_item(item)):
                self._drop(item)
        else:
            for waiting in (*self._unreported, item):
                self._outbox.send(encode_item(waiting))
            self._unreported.clear()

    def _drop(self, block: Block) -> None:
        if not (frames := len(block.samples)):
            return
        if self._unreported and (gap := self._unreported[-1]).reason == TOO_SLOW:
            self._unreported[-1] = replace(gap, lost_samples=(gap.lost_samples or 0) + frames)
        else:
            self._unreported.append(
                Gap(block.source.name, block.sample, iso_utc(block.unix_s), frames, TOO_SLOW)
            )
            logging.getLogger(__name__).warning("%s: dropping input, as %s", block.source.name, TOO_SLOW)
