"""Finds and decodes the clicks in a piece of a PAMGuard file.

Each object starts with its length and its type. Only the walk from one to the next is a Python loop: the
clicks' fields are read as columns.
"""

import re
import struct

import numpy as np

from rt_sonar.formats.stored_clicks import StoredClicks

CLICK, FILE_FOOTER, MODULE_HEADER = 1000, -2, -3
OTHER_TYPES = range(-6, -2)  # the module's header and footer, and measures of the background
FOOTER_LENGTHS = (36, 48, 64)
OPENING = struct.Struct(">ii")
LARGEST = (1 << 19) - 1  # bytes in an object
OVERHANG = LARGEST + OPENING.size  # what a piece needs beyond the place where its last object starts
CLICK_OPENING = re.compile(rb"\0[\0-\7]..\0\0\x03\xe8", re.DOTALL)
LOUDEST = 1e9  # of full scale; a filter's gain can take a click over 1

# The flags that say which of the fields that all modules share an object has
NANOSECONDS, CHANNEL_MAP, UID, START_SAMPLE, LENGTH, BAND, DURATION, DELAYS = (
    1 << bit for bit in range(1, 9)
)
SEQUENCE_MAP, LEVELS = 0x400, 0x3800


def walk(content: bytes, limit: int) -> tuple[list[int], list[int], int | None, int]:
    """Finds where the clicks that start before `limit` start and stop.

    Also returns where the next piece begins, or None at the file's end, and the number of faults. After a
    fault it goes on at the next bytes that look like the opening of a click.
    """
    starts: list[int] = []
    stops: list[int] = []
    position, faults, last, unpack = 0, 0, len(content) - OPENING.size, OPENING.unpack_from
    while True:
        length, kind = unpack(content, position) if position <= last else (0, 0)
        if OPENING.size < length <= LARGEST and (kind == CLICK or kind in OTHER_TYPES):
            if position >= limit:
                return starts, stops, position, faults
            if kind == CLICK:
                starts.append(position)
                stops.append(position + length)
            position += length
            continue
        if kind == FILE_FOOTER and length in FOOTER_LENGTHS:
            return starts, stops, None, faults
        # The fault may lie in the click just before, whose length then says too much.
        suspect, faults = bool(stops) and stops[-1] == position, faults + 1
        found = suspect and CLICK_OPENING.search(content, starts[-1] + 1, position + OPENING.size - 1)
        if found:
            stops[-1] = found.start()
        elif not (found := CLICK_OPENING.search(content, position + 1)):
            return starts, stops, last if len(content) == limit + OVERHANG else None, faults
        position = found.start()


def decode(
    content: bytes,
    starts: list[int],
    stops: list[int],
    file_format: int,
    version: int,
    span_ms: tuple[int, int],
) -> StoredClicks:
    """The clicks that are whole and make sense. `version` is the click detector's."""
    fields = _Fields(content, np.array(starts, np.int64) + OPENING.size)
    stamp_ms = fields.take(">i8")
    flags = fields.take(">u2") if file_format >= 3 else np.full(len(starts), (file_format == 2) * 6)
    flags &= -1 if file_format >= 6 else ~SEQUENCE_MAP if file_format >= 4 else BAND - 1
    fields.skip(8, flags & NANOSECONDS)
    channel_map = fields.take(">u4", flags & CHANNEL_MAP)
    uid = fields.take(">i8", flags & UID)
    counted = fields.take(">i8", flags & START_SAMPLE)
    length = fields.take(">i4", flags & LENGTH)
    fields.skip(8, flags & BAND)
    fields.skip(4, flags & DURATION)
    fields.skip_floats(flags & DELAYS)
    fields.skip(4 * np.bitwise_count(flags & (SEQUENCE_MAP | LEVELS)))
    own_bytes = fields.take(">i4")
    own_stop = fields.position + own_bytes

    if version < 4:
        counted, channel_map = fields.take(">i8"), fields.take(">u4")
    fields.skip(6 + 4 * (version >= 2))  # the channels that triggered, the click's type, and its flags
    for _ in range((version < 4) + 1 + (version >= 3)):  # its delays, its angles, and their errors
        fields.skip_floats()
    if version < 4:
        length = fields.take(">u2")
    peak, first = fields.take(">f4"), fields.position

    stop = first + length * np.bitwise_count(channel_map)
    whole = (stop > first) & (stop <= np.minimum(stops, len(content))) & (peak >= 0) & (peak < LOUDEST)
    whole &= (stamp_ms >= span_ms[0]) & (stamp_ms <= span_ms[1]) & (counted >> 59 == counted >> 63)
    whole &= (stop == own_stop) | (file_format < 2)  # The first formats count these bytes in two ways.
    columns = stamp_ms / 1000, counted, uid, channel_map, length, peak / 127, first
    return StoredClicks._make([*(column[whole] for column in columns), np.frombuffer(content, np.int8)])


class _Fields:
    """Reads one field after another from many objects at once. Past the content's end, it reads nonsense."""

    def __init__(self, content: bytes, position: np.ndarray) -> None:
        self._content, self.position = content.ljust(8), position

    def take(self, layout: str, present: np.ndarray | int = 1) -> np.ndarray:
        """The next field as int64 or float64. It is 0 in the objects in which it is not `present`."""
        dtype = np.dtype(layout)
        at_every_byte = np.ndarray(len(self._content) - dtype.itemsize + 1, dtype, self._content, strides=1)
        with np.errstate(invalid="ignore"):
            values = at_every_byte[np.minimum(self.position, len(at_every_byte) - 1)]
            values = values.astype(np.float64 if dtype.kind == "f" else np.int64)
        self.skip(dtype.itemsize, present)
        return np.where(present, values, 0)

    def skip(self, size: np.ndarray | int, present: np.ndarray | int = 1) -> None:
        self.position = self.position + np.where(present, size, 0)

    def skip_floats(self, present: np.ndarray | int = 1) -> None:
        """Skips a count and that many floats."""
        self.skip(4 * self.take(">u2", present))
