"""Finds the files that adjoin, and divides each such stretch into legs that can be analysed apart.

The legs depend only on the files and the settings, so any number of workers gives the same results.
"""

import hashlib
import logging
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from rt_sonar.errors import InputError
from rt_sonar.events.internal import Captured, Joint, Margins, Source
from rt_sonar.formats.audio import TRIGGERED_NAME
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.start_times import Stamp
from rt_sonar.settings import Analysis
from rt_sonar.sources.reader import Reader, TimedReader, file_of
from rt_sonar.sources.registry import is_timed, open_input

LEG_MARGINS = 20  # A leg is at least this many times as long as the margins that it hears beyond its ends.
WORK = {".pgdf": 30, ".bcl": 400, ".flac": 6}  # bytes of a WAV file that take as long as one of these
STAMP_ERROR_S = 0.005
CLOCK_DRIFT = 1e-4  # the share by which a converter and its recorder's clock can differ


class Part(NamedTuple):
    """A file's samples from `first` to before `stop`, and its `name` in messages."""

    path: Path
    name: str
    joint: Joint | None = None
    first: int = 0
    stop: int | None = None

    @property
    def is_own(self) -> bool:
        """Whether the file is reported by this leg, and not only heard in its margin."""
        return not self.joint or self.joint.is_own

    def items(self, reader: Reader, span_s: float | None) -> Iterator[Captured]:
        """Its items, from the reader of its file."""
        span = (self.first, self.stop) if self.joint else ()
        for item in reader.items(span_s, *span):
            source = replace(item.source, name=self.name, joint=self.joint or item.source.joint)
            yield replace(item, source=source)


class Leg(NamedTuple):
    """Files that are analysed together. Most often it is one file that adjoins no other."""

    parts: tuple[Part, ...]

    @classmethod
    def alone(cls, path: Path) -> Self:
        return cls((Part(path, name_of(path)),))

    @property
    def own(self) -> list[Part]:
        return [part for part in self.parts if part.is_own]

    def work_bytes(self) -> int:
        """The size of a WAV file that takes about as long to analyse."""
        paths = [part.path for part in self.own if part.path.is_file()]
        return sum(path.stat().st_size * WORK.get(path.suffix.lower(), 1) for path in paths)

    def digest(self) -> str:
        """Changes with whatever in other files a file's results depend on. It is empty for a file alone."""
        if len(self.parts) == 1:
            return ""
        files = [(file_of(part.path), part.joint, part.first, part.stop) for part in self.parts]
        return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


class _File(NamedTuple):
    path: Path
    source: Source
    stamp: Stamp


def legs_of(paths: Sequence[Path], analysis: Analysis, margins_of: Callable[[Source], Margins]) -> list[Leg]:
    """The files' legs. A stretch takes the place of its first file."""
    stretches: list[list[_File] | Path] = []
    latest: dict[str, list[_File]] = {}  # by series, as several recorders' files can lie among each other
    stretch: list[_File] = []
    doubts: set[str] = set()
    for path in paths:
        if not (file := _described(path, analysis, doubts)):
            stretches.append(path)
            continue
        series = file.stamp.series
        counted_on = stretch and _unnumbered(stretch[-1].stamp.series) == _unnumbered(series)
        stretch = latest.get(series, stretch if counted_on else [])
        if not (stretch and _adjoin(stretch[-1], file)):
            stretches.append(stretch := [])
        stretch.append(file)
        latest[series] = stretch
    return [
        leg
        for each in stretches
        for leg in ([Leg.alone(each)] if isinstance(each, Path) else _divided(each, margins_of))
    ]


def _described(path: Path, analysis: Analysis, doubts: set[str]) -> _File | None:
    """A file that may adjoin others. A doubt about its time is told unless it is among `doubts` already."""
    if not is_timed(path) or TRIGGERED_NAME.search(path.stem):  # Only reading all of that tells its length.
        return None
    with suppress(InputError), open_input(path, analysis) as reader:  # It is reported when it is read.
        assert isinstance(reader, TimedReader)
        doubt = stamp.doubt if (stamp := reader.stamp()) else _unused_setting(analysis)
        if doubt and doubt not in doubts:
            doubts.add(doubt)
            logging.getLogger(__name__).warning("%s: %s", name_of(path), doubt)
        if stamp and reader.source.frames:
            return _File(path, reader.source, stamp)
    return None


def _unused_setting(analysis: Analysis) -> str | None:
    """What to say of a file without a time, if the settings show that the user expects one."""
    if analysis.start or not (analysis.name_pattern or analysis.clock_offset or analysis.timezone):
        return None
    return "no time is found in its name or its header: give a --name-pattern that fits the name, or --start"


def _unnumbered(series: str) -> str:
    return re.sub(r"\d+", "", series)


def _adjoin(earlier: _File, later: _File) -> bool:
    """Whether the later file is of the same kind, and starts as the earlier ends, as far as stamps tell."""
    one, other = earlier.source, later.source
    alike = (one.kind, one.rate_hz, one.resolution) == (other.kind, other.rate_hz, other.resolution)
    if not (alike and one.frames and one.rate_hz) or (one.kind == "sound" and one.channels != other.channels):
        return False
    apart_s, length_s = later.stamp.unix_s - earlier.stamp.unix_s, one.frames / one.rate_hz
    error_s = max(
        earlier.stamp.resolution_s, later.stamp.resolution_s, STAMP_ERROR_S + CLOCK_DRIFT * length_s
    )
    return apart_s > 0 and abs(apart_s - length_s) < error_s - 1e-6


def _frames(file: _File, following: _File | None) -> int:
    """A file's length in its stretch. A click detector's count tells it best, if that runs on."""
    frames, rate_hz = file.source.frames or 0, file.source.rate_hz or 0
    counted, next_counted = file.stamp.counted, following and following.stamp.counted
    if counted is not None and next_counted and abs(next_counted - counted - frames) < min(rate_hz, frames):
        return next_counted - counted
    return frames


def _divided(stretch: list[_File], margins_of: Callable[[Source], Margins]) -> Iterator[Leg]:
    try:
        margins = margins_of(stretch[0].source) if len(stretch) > 1 else None
    except InputError:  # Each file is refused when it is read.
        margins = None
    if not margins:
        yield from (Leg.alone(file.path) for file in stretch)
        return
    offsets = [0, *accumulate(map(_frames, stretch, [*stretch[1:], None]))]
    edges = [0]
    for offset in offsets[1:]:
        if offset - edges[-1] >= LEG_MARGINS * margins.total or offset == offsets[-1]:
            edges.append(offset)
    for first, stop in pairwise(edges):
        since, until = margins.heard_from(first), stop + margins.after
        parts = []
        for index in range(bisect_right(offsets, since) - 1, min(bisect_left(offsets, until), len(stretch))):
            path, offset, end = stretch[index].path, offsets[index], offsets[index + 1]
            joint = Joint(offset, end - offset, first, stop, goes_on=stop < offsets[-1])
            span = max(0, since - offset), until - offset if until < end else None
            parts.append(Part(path, name_of(path), joint, *span))
        yield Leg(tuple(parts))
