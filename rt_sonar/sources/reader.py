"""What every kind of input has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rt_sonar.events.internal import Block, Clips, File, Source
from rt_sonar.events.messages import Closed
from rt_sonar.formats.opening import STANDARD_INPUT, name_of


class Origin(NamedTuple):
    """Where a stored train was first heard: its source's name, its number there, and that source's own rate.

    `recording` is the same for all trains of one sound, whatever its file was called.
    """

    source: str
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
    def items(self, span_s: float | None = None) -> Iterator[Block | Clips]:
        """The input in pieces that each span about `span_s`, or by default as much as is quickest to
        analyse."""

    def close(self) -> None:  # noqa: B027  (most readers hold nothing open)
        """Releases the input."""


def file_of(path: Path) -> File | None:
    """A file's identity as it is now. A link keeps its own name, since the name may give the start time."""
    with suppress(OSError):
        if path != STANDARD_INPUT and path.is_file():
            facts = path.stat()
            return File(name_of(path.parent.resolve() / path.name), facts.st_size, facts.st_mtime_ns)
    return None


def closed_after(item: Block | Clips) -> Closed:
    """How a source ends if `item` is its last."""
    return Closed(item.source.name, item.until, item.due_s if isinstance(item, Block) else None)
