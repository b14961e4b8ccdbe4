"""What recorders write into a WAV file's chunks: GUANO, a HARP's raw files, and an AudioMoth's comment."""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from rt_sonar.formats.named_times import Reading

CHUNKS = frozenset({b"fmt ", b"guan", b"harp", b"LIST"})
FIRST_YEAR = 1980  # An earlier time is that of a clock that was never set.

HARP_HEADER = struct.Struct("<B35xH18x")  # its version, and the number of raw files
HARP_RAW_FILE = struct.Struct("<6BH4xI4xI8x")  # its start from year to millisecond, its bytes, and its rate
GUANO_FIELD = re.compile(rb"^[ \t]*(Timestamp|TE|Samplerate)[ \t]*:[ \t]*([ -~]+)", re.MULTILINE)
AUDIOMOTH = re.compile(rb"Recorded at [\d:./ ]{19,30}\((UTC(?:[+-](?:0?\d|1[0-4])(?::[0-5]\d)?)?)\)([^\0]*)")


class RawFile(NamedTuple):
    """One of the recordings that follow each other in a HARP file. `clock` is None if it is no date."""

    clock: datetime | None
    size_bytes: int
    rate_hz: int


class WavMetadata:
    """Reads the bodies of `CHUNKS`. What is missing or makes no sense is taken as not stated."""

    def __init__(self, chunks: Mapping[bytes, bytes] = {}, channels: int = 1) -> None:
        self._format = chunks.get(b"fmt ", b"")
        self._guano = {key: value.decode() for key, value in GUANO_FIELD.findall(chunks.get(b"guan", b""))}
        self.raw_files = _raw_files(chunks.get(b"harp", b""), channels)
        comment = AUDIOMOTH.search(chunks.get(b"LIST", b""))
        self.audiomoth_zone = comment[1].decode() if comment else None
        self.triggered = bool(comment and b"threshold was" in comment[2])

    @property
    def has_24_bits_in_4_bytes(self) -> bool:
        """Whether the samples are plain integers that are narrower than their place, as `arecord` writes."""
        if len(self._format) < 16:
            return False
        kind, channels, frame_bytes, bits = struct.unpack_from("<HH8xHH", self._format)
        return (kind, frame_bytes, bits) == (1, 4 * channels, 24)

    def true_rate_hz(self, stated_hz: int) -> int:
        """The rate at which the sound was sampled. The header may state a lower one, for listening."""
        if self.raw_files and self.raw_files[0].rate_hz:
            return self.raw_files[0].rate_hz
        with suppress(KeyError, ValueError, OverflowError):
            expansion = float(self._guano[b"TE"])
            # Some programs put the true rate in the header as well, and leave the expansion as it was.
            if expansion > 1 and self._guano.get(b"Samplerate", "").strip() != str(stated_hz):
                return round(stated_hz * expansion)
        return stated_hz

    def reading(self) -> Reading | None:
        """The time of the first sample."""
        if self.raw_files and (first := self.raw_files[0].clock):
            return Reading(first, "", 0.001)
        with suppress(KeyError, ValueError):
            text = self._guano[b"Timestamp"].strip()
            clock, fraction = datetime.fromisoformat(text), re.search(r":\d\d(?:\.(\d+))?(?!:)", text)
            if fraction and clock.year >= FIRST_YEAR:
                digits = len(fraction[1] or "") if clock.microsecond else 0
                return Reading(clock.replace(tzinfo=None), f"{clock:%z}", 10 ** -min(digits, 6))
        return None


def _raw_files(harp: bytes, channels: int) -> list[RawFile]:
    if len(harp) < HARP_HEADER.size:
        return []
    version, count = HARP_HEADER.unpack_from(harp)
    extra = 4 * channels * (version == 2)  # Version 2 adds a float for each channel, to each of the parts.
    places = range(HARP_HEADER.size + extra, len(harp) - HARP_RAW_FILE.size + 1, HARP_RAW_FILE.size + extra)
    raw_files = []
    for place in places[:count]:
        year, month, day, hour, minute, second, ms, size_bytes, rate_hz = HARP_RAW_FILE.unpack_from(
            harp, place
        )
        clock = None
        with suppress(ValueError):
            clock = datetime(2000 + year, month, day, hour, minute, second, 1000 * ms)  # noqa: DTZ001
        raw_files.append(RawFile(clock, size_bytes, rate_hz))
    return raw_files
