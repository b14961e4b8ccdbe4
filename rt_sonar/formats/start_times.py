"""When a recording began, and the times and zones that users type. The host's zone is never used."""

import logging
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from rt_sonar.errors import InputError, UsageError
from rt_sonar.formats.opening import name_of

log = logging.getLogger(__name__)

_MONTH, _DAY = r"(?P<month>0[1-9]|1[0-2])", r"(?P<day>[0-3]\d)"
_CLOCK = r"(?P<hour>[0-2]\d)(?P<colon>[-_.:h]?)(?P<minute>[0-5]\d)(?:(?P=colon)|m)(?P<second>[0-5]\d)s?"
# Only offsets that zones have, so that a counter such as -0001 or -02 is not taken for one.
_NAMED_ZONE = (
    r"(?P<zone>[_ ]?(?:UTC|GMT)(?:[+-](?:0?\d|1[0-4])(?::?[0-5]\d)?)?|Z(?![a-z])"
    r"|[+-](?:0\d|1[0-4]):?00|[+-](?:0[2-9]|1[0-3]):?(?:30|45)|(?:\+|(?<=T\d{6})-)(?:0\d|1[0-4]))"
)
NAME_PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        # Most recorders. `_123` is milliseconds only after PAMGuard's spelling; elsewhere it counts files.
        rf"(?<!\d)(?P<year>19[89]\d|20\d\d)(?P<dash>[-_.]?){_MONTH}(?P=dash){_DAY}[-_ .$T]{{0,3}}{_CLOCK}"
        rf"(?:(?:\.|(?<=\d{{8}}_\d{{6}})_(?=\d{{3}}(?!\d)))(?P<fraction>\d+))?{_NAMED_ZONE}?(?!\d)",
        rf"\d{{3}}\.(?P<year>[1-4]\d){_MONTH}{_DAY}{_CLOCK}(?!\d)",  # SoundTrap
        rf"(?<!\d)(?P<year>[0-4]\d){_MONTH}{_DAY}[-_]{_CLOCK}(?!\d).*\.x\.\w+$",  # HARP
    )
]
TYPED_TIME = re.compile(
    r"(?P<year>\d{4})(?P<dash>[-/.])?(?P<month>(?(dash)\d\d?|\d\d))(?(dash)(?P=dash))(?P<day>(?(dash)\d\d?|\d\d))"
    r"(?!-)(?:(?:[T_]|,? +)(?P<hour>\d\d|\d(?=:))"
    r"(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?)?"
    r" *(?P<zone>Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|UTC|GMT)?",
    re.IGNORECASE | re.ASCII,
)
OFFSET = re.compile(r"Z|(?:UTC|GMT)? ?(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)?", re.IGNORECASE)

HEX_NAME = re.compile(r"(5[7-9A-F]|6[0-9A-F])[0-9A-F]{6}")  # Unix seconds from 2016 to 2029
AUDIOMOTH_ZONE = re.compile(rb"Recorded at [\d:./ ]{19,30}\((UTC(?:[+-](?:0?\d|1[0-4])(?::[0-5]\d)?)?)\)")
SOUNDTRAP_START = re.compile(rb'SamplingStartTimeUTC="([^"]{0,40})"')
HEADER_BYTES = 1024
LOG_BYTES = 2**20


def start_time(path: Path, timezone: str | None, start: str | None) -> float | None:
    """Unix seconds of a recording's first sample: from its SoundTrap log, else its name, else `start`."""
    if (logged := _logged_start(path)) is not None:
        return logged
    audiomoth = AUDIOMOTH_ZONE.search(_opening(path, HEADER_BYTES))
    # Eight decimal digits are more often a serial number.
    if HEX_NAME.fullmatch(path.stem) and (audiomoth or not path.stem.isdigit()):
        return float(int(path.stem, 16))
    if named := _named_time(path):
        clock, own_zone = named
        try:
            return _unix_s(clock, zone(own_zone or (audiomoth[1].decode() if audiomoth else timezone)))
        except ValueError as error:
            raise InputError(f"{name_of(path)}: {error}: give the recorder's offset as --timezone") from None
    return None if start is None else parse_time(start, timezone)


def parse_time(text: str, timezone: str | None = None) -> float:
    """Unix seconds of a typed date or time, which is in `timezone` (UTC) unless it names its own."""
    found = TYPED_TIME.fullmatch(text.strip())
    if not found:
        year_last = re.match(r"\s*\d\d?[-/.]\d\d?[-/.]\d\d", text)
        problem = "is ambiguous in its order of day, month and year" if year_last else "is not a time"
        raise UsageError(f"{text!r} {problem}: write it as 2024-06-01 or 2024-06-01T14:05:05")
    try:
        clock = _clock(found)
    except ValueError as error:
        raise UsageError(f"{text!r} is not a time: {error}") from None
    try:
        return _unix_s(clock, zone(found["zone"] or timezone))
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


def _named_time(path: Path) -> tuple[datetime, str | None] | None:
    """The clock reading in a file's name, and the zone if the name has one."""
    for pattern in NAME_PATTERNS:
        for found in pattern.finditer(path.name):
            with suppress(ValueError):
                return _clock(found), (found.groupdict().get("zone") or "").lstrip("_ ") or None
    return None


def _clock(found: re.Match[str]) -> datetime:
    """A clock reading, held as if it were UTC."""
    parts = found.groupdict("0")
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    month, day, hour, minute, second = (int(parts[p]) for p in ("month", "day", "hour", "minute", "second"))
    microsecond = int(parts.get("fraction", "0").ljust(6, "0")[:6])
    return datetime(year, month, day, hour, minute, second, microsecond, UTC)


def _unix_s(clock: datetime, where: tzinfo) -> float:
    """Raises ValueError for a reading that daylight saving repeats or skips."""
    before, after = (clock.replace(tzinfo=where, fold=fold) for fold in (0, 1))
    if before.timestamp() == after.timestamp():
        return before.timestamp()
    problem = "is ambiguous" if before.timestamp() < after.timestamp() else "does not exist"
    raise ValueError(
        f"{clock:%Y-%m-%d %H:%M:%S} {problem} in {where}, whose clocks went from {before:%z} to {after:%z}"
    )


def _logged_start(path: Path) -> float | None:
    """The start in the log that a SoundTrap's software writes beside each recording."""
    beside = path.with_name(f"{path.stem}.log.xml")
    found = SOUNDTRAP_START.search(_opening(beside, LOG_BYTES))
    if not found:
        return None
    try:
        return parse_time(found[1].decode(errors="replace"))
    except UsageError:
        log.warning("%s: its start time is not ISO 8601; using the recording's name", name_of(beside))
        return None


def _opening(path: Path, count: int) -> bytes:
    """The first bytes of a file that need not be there."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(count)
    return b""
