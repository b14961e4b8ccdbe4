"""What every kind of input has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rt_sonar.events.internal import BATCH, Block, Captured, Clicks, Clips, File, Source
from rt_sonar.events.messages import Closed
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.formats.start_times import Stamp, parse_time
from rt_sonar.settings import Analysis


class Origin(NamedTuple):
    """Where a stored train was first heard: its source's name, its channel and number there, and that
    source's own rate.

    `recording` is the same for all trains of one sound, whatever its file was called.
    """

    source: str
    channel: int
    train: int
    rate_hz: int
    recording: int
    times_s: np.ndarray


class Reader(ABC):
    """An input that is open for one pass. It knows no model, and raises InputError for what it cannot read.

    If the input says what its trains are, `labels`, `groups` and `origins` hold that by train number, at
    least for the item that `items` gave last.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.labels: dict[int, str] = {}
        self.groups: dict[int, object] = {}
        self.origins: dict[int, Origin] = {}

    @abstractmethod
    def items(self, span_s: float | None = None) -> Iterator[Captured]:
        """The input in pieces of about `span_s`, or by default of the size that is analysed fastest."""

    def close(self) -> None:  # noqa: B027  (most readers hold nothing open)
        """Releases the input."""


class TimedReader(Reader):
    """An input that covers a span of time, counted in samples, and can be read in part."""

    def __init__(self, source: Source, analysis: Analysis) -> None:
        super().__init__(source)
        self._analysis = analysis

    @abstractmethod
    def items(
        self, span_s: float | None = None, first: int = 0, stop: int | None = None
    ) -> Iterator[Block | Clicks]:
        """As for any reader, from sample `first` to before `stop`."""

    def stamp(self) -> Stamp | None:
        """When the input itself says that it began."""
        return None

    def start_unix_s(self) -> float | None:
        """When it began, with the user's corrections."""
        if stamp := self.stamp():
            return stamp.unix_s + (self._analysis.clock_offset or 0)
        return given_start(self._analysis)


def given_start(analysis: Analysis) -> float | None:
    return parse_time(analysis.start, analysis.timezone) if analysis.start else None


def pieces(dues_s: np.ndarray, span_s: float | None, most: int = BATCH) -> Iterator[slice]:
    """Splits rows into batches that each lie within one `span_s` of a replay."""
    batch = np.arange(len(dues_s)) // most + (dues_s // span_s if span_s else 0)
    stops = np.flatnonzero(np.diff(batch, append=np.inf)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *stops.tolist()]))


def file_of(path: Path) -> File | None:
    """A file's identity as it is now. A link keeps its own name, since the name may give the start time."""
    with suppress(OSError):
        if path != STANDARD_INPUT and path.is_file():
            facts = path.stat()
            return File(name_of(path.parent.resolve() / path.name), facts.st_size, facts.st_mtime_ns)
    return None


def closed_after(item: Captured) -> Closed:
    """How a source ends if `item` is its last."""
    frames = item.until - (item.paused if isinstance(item, Block) else 0)
    return Closed(item.source.name, frames, None if isinstance(item, Clips) else item.due_s)
