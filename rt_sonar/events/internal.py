"""The items that flow from stage to stage, and the batches of messages that leave the last one.

    capture --Block, Clicks or Clips--> segmenter --Echoes--> cochlea --Echoes--> decision --Batch-->

Every item names its source and its position there, so a stage that starts late or misses some can tell.
"""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Protocol

import numpy as np
from msgspec import Meta, Struct

from rt_sonar.events.messages import (
    MEASURES,
    MOST_S,
    Background,
    Channels,
    Closed,
    Count,
    End,
    Gap,
    Int64,
    Kind,
    Message,
    Opened,
    Seconds,
    Status,
    Train,
    unix_s_or_none,
)
from rt_sonar.settings import MAX_CHANNELS, Rate

ENVELOPE = 60  # values in a spectral envelope
# The most echoes in one item, and the most samples in their windows. More would fall out of the cache.
BATCH = 1024
BATCH_SAMPLES = 1 << 19
STRAY = -1
CLIPPING = 0.99  # of full scale
_NONE = np.empty(0, np.int64)
FLOAT_RESOLUTION = 2.0**-24  # the step between float32 samples near full scale


def batch_size(length: int) -> int:
    """The most echoes in one item, if each has this many samples."""
    return min(BATCH, max(1, BATCH_SAMPLES // length))


class File(Struct, frozen=True):
    """A file's full path, and the size and time by which a later run can tell that it is unchanged."""

    path: str
    size_bytes: Count
    modified_ns: Int64


class Joint(Struct, frozen=True):
    """Where a file lies among files that adjoin, in samples from the start of their stretch.

    It has `frames` from `offset`. It is heard for the leg that reports the files from `first` to `stop`,
    after which the stretch may go on.
    """

    offset: Count
    frames: Annotated[int, Meta(ge=1, lt=1 << 60)]
    first: Count
    stop: Count
    goes_on: bool = False

    @property
    def end(self) -> int:
        return self.offset + self.frames

    @property
    def is_own(self) -> bool:
        """Whether the leg reports this file, and does not only hear it in its margin."""
        return self.first <= self.offset < self.stop

    @property
    def is_last(self) -> bool:
        return self.end == self.stop


class Margins(NamedTuple):
    """The samples that a leg must hear beyond its ends.

    It tracks pulses from `before` its start, and its detector needs `settling` before that, from a multiple
    of `grid`. Its last train is known to have ended `after` its end. No pulse waits for a train longer than
    `held`.
    """

    grid: int
    settling: int
    before: int
    after: int
    held: int

    @property
    def total(self) -> int:
        return self.grid + self.settling + self.before + self.after

    def heard_from(self, start: int) -> int:
        """The first sample that is heard for a leg with this start."""
        return max(0, start - self.before - self.settling) // self.grid * self.grid


class Source(Struct, frozen=True):
    """A file or a device. It holds sound, stored clicks, envelopes, or clips or pings of `clip_length`.

    `resolution` is the step between sample values, with full scale 1. `frames` is the expected length, in
    rows for clips and envelopes, and otherwise in samples. Envelopes have no rate, and a file of stored
    clicks need not if it holds none.
    """

    name: str
    rate_hz: Rate | None
    channels: Channels = 1
    resolution: Annotated[float, Meta(ge=0, le=1)] = 0.0
    frames: Count | None = None
    live: bool = False
    kind: Kind = "sound"
    clip_length: Count | None = None
    file: File | None = None
    joint: Joint | None = None


class Block(Struct, frozen=True, tag=True):
    """Samples as frames × channels: int16 or int32 at their full scale, or float32 with full scale 1.

    `sample` and `unix_s` are the first frame's. A block that does not follow on from the last one is a
    splice, and one without frames only says that time has passed. `sample` includes the `paused` samples
    that the recorder has left out of its file so far.
    """

    source: Source
    sample: Count
    unix_s: Seconds | None
    samples: np.ndarray
    paused: Count = 0

    @property
    def until(self) -> int:
        """The sample after the block's last."""
        return self.sample + len(self.samples)

    @property
    def due_s(self) -> float:
        """When a replay in real time sends the block, in seconds from the source's start."""
        assert self.source.rate_hz
        return self.until / self.source.rate_hz

    def unix_s_at(self, sample: int) -> float | None:
        assert self.source.rate_hz
        return None if self.unix_s is None else self.unix_s + (sample - self.sample) / self.source.rate_hz

    def check(self) -> None:
        """Raises ValueError if a block from a peer is not as described above."""
        _require(self.samples.shape[1:] == (self.source.channels,), "samples that are not frames × channels")
        _require(self.samples.dtype.kind != "b" and self.samples.itemsize <= 4, "samples of an unknown type")
        _require(self.source.kind == "sound" and self.source.rate_hz, "samples of no sound")
        _require(self.due_s <= MOST_S, "an impossible position")


class Clicks(Struct, frozen=True, tag=True):
    """What another detector stored, one row a waveform, as its source went on from `sample` to `until`.

    No waveform still to come starts before `until`. Each has `length` of the float32 `waveforms`, which lie
    end to end, and begins at the source's sample `start` and at the Unix time `stamp_s`. The channels of one
    click follow each other, with the same `start` and `uid`. `due_s` is when a replay sends them.
    """

    source: Source
    sample: Count
    until: Count
    due_s: Seconds
    origin_unix_s: Seconds
    channel: np.ndarray = _NONE
    start: np.ndarray = _NONE
    stamp_s: np.ndarray = np.empty(0)
    uid: np.ndarray = _NONE
    length: np.ndarray = _NONE
    waveforms: np.ndarray = np.empty(0, np.float32)

    def check(self) -> None:
        """Raises ValueError if clicks from a peer are not as described above."""
        _check_columns([self.channel, self.start, self.uid, self.length], [self.stamp_s], [], [])
        _require(self.source.kind == "clicks" and self.sample <= self.until, "clicks of no kind")
        _require(((self.channel >= 1) & (self.channel <= MAX_CHANNELS)).all(), "an impossible channel")
        _require(((self.start >= self.sample) & (self.start < 1 << 60)).all(), "an impossible position")
        _require(((self.length > 0) & (self.length <= self.waveforms.size)).all(), "an impossible length")
        _require(self.waveforms.shape == (self.length.sum(),), "waveforms of the wrong length")
        _require(self.waveforms.dtype == "<f4" and np.isfinite(self.waveforms).all(), "unusable waveforms")


class Clips(Struct, frozen=True, tag=True):
    """Pings, or echoes that were cut or made envelopes earlier: the rows of a source from `since` on.

    `last` marks each row that ends its train. `time_s` is NaN where it is not known, and counts from
    `origin_unix_s`. `due_s` is when a replay in real time sends them.
    """

    source: Source
    since: Count
    due_s: Seconds
    rows: np.ndarray
    channel: np.ndarray
    train: np.ndarray
    time_s: np.ndarray
    last: np.ndarray
    origin_unix_s: Seconds | None = None

    @property
    def until(self) -> int:
        """The row after the last of these."""
        return self.since + len(self.rows)

    def check(self) -> None:
        """Raises ValueError if clips from a peer are not as described above."""
        _check_columns([self.channel, self.train], [self.time_s], [self.last], [self.rows])
        _require(self.rows.shape[1] == self.source.clip_length, "clips of the wrong length")
        kinds = ("clips", "pings") if self.source.rate_hz else ("envelopes",)
        _require(self.source.kind in kinds, "clips of no kind")


class Echoes(Struct, frozen=True, tag=True):
    """A batch of echoes as columns, one row an echo. Times that are not known are NaN.

    The batch accounts for its source from `since` up to `until`, in samples of sound and otherwise in rows;
    `progress` is the share of the source that this completes. `position` counts a train's echoes from 0,
    and is STRAY for an echo that belongs to no train.
    `ends` holds each train that ended, with the number of rows that come before its end. `measures` is keyed
    by `MEASURES`. Envelopes are `responses` from the start, and have no `windows`. `stored_at` gives
    the file and the frame of each row that lies in a later file than its train's start, or after a pause.
    """

    opened: Opened
    since: Count
    until: Count
    progress: float | None
    channel: np.ndarray
    train: np.ndarray
    position: np.ndarray
    time_s: np.ndarray
    unix_s: np.ndarray
    ends: list[tuple[Count, Train]]
    measures: dict[str, np.ndarray] = {}
    windows: np.ndarray | None = None
    window_rate_hz: Rate | None = None
    responses: np.ndarray | None = None
    response_hz: bytes = b""
    stored_at: dict[Count, tuple[str, Count]] = {}

    def check(self) -> None:
        """Raises ValueError if echoes from a peer are not as described above."""
        whole, tables = [self.channel, self.train, self.position], (self.windows, self.responses)
        others = list(self.measures.values())
        _check_columns(
            whole, [self.time_s, self.unix_s], others, [rows for rows in tables if rows is not None]
        )
        for utc in (self.opened.utc, *(train.utc for _, train in self.ends)):
            unix_s_or_none(utc)  # The date must exist.
        _require(self.measures.keys() <= {*MEASURES}, "an unknown measure")
        _require(all(row <= len(self.train) for row, _ in self.ends), "a train that ends outside its batch")
        _require(((self.position >= STRAY) & (self.position < 1 << 60)).all(), "an impossible position")


Captured = Block | Clicks | Clips
Item = Captured | Echoes | Gap | Status | Background | Closed | End


class Batch(Struct, frozen=True, tag=True):
    """Messages in order, and the share of the current source that has been analysed, if that is known."""

    messages: list[Message]
    progress: float | None = None


class Sink(Protocol):
    """Takes a run's messages in order, in batches. `close` is called however the run ends."""

    def write(self, messages: Sequence[Message]) -> None: ...

    def close(self) -> None: ...


def full_scale(samples: np.ndarray) -> float:
    """The value that stands for 1 in a block's samples."""
    return float(2 ** (8 * samples.itemsize - 1)) if samples.dtype.kind == "i" else 1.0


def _check_columns(
    whole: list[np.ndarray], times_s: list[np.ndarray], others: list[np.ndarray], tables: list[np.ndarray]
) -> None:
    count = whole[0].size
    _require(
        all(column.shape == (count,) for column in whole + times_s + others), "columns of unequal lengths"
    )
    types = {column.dtype.str for column in whole}, {column.dtype.str for column in times_s}
    _require(types == ({"<i8"}, {"<f8"}), "a column of the wrong type")
    for rows in tables:
        _require(rows.ndim == 2 and len(rows) == count > 0, "not one window or response an echo")
        _require(rows.dtype.kind == "f" and np.isfinite(rows).all(), "values that are not finite numbers")
    for column in times_s if count else ():
        known = not math.isnan(column[0])
        _require(abs(column).max() <= MOST_S if known else np.isnan(column).all(), "an impossible time")


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
