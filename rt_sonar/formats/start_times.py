"""Finds when a recording began, and parses typed times and zones. The host's zone is never used."""

import logging
import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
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
        # Most recorders. `_123` is milliseconds after PAMGuard's 20240601_140505, and elsewhere a counter.
        rf"(?<!\d)(?P<year>19[89]\d|20\d\d)(?P<dash>[-_.]?){_MONTH}(?P=dash){_DAY}[-_ .$T]{{0,3}}{_CLOCK}"
        rf"(?:(?:\.|(?<=\d{{8}}_\d{{6}})_(?=\d{{3}}(?!\d)))(?P<fraction>\d+))?{_NAMED_ZONE}?(?!\d)",
        rf"\d{{3}}\.(?P<year>[1-4]\d){_MONTH}{_DAY}{_CLOCK}(?!\d)",  # SoundTrap
        rf"(?<!\d)(?P<year>[0-4]\d){_MONTH}{_DAY}[-_]{_CLOCK}(?!\d).*\.x\.\w+$",  # HARP
    )
]
# Parts a typed time into date, time of day and zone. `fromisoformat` alone takes 2024-06-01+02:00 for 2 a.m.
TYPED_PARTS = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8})(?!-)"
    r"(?:[T_, ]+(?!\d{7})([\d:]{6,8}[.,]\d+|[\d:]{1,8}))? *([-+ZUG].*)?",
    re.IGNORECASE,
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
    # A name of eight decimal digits is taken for a serial number, unless an AudioMoth wrote the file.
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


def _named_time(path: Path) -> tuple[datetime, str] | None:
    """Finds the clock reading in a file's name, with the zone that follows it, which may be empty."""
    for pattern in NAME_PATTERNS:
        for found in pattern.finditer(path.name):
            with suppress(ValueError):
                parts = found.groupdict("")
                year = "20" * (len(parts["year"]) == 2) + parts["year"]
                text = "{month}{day}T{hour}{minute}{second}.".format(**parts) + (parts.get("fraction") or "0")
                return datetime.fromisoformat(year + text), parts.get("zone", "").lstrip("_ ")
    return None


def _unix_s(clock: datetime, where: tzinfo) -> float:
    """Converts a clock reading to Unix seconds. Raises ValueError if daylight saving repeats or skips it."""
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
    """Reads a file's first bytes, or none if it is missing or unreadable."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(count)
    return b""
