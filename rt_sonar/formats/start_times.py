"""Finds when a recording began, and parses typed times and zones. The host's zone is never used."""

import logging
import re
from datetime import datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import cache
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from rt_sonar.errors import InputError, UsageError
from rt_sonar.formats.named_times import recorders_reading, users_reading
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.soundtrap_log import read_log
from rt_sonar.formats.wav_metadata import WavMetadata
from rt_sonar.settings import Analysis

log = logging.getLogger(__name__)

# Parts a typed time into date, time of day and zone. `fromisoformat` alone takes 2024-06-01+02:00 for 2 a.m.
TYPED_PARTS = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8})(?!-)"
    r"(?:[T_, ]+(?!\d{7})([\d:]{6,8}[.,]\d+|[\d:]{1,8}))? *([-+ZUG].*)?",
    re.IGNORECASE,
)
OFFSET = re.compile(r"Z|(?:UTC|GMT)? ?(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)?", re.IGNORECASE)

HEX_NAME = re.compile(r"(5[7-9A-F]|6[0-9A-F])[0-9A-F]{6}")  # Unix seconds from 2016 to 2029


class Stamp(NamedTuple):
    """When a file says that it began. The true time may be up to `resolution_s` later.

    `series` is its name without the time, which one recorder's files share. `counted` is a click detector's
    count of samples at that time. `doubt` is what the user should be told about the time.
    """

    unix_s: float
    resolution_s: float
    series: str
    counted: int | None = None
    doubt: str | None = None


def stamp_of(path: Path, analysis: Analysis, metadata: WavMetadata | None = None) -> Stamp | None:
    """Finds a file's start: by the user's pattern, else a SoundTrap's log, else its header, else its name."""
    metadata = metadata or WavMetadata()
    wanted = users_reading(path, analysis.name_pattern) if analysis.name_pattern else None
    named = wanted or recorders_reading(path.name)
    series = named.rest if named else path.name
    if not wanted and (logged := _logged_start(path)):
        return Stamp(*logged, series)
    if reading := wanted or metadata.reading() or named:
        stated = reading.zone or (named and named.zone) or metadata.audiomoth_zone
        try:
            unix_s = _unix_s(reading.clock, zone(analysis.timezone or stated))
            overruled = stated and _unix_s(reading.clock, zone(stated)) != unix_s
        except (ValueError, OverflowError, UsageError) as error:
            raise InputError(f"{name_of(path)}: {error}: give the recorder's offset as --timezone") from None
        doubt = f"it states the zone {stated}, which --timezone overrules" if overruled else None
        if analysis.name_pattern and not wanted:
            doubt = "--name-pattern finds no time in its name, so the time that it states is used"
        return Stamp(unix_s, reading.resolution_s, series, doubt=doubt)
    # A name of eight decimal digits is taken for a serial number, unless an AudioMoth wrote the file.
    if HEX_NAME.fullmatch(path.stem) and (metadata.audiomoth_zone or not path.stem.isdigit()):
        return Stamp(int(path.stem, 16), 1, path.suffix)
    return None


def series_of(path: Path) -> str:
    """A file's name without its time."""
    return named.rest if (named := recorders_reading(path.name)) else path.name


def parse_time(text: str, timezone: str | None = None) -> float:
    """Unix seconds of a typed date or time, which is in `timezone` (UTC) unless it names its own."""
    found = TYPED_PARTS.fullmatch(text.strip())
    if not found:
        year_last = re.match(r"\s*\d\d?[-/.]\d\d?[-/.]\d\d", text)
        problem = "is ambiguous in its order of day, month and year" if year_last else "is not a time"
        raise UsageError(f"{text!r} {problem}: write it as 2024-06-01 or 2024-06-01T14:05:05")
    day, hours, own_zone = found.groups("")
    try:
        padded = re.sub(r"\b(?=\d\b)", "0", re.sub("[/.]", "-", day)), re.sub(r"^(?=\d:)", "0", hours or "00")
        clock = datetime.fromisoformat("T".join(padded))
    except ValueError as error:
        raise UsageError(f"{text!r} is not a time: {error}") from None
    try:
        return _unix_s(clock, zone(own_zone or timezone))
    except ValueError as error:
        raise UsageError(f"{error}: add the offset to the time") from None


@cache
def zone(timezone: str | None) -> tzinfo:
    """The zone of an IANA name in any letter case, or of an offset east of Greenwich. None is UTC."""
    text = (timezone or "").strip()
    if offset := OFFSET.fullmatch(text):
        sign, hours, minutes = offset.groups("0")
        return fixed_zone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))
    for name in available_timezones() - {"localtime"}:
        if name.lower() == text.lower().replace(" ", "_"):
            return ZoneInfo(name)
    raise UsageError(
        f"there is no time zone {timezone!r}: give a name such as Europe/Oslo or an offset such as +02:00"
    )


def _unix_s(clock: datetime, where: tzinfo) -> float:
    """Converts a clock reading to Unix seconds. Raises ValueError if daylight saving repeats or skips it."""
    before, after = (clock.replace(tzinfo=where, fold=fold) for fold in (0, 1))
    if before.timestamp() == after.timestamp():
        return before.timestamp()
    problem = "is ambiguous" if before.timestamp() < after.timestamp() else "does not exist"
    raise ValueError(
        f"{clock:%Y-%m-%d %H:%M:%S} {problem} in {where}, whose clocks went from {before:%z} to {after:%z}"
    )


def _logged_start(path: Path) -> tuple[float, float] | None:
    """The start in the log that a SoundTrap's software writes beside each recording, and its resolution."""
    logged = read_log(path)
    if (start := logged.facts.get("SamplingStartTimeUTC")) is None:
        return None
    try:
        unix_s, microseconds = parse_time(start), logged.number("SamplingStartTimeSubS")
    except UsageError:
        log.warning("%s: its start time is not ISO 8601; using the recording's name", logged.name)
        return None
    return (unix_s, 1) if microseconds is None or microseconds >= 1e6 else (unix_s + microseconds / 1e6, 1e-6)
