"""Raven selection tables and Audacity labels: one row a train, in order of start."""

import heapq
import logging
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TextIO

from rt_sonar.errors import UsageError
from rt_sonar.events.internal import Closed, Result
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.formats.opening import name_of
from rt_sonar.outputs.spreadsheet import needs_header, safe_text
from rt_sonar.outputs.trains import Judged, Pairing

ECHO_S = 0.0005  # a selection runs this far past its last echo's first highlight, to hold that echo
MOST_HELD = 10_000  # rows that wait for an earlier train, whose end may have been lost
RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *(
        "Begin Path",
        "Begin File",
        "File Offset (s)",
        "Label",
        "Outcome",
        "Best Guess",
        "Confidence",
        "Echoes",
    ),
)

logger = logging.getLogger(__name__)


@lru_cache(maxsize=256)
def tabbed_text(text: str) -> str:
    """These formats have no quoting, but a spreadsheet takes a quote at a cell's start for it."""
    text = safe_text(text).replace("\t", r"\t").replace("\n", r"\n")
    return f"'{text}" if text.lstrip().startswith('"') else text


class _Selections(ABC):
    """Trains end in another order than they begin, so a row waits until no earlier train is open."""

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._pairing = Pairing(follow_echoes=True)
        self._held: list[tuple[float, int, Judged]] = []
        self._arrivals = count()
        self._source: str | None = None  # once it has had a train
        self._starts_s: dict[int | None, float] = {}  # of each channel's latest train

    @abstractmethod
    def _line(self, judged: Judged, begin_s: float, end_s: float) -> str:
        """The times are within the train's own file."""

    @abstractmethod
    def _ended(self, closed: Closed) -> None:
        """Notes the end of a source. A stream that does not tell of it gives one without a duration."""

    def write(self, results: Sequence[Result]) -> None:
        for item in self._pairing.push(results):
            if isinstance(item, Judged):
                self._hold(item)
            elif isinstance(item, Closed):
                self._next_source(item)
        self._release(self._pairing.earliest_open_s)

    def close(self) -> None:
        for judged in self._pairing.finish():
            self._hold(judged)
        self._release()

    def _hold(self, judged: Judged) -> None:
        train = judged.train
        if train.start_s is None:
            raise UsageError(f"{train.source}: its trains have no times to select: use --format csv")
        segmented = train.low_hz is not None
        restarted = segmented and train.start_s < self._starts_s.get(train.channel, 0)
        if self._source is not None and (restarted or train.source != self._source):
            self._next_source(Closed(self._source))
        self._source = train.source
        if segmented:
            self._starts_s[train.channel] = train.start_s
        heapq.heappush(self._held, (train.start_s, next(self._arrivals), judged))

    def _next_source(self, closed: Closed) -> None:
        self._release()
        self._ended(closed)
        self._source = None
        self._starts_s.clear()

    def _release(self, until_s: float | None = None) -> None:
        while self._held and (until_s is None or self._held[0][0] <= until_s or len(self._held) > MOST_HELD):
            start_s, _, judged = heapq.heappop(self._held)
            begin_s = math.floor(round(start_s * 1e6, 3)) / 1e6  # rounding up would leave the first echo out
            self._out.write(self._line(judged, begin_s, (judged.train.end_s or start_s) + ECHO_S))


class RavenTable(_Selections):
    """Times run on through the files, as in Raven when it opens them as one sequence."""

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._numbers = count(1)
        self._offset_s = 0.0
        self._unmeasured: str | None = None
        self._band_hz = (0.0, 0.0)
        if needs_header(out):
            out.write("\t".join(RAVEN_COLUMNS) + "\n")

    def _line(self, judged: Judged, begin_s: float, end_s: float) -> str:
        train, decision = judged.train, judged.decision
        if self._unmeasured is not None:
            raise UsageError(
                f"a Raven table cannot go on to {train.source}, as the length of {self._unmeasured} is not "
                "known: make a table for each source or run, or use --format csv"
            )
        if train.low_hz is not None and train.high_hz is not None:
            self._band_hz = train.low_hz, train.high_hz
        cells: list[object] = [next(self._numbers), "Spectrogram 1", train.channel or 1]
        cells += [f"{self._offset_s + time_s:.6f}" for time_s in (begin_s, end_s)]
        cells += [*(f"{hz:.1f}" for hz in self._band_hz), *_path_and_name(train.source), f"{begin_s:.6f}"]
        if decision:
            guess = tabbed_text(decision.label or "")
            label = guess if decision.outcome == "decided" else ""
            cells += [label, decision.outcome, guess, f"{decision.confidence:.4f}"]
        else:
            cells += [""] * 4
        return "\t".join(map(str, [*cells, train.echoes])) + "\n"

    def _ended(self, closed: Closed) -> None:
        self._offset_s += closed.duration_s or 0.0
        if closed.duration_s is None and self._source is not None:
            self._unmeasured = self._unmeasured or closed.source
        elif closed.duration_s and closed.error:
            logger.warning(
                "%s: Raven's times count only the %g s that could be read", closed.source, closed.duration_s
            )


@lru_cache(maxsize=1)
def _path_and_name(source: str) -> tuple[str, str]:
    path = Path(source)
    full = name_of(path.absolute()) if os.path.isfile(source) else source  # noqa: PTH113 (never raises)
    return tabbed_text(full), tabbed_text(path.name)


class AudacityLabels(_Selections):
    """A label track belongs to one recording, and cannot say which."""

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._earlier: str | None = None

    def _line(self, judged: Judged, begin_s: float, end_s: float) -> str:
        if self._earlier is not None:
            raise UsageError(
                f"Audacity labels hold one recording, but {judged.train.source} follows {self._earlier}: "
                "give one at a time, or use --format raven"
            )
        text = ""
        if decision := judged.decision:
            text = tabbed_text(decision.label or UNKNOWN) + "?" * (decision.outcome == "undecided")
        return f"{begin_s:.6f}\t{end_s:.6f}\t{text}\n"

    def _ended(self, closed: Closed) -> None:
        self._earlier = closed.source
