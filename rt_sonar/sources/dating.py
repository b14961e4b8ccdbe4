"""Applies what the user says of a run's times to what its files say."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from rt_sonar.errors import InputError, UsageError
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.start_times import Stamp, parse_time
from rt_sonar.settings import Analysis
from rt_sonar.sources.reader import TimedReader
from rt_sonar.sources.registry import is_timed, open_input

log = logging.getLogger(__name__)


def with_start_resolved(analysis: Analysis, paths: Sequence[Path]) -> Analysis:
    """Turns --start into an offset of the clock, if every file has a time: the earliest then starts as given.

    Otherwise it stays the time of the one file that has none.
    """
    if not analysis.start:
        return analysis
    stamps: dict[Path, Stamp | None] = {}
    for path in paths:
        with suppress(InputError):  # reported when the file is read
            stamps[path] = _stamp(path, analysis)
    undated = [path for path, stamp in stamps.items() if not stamp]
    if len(undated) > 1:
        raise UsageError(
            f"--start is one file's time, but neither {undated[0]} nor {undated[-1]} has its own: "
            "give them one at a time, or put the time in their names (20240601_140505.wav)"
        )
    if undated and len(stamps) > 1:
        log.warning(
            "--start is taken as the time of %s, since the others have their own", name_of(undated[0])
        )
    if undated or not stamps:
        return analysis
    earliest_s = min(stamp.unix_s for stamp in stamps.values() if stamp)
    return replace(
        analysis, start=None, clock_offset=parse_time(analysis.start, analysis.timezone) - earliest_s
    )


def _stamp(path: Path, analysis: Analysis) -> Stamp | None:
    if not is_timed(path):
        return None
    with open_input(path, analysis) as reader:
        assert isinstance(reader, TimedReader)
        return reader.stamp()
