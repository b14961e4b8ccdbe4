"""The capture node: plays files at a pace, or passes on what a device or a pipe gives."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, repeat
from pathlib import Path

from msgspec import DecodeError, json
from msgspec.structs import replace

from rt_sonar.events.internal import Block, Item
from rt_sonar.events.messages import STOPPED_EARLY, Closed, End, Gap, iso_utc
from rt_sonar.events.wire import encode_item
from rt_sonar.formats.start_times import parse_time
from rt_sonar.net.endpoints import exclusive
from rt_sonar.processes import Watchdog
from rt_sonar.sources.reader import closed_after
from rt_sonar.station.links import DEVICE_BACKLOG, Outbox
from rt_sonar.station.node_config import NodeConfig

PACE_S = 0.01  # A paced replay sends an item this often.
SAVE_EVERY_S = 1.0
NOTE_BYTES = 64  # Notes of the clock are padded to this length, so that one write replaces the last.
TOO_SLOW = "a later node did not keep up"


def run_capture(config: NodeConfig, outbox: Outbox, watchdog: Watchdog) -> None:
    """Sends the input to the segmenter, and then `end`."""
    dropping = DropWhenFull(outbox) if config.settings.live_input.device else None
    with exclusive(config.clock):
        watchdog.ready()
        for item in _live(config, watchdog) if config.settings.live else _replayed(config, watchdog):
            if dropping:
                dropping.send(item)
            else:
                outbox.send(encode_item(item))
            watchdog.beat()
        if outbox.send_last(encode_item(End())):  # Otherwise the later nodes still need this clock.
            config.clock.unlink(missing_ok=True)


def _replayed(config: NodeConfig, watchdog: Watchdog) -> Iterator[Item]:
    """Yields the files' items, each when it is due at the chosen speed."""
    files = config.settings.files
    speed = None if files.speed == "max" else files.speed
    legs = config.pipeline.legs(list(map(Path, files.inputs)))
    for leg in chain.from_iterable(repeat(legs, files.repeat)):
        ends, began = deque(Closed(part.name) for part in leg.own), time.monotonic()
        for item in config.pipeline.read(leg, speed and PACE_S * speed):
            # What a leg hears in its margins is played at its own time by another.
            playing = item if not isinstance(item, Closed) and item.source.name == ends[0].source else None
            while speed and playing and (wait_s := began + playing.due_s / speed - time.monotonic()) > 0:
                watchdog.beat()
                if watchdog.stop.wait(min(wait_s, 0.25)):
                    break
            if watchdog.stop.is_set():
                yield replace(ends[0], error=f"{ends[0].source}: {STOPPED_EARLY}")
                return
            yield item
            if playing:
                ends[0] = closed_after(playing)
                continue
            began = time.monotonic()
            if isinstance(item, Closed):
                ends.popleft()


def _live(config: NodeConfig, watchdog: Watchdog) -> Iterator[Item]:
    """Captures, and notes the sample clock in a file so that a restarted capture can carry it on.

    Train numbers follow that clock, so it must never go back. A device's position can be worked out from an
    old note and the time since. A pipe runs at any speed, so each of its blocks is noted before it is sent.
    """
    from rt_sonar.sources.live.capture import capture

    live, analysis, resume, saved_at = config.settings.live_input, config.settings.analysis, None, 0.0
    start_unix_s = parse_time(analysis.start, analysis.timezone) if analysis.start else None
    with suppress(FileNotFoundError, DecodeError):
        resume = json.decode(config.clock.read_bytes(), type=tuple[int, float])
    with (
        config.clock.open("r+b" if resume else "wb", buffering=0) as clock,
        closing(
            capture(live, watchdog.stop, resume, start_unix_s=start_unix_s, patient=not config.launcher)
        ) as items,
    ):
        for item in items:
            if isinstance(item, Block) and (live.stdin or time.monotonic() > saved_at + SAVE_EVERY_S):
                saved_at, frames = time.monotonic(), len(item.samples)
                end = item.sample + frames, (item.unix_s or 0) + frames / live.rate
                with suppress(OSError):  # A full disk must not stop the capture.
                    clock.seek(0)
                    clock.write(json.encode(end).ljust(NOTE_BYTES))
            yield item


class DropWhenFull:
    """Sends a device's items, and holds about a second of them while the link is full or down.

    A device cannot wait, so later blocks are dropped, as one gap, until all that is held has gone.
    """

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._held: deque[Item] = deque()

    def send(self, item: Item) -> None:
        held = self._held
        if not isinstance(item, Block | Gap):
            for waiting in (*held, item):
                self._outbox.send(encode_item(waiting))
            held.clear()
            return
        self._send_held()
        if isinstance(item, Block) and held and (len(held) >= DEVICE_BACKLOG or self._dropped):
            self._drop(item)
        else:
            held.append(item)
            self._send_held()

    @property
    def _dropped(self) -> Gap | None:
        """The gap that is still growing, if there is one."""
        return last if isinstance(last := self._held[-1], Gap) and last.reason == TOO_SLOW else None

    def _send_held(self) -> None:
        while self._held and self._outbox.offer(encode_item(self._held[0])):
            self._held.popleft()

    def _drop(self, block: Block) -> None:
        if not (frames := len(block.samples)):
            return
        if gap := self._dropped:
            self._held[-1] = replace(gap, lost_samples=(gap.lost_samples or 0) + frames)
        else:
            self._held.append(Gap(block.source.name, block.sample, iso_utc(block.unix_s), frames, TOO_SLOW))
            logging.getLogger(__name__).warning("%s: dropping input, as %s", block.source.name, TOO_SLOW)
