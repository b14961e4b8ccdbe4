"""Reads the click files (`.pgdf`) of PAMGuard's binary store.

A file is a header, the objects that `pamguard_objects` reads, and a footer. Numbers are big-endian.
"""

import logging
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.formats.click_rates import rate_by_clicks, rate_by_ends
from rt_sonar.formats.opening import name_of, reading
from rt_sonar.formats.pamguard_objects import FILE_FOOTER, MODULE_HEADER, OVERHANG, decode, walk
from rt_sonar.formats.stored_clicks import StoredClicks

log = logging.getLogger(__name__)

FOOTER = struct.Struct(">iiiq8xq")  # the opening, a count of objects, and the end as a time and a sample
NEWEST_FORMAT, NEWEST_CLICK_VERSION = 7, 4
HEADER_BYTES = 4096
FIRST_PIECE_BYTES, PIECE_BYTES = 1 << 16, 1 << 21
FIRST_MS, LAST_MS = -86_400_000, 7 * 10**12  # PAMGuard dates a recording whose time it cannot tell to 1970
LONGEST_FILE_MS = 31 * 86_400_000
EARLY_MS = 600_000  # how long before a file's start, or after its end, its clicks may be stamped
ROUNDING_MS = 3
NO_CLICKS = StoredClicks._make([np.empty(0)] * len(StoredClicks._fields))  # as in most files of a store


class NotClicksError(InputError):
    """The file is PAMGuard's, but another module wrote it."""


class _Header(NamedTuple):
    file_format: int
    click_version: int
    start_ms: int
    start_sample: int
    size: int


def is_another_modules(path: Path) -> bool:
    """Whether a `.pgdf` file is sure to hold something other than clicks."""
    try:
        with reading(path) as file:
            _read_header(file, name_of(path))
    except InputError as error:
        return isinstance(error, NotClicksError)
    return False


class PamguardClicks:
    """A `ClickFile`. It does not state its rate, which is worked out unless `rate_hz` gives it."""

    def __init__(self, path: Path, rate_hz: int | None) -> None:
        self._path, self._name = path, name_of(path)
        with reading(path) as file:
            self._header = header = _read_header(file, self._name)
            self._end_ms, end_sample = _read_end(file, header)
            self.start_unix_s = header.start_ms / 1000
            self.end_unix_s = None if self._end_ms is None else self._end_ms / 1000
            length_s = (self.end_unix_s or 0) - self.start_unix_s
            by_ends = rate_by_ends(end_sample - header.start_sample, length_s)
            self.rate_hz, self.channels = rate_hz or by_ends, 0
            self.first_count: int | None = None
            first = None
            for clicks, _ in self._pieces(file):
                if len(clicks.unix_s):
                    first = first or clicks
                    self.channels = int(np.bitwise_or.reduce(clicks.channel_map)).bit_length()
                    unix_s, counted = np.r_[first.unix_s, clicks.unix_s], np.r_[first.counted, clicks.counted]
                    if found := rate_hz or rate_by_clicks(unix_s, counted, by_ends):
                        self.rate_hz, self.first_count = found, self._count_at_start(first, found)
                        return
        if first:
            raise InputError(
                f"{self._name}: the sample rate cannot be told from its clicks: give it with --click-rate HZ"
            )

    def clicks(self) -> Iterator[StoredClicks]:
        whole = damaged = 0
        with reading(self._path) as file:
            for clicks, faults in self._pieces(file):
                whole, damaged = whole + len(clicks.unix_s), damaged + faults
                if len(clicks.unix_s):
                    yield clicks
        if damaged or not self._end_ms:
            fault = "is damaged" if self._end_ms else "is cut short, or was never finished"
            log.warning("%s: it %s; reading the %d whole clicks found", self._name, fault, whole)

    def _count_at_start(self, clicks: StoredClicks, rate_hz: int) -> int:
        """The count at the file's start. The header's is often wrong, so the first click must bear it out."""
        guess = int(clicks.counted[0]) - round((clicks.unix_s[0] - self.start_unix_s) * rate_hz)
        exact = (
            count
            for count in (self._header.start_sample, 0)
            if abs(count - guess) <= ROUNDING_MS * rate_hz / 1000
        )
        return next(exact, guess)

    def _pieces(self, file: BinaryIO) -> Iterator[tuple[StoredClicks, int]]:
        """The clicks of one piece of the file after another, each with the number of faults in it."""
        position, piece_bytes = self._header.size, FIRST_PIECE_BYTES
        file_format, version, start_ms, *_ = self._header
        span_ms = start_ms - EARLY_MS, (self._end_ms or start_ms + LONGEST_FILE_MS) + EARLY_MS
        while True:
            file.seek(position)
            content = file.read(piece_bytes + OVERHANG)
            starts, stops, done, faults = walk(content, piece_bytes)
            clicks = decode(content, starts, stops, file_format, version, span_ms) if starts else NO_CLICKS
            yield clicks, faults + len(starts) - len(clicks.unix_s)
            if done is None:
                return
            position, piece_bytes = position + done, PIECE_BYTES


def _read_header(file: BinaryIO, name: str) -> _Header:
    content, position = file.read(HEADER_BYTES), 24

    def take(layout: str) -> tuple[int, ...]:
        nonlocal position
        values = struct.unpack_from(layout, content, position)
        position += struct.calcsize(layout)
        return values

    def text() -> str:
        return bytes(take(f"{take('>H')[0]}B")).decode(errors="replace")

    if content[12:position] != b"PAMGUARDDATA":
        fault = "not a file of PAMGuard's binary store" if content else "the file is empty"
        raise InputError(f"{name}: {fault}: copy it again, or leave it out")
    with suppress(struct.error):
        file_format, _, _ = int.from_bytes(content[8:12]), text(), text()
        start_ms, _, start_sample = take(">qqq")
        module, _, stream = text(), text(), text()
        if (module + stream).isprintable() and not (module.endswith("Click Detector") and stream == "Clicks"):
            raise NotClicksError(
                f"{name}: holds {stream[:60]!r} from PAMGuard's {module[:60]!r}, "
                "not a click detector's clicks: leave it out"
            )
        take(f"{take('>I')[0]}x")
        size, (_, kind, version) = position, take(">iii")
        if kind == MODULE_HEADER and FIRST_MS <= start_ms <= LAST_MS:
            if file_format > NEWEST_FORMAT or version > NEWEST_CLICK_VERSION:
                raise InputError(
                    f"{name}: has format {file_format} with clicks of version {version}, which is newer than "
                    "this release reads: upgrade rt-sonar"
                )
            return _Header(file_format, version, start_ms, start_sample, size)
    raise InputError(f"{name}: is cut short or damaged before its first click: copy it again")


def _read_end(file: BinaryIO, header: _Header) -> tuple[int | None, int]:
    """The time and the sample in the footer. The time is None if the file has no footer."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - (64 if header.file_format >= 3 else 48)))
    _, kind, _, end_ms, end_sample = FOOTER.unpack_from(file.read().ljust(FOOTER.size))
    return (
        end_ms if kind == FILE_FOOTER and 0 <= end_ms - header.start_ms <= LONGEST_FILE_MS else None,
        end_sample,
    )
