"""Reads `NAME.log.xml`, which a SoundTrap's software writes beside each recording that it unpacks."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rt_sonar.errors import InputError
from rt_sonar.formats.opening import name_of, reading

LOG_BYTES = 1 << 20
# A log can hold NUL bytes and lack its end, so it is searched and not parsed as XML.
STREAM = re.compile(rb'<CFG ID="(\d+)"((?:(?!<CFG).){,2000}?)</CFG>', re.DOTALL)
SETTING = re.compile(rb"<(SUFFIX|FS|BLKLEN)(?: [^>]{,40})?>\s*(\w{1,9})\s*<")
EVENT = re.compile(rb'(?:<PROC_EVENT ID="(\d+)">\s*)?<WavFileHandler (\w+)="([^"]{,40})"')


class SoundTrapLog(NamedTuple):
    """What a log says of one of its files, by the log's own names."""

    name: str
    facts: dict[str, str]

    def number(self, fact: str) -> int | None:
        found = re.match(r"\d{1,15}", self.facts.get(fact, ""))
        return int(found[0]) if found else None


def read_log(recording: Path, suffix: str = "wav") -> SoundTrapLog:
    """The facts about the file with this suffix in the log beside a recording. There may be none."""
    path, content = recording.with_name(f"{recording.stem}.log.xml"), b""
    with suppress(InputError, OSError):
        if path.is_file():
            with reading(path) as file:
                content = file.read(LOG_BYTES).replace(b"\0", b"")
    streams = {number: dict(SETTING.findall(body)) for number, body in STREAM.findall(content)}
    own = next(
        (number for number, settings in streams.items() if settings.get(b"SUFFIX") == suffix.encode()), None
    )
    facts = streams[own] if own else {}
    for number, fact, value in EVENT.findall(content):
        if number == own or (suffix == "wav" and not (own and number)):
            facts.setdefault(fact, value)
    return SoundTrapLog(
        name_of(path), {fact.decode(): value.decode(errors="replace") for fact, value in facts.items()}
    )
