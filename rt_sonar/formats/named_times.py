"""Finds the clock reading in a file's name: by the recorders' own patterns, or by one that the user gives."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rt_sonar.errors import UsageError

_MONTH, _DAY = r"(?P<month>0[1-9]|1[0-2])", r"(?P<day>[0-3]\d)"
_CLOCK = r"(?P<hour>[0-2]\d)(?P<colon>[-_.:h]?)(?P<minute>[0-5]\d)(?:(?P=colon)|m)(?P<second>[0-5]\d)s?"
_TWELVE_HOURS = (
    r"(?P<hour>0?[1-9]|1[0-2])(?P<colon>[-_.:]?)(?P<minute>[0-5]\d)(?P=colon)(?P<second>[0-5]\d)"
    r"(?:\.(?P<fraction>\d+))?[-_ \u202f]?(?P<half>[AP])M(?![a-z\d])"
)
_DATE = rf"(?<!\d)(?P<year>19[89]\d|20\d\d)(?P<dash>[-_.]?){_MONTH}(?P=dash){_DAY}(?: at |[-_ .$T]{{0,3}})"
# After 20240601_140505, three digits are PAMGuard's milliseconds and six are a SMART's microseconds.
_FRACTION = r"(?:(?:\.|(?<=\d{8}_\d{6})_(?=(?:\d{3}|\d{6})(?!\d)))(?P<fraction>\d+))?"
# Only offsets that zones have, so that a counter such as -0001 or -02 is not taken for one.
_ZONE = (
    r"(?P<zone>[_ ]?(?:UTC|GMT)(?:[+-](?:0?\d|1[0-4])(?::?[0-5]\d)?)?|Z(?![a-z])"
    r"|[+-](?:0\d|1[0-4]):?00|[+-](?:0[2-9]|1[0-3]):?(?:30|45)|(?:\+|(?<=T\d{6})-)(?:0\d|1[0-4]))?"
)
_SHORT_DATE = rf"(?P<year>[0-4]\d){_MONTH}{_DAY}"
RECORDERS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_DATE}{_TWELVE_HOURS}{_ZONE}(?!\d)",
        rf"{_DATE}{_CLOCK}{_FRACTION}{_ZONE}(?!\d)",  # most recorders
        rf"(?<=\d{{3}}\.)(?=[1-4]){_SHORT_DATE}{_CLOCK}(?!\d)",  # SoundTrap
        rf"(?<!\d){_SHORT_DATE}[-_]{_CLOCK}(?!\d)(?=.*\.x\.\w+$)",  # HARP
        rf"(?<=WISPR_){_SHORT_DATE}_{_CLOCK}(?!\d)",
    )
]
# What each of strptime's codes can match, so that a pattern can be looked for inside a longer name.
CODES = dict.fromkeys("ymdHIMS", r"\d\d?") | {
    "Y": r"\d{4}",
    "j": r"\d{1,3}",
    "f": r"(?P<fraction>\d{1,6})",
    "b": "[a-z]{3}",
    "B": "[a-z]{3,9}",
    "p": "[AP]M",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "%": "%",
}


class Reading(NamedTuple):
    """What a clock showed, with the zone that is written beside it, if any.

    It was cut to a multiple of `resolution_s`. `rest` is the name that it stood in, without it.
    """

    clock: datetime
    zone: str
    resolution_s: float
    rest: str = ""


def recorders_reading(name: str) -> Reading | None:
    for pattern in RECORDERS:
        for found in pattern.finditer(name):
            parts = found.groupdict("")
            year, hour, fraction = int(parts["year"]), int(parts["hour"]), parts.get("fraction", "")[:6]
            if half := parts.get("half"):
                hour = hour % 12 + 12 * (half in "Pp")
            date = year + 2000 * (year < 100), int(parts["month"]), int(parts["day"])
            time = hour, int(parts["minute"]), int(parts["second"]), int(fraction.ljust(6, "0"))
            with suppress(ValueError):
                clock = datetime(*date, *time)  # noqa: DTZ001
                return Reading(clock, parts.get("zone", "").lstrip("_ "), 10 ** -len(fraction), _rest(found))
    return None


def users_reading(path: Path, pattern: str) -> Reading | None:
    """The time that a `strptime` pattern finds. Each `/` in the pattern takes in one folder above."""
    text = "/".join(path.absolute().parts[-1 - pattern.count("/") :])
    for found in compiled(pattern).finditer(text):
        with suppress(ValueError):
            clock = datetime.strptime(found[0], pattern)  # noqa: DTZ007
            digits = len(found.groupdict().get("fraction", ""))
            return Reading(clock.replace(tzinfo=None), f"{clock:%z}", 10**-digits, _rest(found))
    return None


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """The expression that finds a `strptime` pattern. Raises UsageError if it cannot give a time."""
    codes = [code for code in re.findall("%(.?)", pattern) if code != "%"]
    dated = {*codes} & {*"Yy"} and ("j" in codes or ("d" in codes and {*codes} & {*"mbB"}))
    timed = "H" in codes or {*codes} >= {*"Ip"}
    if not (dated and timed and {*codes} <= CODES.keys() and len({*codes}) == len(codes)):
        raise UsageError(
            f"the name pattern {pattern!r} must give the year, day and hour, each once, as in "
            f"'%d%m%y_%H%M%S': it may use {' '.join(f'%{code}' for code in CODES)}"
        )
    body = re.sub("%(.)|[^%]+", lambda part: CODES[part[1]] if part[1] else re.escape(part[0]), pattern)
    return re.compile(rf"(?<!\d){body}(?!\d)", re.IGNORECASE | re.ASCII)


def _rest(found: re.Match[str]) -> str:
    return found.string[: found.start()] + found.string[found.end() :]
