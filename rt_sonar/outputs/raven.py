"""Raven selection tables and Audacity labels: one row a train, in order of start."""

import heapq
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import PurePath
from typing import TextIO

from rt_sonar.errors import UsageError
from rt_sonar.events.messages import UNKNOWN, Closed, Message, Opened, Status, Train
from rt_sonar.formats.selection_columns import STANDARD_COLUMNS
from rt_sonar.outputs.spreadsheet import needs_header, safe_text
from rt_sonar.tracking.history import HOLD_GAPS

ECHO_S = 0.0005  # a selection runs this far past its last echo's first highlight, to hold that echo
FILE_COLUMNS = ("Begin Path", "Begin File", "File Offset (s)")
RAVEN_COLUMNS = (
    *STANDARD_COLUMNS,
    *FILE_COLUMNS,
    *("Label", "Outcome", "Best Guess", "Confidence", "Echoes", "Annotation", "Reviewed Label"),
    *("Bearing (deg)", "Elevation (deg)"),
)

logger = logging.getLogger(__name__)


@lru_cache(maxsize=256)
def tabbed_text(text: str) -> str:
    """A user's text for a cell of a format without quoting.

    A leading quote would open one in a spreadsheet.
    """
    text = safe_text(text).replace("\t", r"\t").replace("\n", r"\n")
    return f"'{text}" if text.lstrip().startswith('"') else text


def _annotation(train: Train) -> str:
    """A train's final label, or else its best guess with a question mark."""
    return tabbed_text(train.final_label or (f"{train.decision.label}?" if train.decision else ""))


class _Selections(ABC):
    """Writes trains in the order of their starts, though they end in another.

    A row waits until every train that started earlier must have ended. Recorded trains can be of any length,
    so theirs wait for the end of the source.
    """

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._opened: Opened | None = None  # A subscriber that joins late may not have it yet.
        self._held: list[tuple[float, int, Train]] = []
        self._arrivals = count()

    @abstractmethod
    def _line(self, train: Train, begin_s: float, end_s: float) -> str:
        """A train's row, given its span within its own source."""

    @abstractmethod
    def _ended(self, closed: Closed) -> None:
        """Takes note that a source has ended."""

    def write(self, messages: Sequence[Message]) -> None:
        for message in messages:
            match message:
                case Opened():
                    self._release()
                    if self._opened and not (message.live and message.source == self._opened.source):
                        self._ended(Closed(self._opened.source))  # Its run was killed.
                    self._opened = message
                case Train(start_s=None):
                    raise UsageError(
                        f"{message.source}: its trains have no times to select: use --format csv"
                    )
                case Train(start_s=float(start_s)):
                    heapq.heappush(self._held, (start_s, next(self._arrivals), message))
                    self._release(start_s - self._longest_wait_s)
                case Status():
                    self._release(message.time_s - self._longest_wait_s)
                case Closed():
                    self._release()
                    self._ended(message)
                    self._opened = None

    def close(self) -> None:
        self._release()

    @property
    def _longest_wait_s(self) -> float:
        """How long after its start a train can still be unreported. Without an `Opened`, rows do not wait."""
        if not (opened := self._opened):
            return 0
        return (
            opened.train_limit_s + (1 + HOLD_GAPS) * opened.train_gap_s
            if opened.train_limit_s and opened.train_gap_s
            else math.inf
        )

    def _release(self, until_s: float = math.inf) -> None:
        while self._held and self._held[0][0] <= until_s:
            start_s, _, train = heapq.heappop(self._held)
            # Other programs see a file without its pauses. Rounding up would leave the first echo out.
            begin_s = math.floor(round((start_s - train.paused_s) * 1e6, 3)) / 1e6
            self._out.write(self._line(train, begin_s, (train.end_s or start_s) - train.paused_s + ECHO_S))


class RavenTable(_Selections):
    """A selection table whose times run on through the files, as in Raven's own sequences."""

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._numbers = count(1)
        self._latest: str | None = None  # the source of the last row
        self._unmeasured: str | None = None  # an earlier source that had trains, but no known length
        if needs_header(out):
            out.write("\t".join(RAVEN_COLUMNS) + "\n")

    def _line(self, train: Train, begin_s: float, end_s: float) -> str:
        opened = self._opened if self._opened and self._opened.source == train.source else None
        if not opened and self._latest not in (None, train.source):
            self._unmeasured = self._latest
        if self._unmeasured is not None:
            raise UsageError(
                f"a Raven table cannot go on to {train.source}, as the length of {self._unmeasured} is not "
                "known: make a table for each source or run, or use --format csv"
            )
        self._latest, offset_s, band = train.source, opened.offset_s if opened else 0, opened or train
        cells: list[object] = [next(self._numbers), "Spectrogram 1", train.channel or 1]
        cells += [f"{offset_s + time_s:.6f}" for time_s in (begin_s, end_s)]
        cells += [f"{hz or 0:.1f}" for hz in (band.low_hz, band.high_hz)]
        path = (opened and opened.path) or train.source
        cells += [tabbed_text(path), tabbed_text(PurePath(train.source).name), f"{begin_s:.6f}"]
        cells += [tabbed_text("" if train.final_label == UNKNOWN else train.final_label or "")]
        if decision := train.decision:
            cells += [decision.outcome, tabbed_text(decision.label or ""), f"{decision.confidence:.4f}"]
        else:
            cells += ["", "", ""]
        cells += [train.echoes or (decision and decision.echoes)]
        cells += [_annotation(train) or "unclassified", tabbed_text(train.reviewed_label or "")]
        cells += ["" if angle is None else angle for angle in (train.bearing_deg, train.elevation_deg)]
        return "\t".join(map(str, cells)) + "\n"

    def _ended(self, closed: Closed) -> None:
        if closed.duration_s is None and self._latest == closed.source:
            self._unmeasured = self._unmeasured or closed.source
        elif closed.duration_s and closed.error:
            logger.warning(
                "%s: Raven's times count only the %g s that could be read", closed.source, closed.duration_s
            )
        self._latest = None


class AudacityLabels(_Selections):
    """A label track. It belongs to one recording and cannot say which, so a second recording is refused."""

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._source: str | None = None
        self._over = False

    def _line(self, train: Train, begin_s: float, end_s: float) -> str:
        if self._over or self._source not in (None, train.source):
            raise UsageError(
                f"Audacity labels hold one recording, but {train.source} follows {self._source}: "
                "give one at a time, or use --format raven"
            )
        self._source = train.source
        return f"{begin_s:.6f}\t{end_s:.6f}\t{_annotation(train)}\n"

    def _ended(self, closed: Closed) -> None:
        self._source, self._over = closed.source, True
