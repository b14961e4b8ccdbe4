"""What flows from stage to stage, besides the public messages.

    capture --Block--> segmenter --Echoes--> cochlea --Echoes--> decision --Result-->

Every item names its source and position, so a stage that starts late or misses some can tell.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct

from rt_sonar.events.messages import End, Gap, Message, Status, Train

WINDOW = 256  # samples of an echo
ONSET = 48  # where in them its first highlight lies
ENVELOPE = 60  # values in a spectral envelope
BATCH = 512  # echoes at most in one item; the arrays of more fall out of the processor's cache
CLIPPING = 0.99  # of full scale


class Source(Struct, frozen=True):
    """A file or a device. A table has no rate.

    `resolution` is the step between sample values, with full scale 1; `frames` is the expected length.
    """

    name: str
    rate_hz: int | None
    channels: int = 1
    resolution: float = 0.0
    frames: int | None = None
    live: bool = False


class Block(Struct, frozen=True, tag=True):
    """Samples as frames × channels: int16 or int32 at their full scale, or float32 with full scale 1.

    `sample` and `unix_s` are the first frame's. A block that does not follow on from the last one is a
    splice, and one without frames only says that time has passed.
    """

    source: Source
    sample: int
    unix_s: float | None
    samples: np.ndarray

    def unix_s_at(self, sample: int) -> float | None:
        assert self.source.rate_hz
        return None if self.unix_s is None else self.unix_s + (sample - self.sample) / self.source.rate_hz


class Echoes(Struct, frozen=True, tag=True):
    """A batch of echoes as columns, one row an echo. Times that are not known are NaN.

    It accounts for the source from `since` up to `until`: samples of audio, rows of other inputs.
    `position` counts a train's echoes from 0. `ends` holds each train that ended, with the number of rows
    that come before its end. `measures` is keyed by the fields of `Echo`. A table's rows are `responses`
    from the start, and have no `windows`.
    """

    source: Source
    since: int
    until: int
    channel: np.ndarray
    train: np.ndarray
    position: np.ndarray
    time_s: np.ndarray
    unix_s: np.ndarray
    ends: list[tuple[int, Train]]
    windows: np.ndarray | None = None
    window_rate_hz: int | None = None
    responses: np.ndarray | None = None
    response_hz: bytes = b""
    measures: dict[str, np.ndarray] = {}


class Closed(Struct, frozen=True, tag=True):
    """A source has ended: read whole, or up to `error`. `utc` is its first sample's.

    `duration_s` is None unless it was audio.
    """

    source: str
    frames: int = 0
    duration_s: float | None = None
    utc: str | None = None
    error: str | None = None


class Progress(Struct, frozen=True, tag=True):
    """The share of the current file that has been decided."""

    share: float


Item = Block | Echoes | Closed | Gap | Status | End
Result = Message | Closed | Progress


class Sink(Protocol):
    """Takes a run's results in order, in batches. `close` is called however the run ends."""

    def write(self, results: Sequence[Result]) -> None: ...

    def close(self) -> None: ...


def full_scale(samples: np.ndarray) -> float:
    """The value that stands for 1 in a block's samples."""
    return float(2 ** (8 * samples.itemsize - 1)) if samples.dtype.kind == "i" else 1.0
