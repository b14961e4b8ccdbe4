"""The capture node: plays files at a pace, or passes on what a device or a pipe gives."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec import DecodeError, json
from msgspec.structs import replace

from rt_sonar.flow import Block, Closed, Item
from rt_sonar.io.inputs import read_input
from rt_sonar.io.opening import name_of
from rt_sonar.io.wire import encode_item
from rt_sonar.messages import End, Gap, iso_utc
from rt_sonar.service.endpoints import exclusive
from rt_sonar.service.job import Job
from rt_sonar.service.links import Outbox
from rt_sonar.service.vitals import Vitals
from rt_sonar.stages.capture import closed_after

PACE_S = 0.01  # between the items of a paced replay
SAVE_EVERY_S = 1.0
NOTE_BYTES = 64  # every note of the clock covers the one before, in one write
TOO_SLOW = "a later node did not keep up"


def run_capture(job: Job, outbox: Outbox, vitals: Vitals) -> None:
    send = _Shedding(outbox).send if job.settings.device else lambda item: outbox.send(encode_item(item))
    with exclusive(job.clock):
        vitals.ready()
        for item in _live(job, vitals) if job.settings.live else _replayed(job, vitals):
            send(item)
            vitals.beat()
        if outbox.send_last(encode_item(End())):  # otherwise the later nodes are still in this run
            job.clock.unlink(missing_ok=True)


def _replayed(job: Job, vitals: Vitals) -> Iterator[Item]:
    speed = None if job.settings.speed == "max" else job.settings.speed
    for path in map(Path, job.settings.inputs):
        began, so_far = time.monotonic(), Closed(name_of(path))
        for due_s, item in read_input(path, job.settings, job.model, speed and PACE_S * speed):
            while speed and (wait_s := began + due_s / speed - time.monotonic()) > 0:
                vitals.beat()
                if vitals.stop.wait(min(wait_s, 0.25)):
                    break
            if vitals.stop.is_set():
                yield replace(so_far, error=f"{so_far.source}: the replay was stopped before its end")
                return
            yield item
            so_far = item if isinstance(item, Closed) else closed_after(item)


def _live(job: Job, vitals: Vitals) -> Iterator[Item]:
    """Notes the sample clock in a file, so that a successor can carry it on.

    Train numbers follow that clock, so it must never go back. A device's can be reckoned from an old note,
    but a pipe runs at any speed: each of its blocks is noted before it is sent.
    """
    from rt_sonar.devices.capture import capture

    settings, resume, saved_at = job.settings, None, 0.0
    with suppress(FileNotFoundError, DecodeError):
        resume = json.decode(job.clock.read_bytes(), type=tuple[int, float])
    with (
        job.clock.open("r+b" if resume else "wb", buffering=0) as clock,
        closing(capture(settings, vitals.stop, resume, patient=not job.launcher)) as items,
    ):
        for item in items:
            if isinstance(item, Block) and (settings.stdin or time.monotonic() > saved_at + SAVE_EVERY_S):
                saved_at, frames = time.monotonic(), len(item.samples)
                end = item.sample + frames, (item.unix_s or 0) + frames / settings.rate
                with suppress(OSError):  # a full disk must not stop the capture
                    clock.seek(0)
                    clock.write(json.encode(end).ljust(NOTE_BYTES))
            yield item


class _Shedding:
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
