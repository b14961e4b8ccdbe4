"""Gives frames their place and time in a live run, and accounts for those that never came."""

import sys
import time
from collections.abc import Iterator

import numpy as np

from rt_sonar.events.internal import FLOAT_RESOLUTION, Block, Source
from rt_sonar.events.messages import Closed, Gap, iso_utc
from rt_sonar.settings import LiveInput
from rt_sonar.sources.live.sample_clock import SampleClock
from rt_sonar.sources.live.stream import SAMPLE_BYTES, decode, frame_bytes

BLOCK_S = 0.25
BLOCK_BYTES = 2**20


def steady_s() -> float:
    """Reads a clock that is never set, and that runs on while a Linux host sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.perf_counter()  # On Windows, `monotonic` may tick only every 16 ms.


class SampleLedger:
    """Turns frames into blocks, and losses into gaps, so that every position is in exactly one of them.

    `sample` is the next position. Times count from `start_unix_s` or, without it, follow the host's clock.
    """

    def __init__(self, live: LiveInput, start_unix_s: float | None, resume: tuple[int, float] | None) -> None:
        rate_hz, encoding = live.rate, live.encoding
        self._source = Source(
            name=live.name,
            rate_hz=rate_hz,
            channels=live.channels,
            resolution=FLOAT_RESOLUTION if encoding == "f32le" else 2.0 ** (1 - 8 * SAMPLE_BYTES[encoding]),
            live=True,
        )
        self._rate_hz = rate_hz
        self._nothing = decode(b"", encoding, live.channels)
        self._end = max(1, round(live.duration * rate_hz)) if live.duration else sys.maxsize
        self.block_frames = min(round(BLOCK_S * rate_hz), BLOCK_BYTES // frame_bytes(live))

        self.sample, unix_s = resume or (0, time.time())
        self.frames = 0
        self._steady = SampleClock(rate_hz, self.sample, steady_s() - max(0, time.time() - unix_s))
        self.follows_host = start_unix_s is None
        known = (self.sample, unix_s) if start_unix_s is None else (0, start_unix_s)
        self._utc = SampleClock(rate_hz, *known)

        self.reason: str | None = None  # While input is being lost, this says why.
        self._lost_from = 0  # This is the first lost sample that no gap has reported.
        self._reported = False

    @property
    def left(self) -> int:
        """Frames until the run's duration is over."""
        return max(0, self._end - self.sample)

    def lose(self, reason: str) -> None:
        """Notes that input is lost from here until frames come again."""
        if self.reason is None:
            self._lost_from, self._reported = self.sample, False
            self.reason = reason

    def skip(self, frames: int, reason: str) -> Iterator[Gap]:
        """Reports a loss whose length is known."""
        self.lose(reason)
        self._skip_to(self.sample + frames)
        yield from self.report()
        self.reason = None

    def place(self, samples: np.ndarray) -> Iterator[Block | Gap]:
        """Yields frames × channels, whose last frame has just arrived, as blocks. It ends any loss."""
        now_s, unix_s = steady_s(), time.time()
        if self.reason is not None:
            first = self._steady.sample_at(now_s) - len(samples)
            self._skip_to(first)
            samples = samples[max(0, self.sample - first) :]  # A gap has already covered earlier ones.
            yield from self.report()
            self.reason = None
        self._steady.arrived(self.sample + len(samples), now_s)
        if self.follows_host:
            self._utc.arrived(self.sample + len(samples), unix_s)
        samples = samples[: self.left]
        for start in range(0, len(samples), self.block_frames):
            block = self._block(samples[start : start + self.block_frames])
            self.sample += len(block.samples)
            self.frames += len(block.samples)
            yield block

    def idle(self) -> Iterator[Block | Gap]:
        """Yields an empty block. While input is being lost, the position moves on with the clock."""
        if self.reason is not None:
            now = self._steady.sample_at(steady_s())
            self._utc.arrived(now, time.time())
            self._skip_to(now)
            if not self._reported:
                yield from self.report()
        yield self._block(self._nothing)

    def restart_pipe(self, reason: str) -> Gap:
        """Returns the gap since `resume`. Its length is unknown for a pipe of earlier recordings."""
        since = self.sample
        if self.follows_host:
            self.sample = max(since, min(self._steady.sample_at(steady_s()), self._end))
        return self._gap(since, self.sample - since if self.follows_host else None, reason)

    def report(self) -> Iterator[Gap]:
        """Yields a gap for the loss that has not been reported yet, if there is any."""
        if self.reason is not None and self.sample > self._lost_from:
            reason = f"{self.reason} (rest of the outage)" if self._reported else self.reason
            gap = self._gap(self._lost_from, self.sample - self._lost_from, reason)
            self._lost_from, self._reported = self.sample, True
            yield gap

    def closed(self) -> Closed:
        return Closed(self._source.name, self.frames, self.sample / self._rate_hz)

    def _skip_to(self, sample: int) -> None:
        """Moves on to `sample`, and by at least one frame in each loss, so that later stages see it."""
        self.sample = max(self.sample, min(max(sample, self._lost_from + 1), self._end))

    def _block(self, samples: np.ndarray) -> Block:
        return Block(self._source, self.sample, self._utc.time_of(self.sample), samples)

    def _gap(self, sample: int, lost: int | None, reason: str) -> Gap:
        return Gap(self._source.name, sample, iso_utc(self._utc.time_of(sample)), lost, reason)
