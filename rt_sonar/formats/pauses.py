"""Finds the pauses that HARPs and triggered AudioMoths leave out of their files."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from rt_sonar.formats.wav_metadata import RawFile

HARP_ROUNDING_S = 0.002  # Raw files are stamped to the millisecond, so a shorter pause is none.
# An AudioMoth writes one block in place of many: their count as 32 samples of ±1, low bit first, and zeros.
BLOCK_FRAMES = 256
COUNT = re.compile(rb"(?:\x01\0|\xff\xff){31}\xff\xff")
COUNT_BYTES = 64
ZEROS = bytes(2 * BLOCK_FRAMES - COUNT_BYTES)
SOUND = re.compile(rb"[^\0]|\Z")
SEARCHED_BYTES = 1 << 20


class Take(NamedTuple):
    """Unbroken sound: a file's frames from `first` to before `stop`.

    Frame n of them was recorded `n + paused` samples after the file's start.
    """

    first: int
    stop: int
    paused: int = 0


def harp_takes(raw_files: Sequence[RawFile], frame_bytes: int, frames: int, rate_hz: int) -> list[Take]:
    """Joins the raw files that follow on from each other.

    A raw file whose time cannot be right is taken to follow on: one that has none, or begins before the last
    has ended, or after both of the next two.
    """
    takes, first, start = [Take(0, frames)], 0, raw_files[0].clock
    for index, raw in enumerate(raw_files):
        following = [later.clock for later in raw_files[index + 1 : index + 3] if later.clock]
        if start and raw.clock and takes[-1].first < first < frames:
            paused = round((raw.clock - start).total_seconds() * rate_hz) - first
            too_late = len(following) == 2 and raw.clock > max(following) > start
            if paused > takes[-1].paused + HARP_ROUNDING_S * rate_hz and not too_late:
                takes[-1:] = takes[-1]._replace(stop=first), Take(first, frames, paused)
        first += raw.size_bytes // frame_bytes
    return takes


def audiomoth_takes(file: BinaryIO, start: int, frames: int) -> list[Take]:
    """The sound between the blocks that stand for pauses, in 16-bit samples from byte `start`."""
    takes = [Take(0, frames)]
    for frame, blocks in _pause_blocks(file, start, 2 * frames):
        paused = takes[-1].paused + (blocks - 1) * BLOCK_FRAMES
        takes[-1:] = takes[-1]._replace(stop=frame), Take(frame + BLOCK_FRAMES, frames, paused)
    return takes


def _pause_blocks(file: BinaryIO, start: int, size: int) -> Iterator[tuple[int, int]]:
    """Each such block's first frame, and the number of blocks that it stands for."""
    for offset in range(0, size, SEARCHED_BYTES):
        file.seek(start + offset)
        content, zeros = file.read(min(SEARCHED_BYTES + 2 * BLOCK_FRAMES - 1, size - offset)), COUNT_BYTES
        while (zeros := content.find(ZEROS, zeros)) >= 0:
            if zeros % 2 == 0 and (count := COUNT.match(content, zeros - COUNT_BYTES)):
                bits = np.packbits(np.frombuffer(count[0], "<i2") > 0, bitorder="little")
                yield (offset + count.start()) // 2, max(1, int.from_bytes(bits.tobytes(), "little"))
            zeros = next(SOUND.finditer(content, zeros + len(ZEROS))).start()
