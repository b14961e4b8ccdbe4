"""Where the samples of a WAV, RF64, W64 or AIFF file really lie, whatever its header says.

A recorder fills in the sizes last, so a dead battery leaves them wrong, and past 4 GiB they wrap.
A size is believed when all that follows it is metadata or padding. The file is never changed.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, Literal, NamedTuple

WRAP = 2**32
MAX_CHUNKS = 1000  # before the samples, and after them
TAIL_BYTES = 2**20  # how far from the end metadata is looked for, when no size leads to it

CHUNK_NAME = re.compile(rb"[ -~]{4}")
METADATA = re.compile(
    rb"LIST|list|JUNK|junk|PAD |FLLR|guan|wamd|_PMX|XMP |iXML|axml|bext|cue |smpl|PEAK|id3 |ID3 "
    rb"|ANNO|APPL|COMT|MARK|NAME"
)
APPENDED_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX")
ID3V1_BYTES = 128


class Layout(NamedTuple):
    """How a container writes its chunks: a name, a size, and a body padded to `alignment`."""

    byte_order: Literal["little", "big"]
    samples_chunk: bytes = b"data"
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counted_header_bytes: int = 0

    @property
    def header_bytes(self) -> int:
        return self.name_bytes + self.size_bytes


LAYOUTS = {
    b"RIFF": Layout("little"),
    b"RF64": Layout("little"),
    b"RIFX": Layout("big"),
    b"FORM": Layout("big", b"SSND"),
    b"riff": Layout("little", name_bytes=16, size_bytes=8, alignment=8, counted_header_bytes=24),
}


class Chunk(NamedTuple):
    name: bytes
    start: int
    end: int


class Span(NamedTuple):
    """The bytes that hold samples. `fault` says how the header differs, if it does."""

    start: int
    end: int
    fault: str | None = None


class Container:
    """A file made of chunks."""

    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        self._file = file
        self._layout = layout
        self._size = file.seek(0, os.SEEK_END)

    def samples(self) -> Span | None:
        """None if the file ends, or stops making sense, before its samples begin."""
        declared = self._declared_samples()
        if declared is None or declared.start > self._size:
            return None
        start, end, _ = declared
        if end > self._size:
            return Span(start, self._metadata_start(start), "it is cut short, or was never finished")
        wraps = (self._size - end) // WRAP
        end += wraps * WRAP
        if self._read(self._padded(end), 4) == b"RIFF":
            return Span(start, end, "a second recording is joined to its end, and is left out")
        if self._ends_samples(start, end):
            return Span(start, end, "its header cannot count past 4 GiB" if wraps else None)
        return Span(start, self._metadata_start(end), "its header was never finished")

    def _declared_samples(self) -> Span | None:
        long_size = None
        for name, start, end in self._chunks(self._layout.header_bytes + self._layout.name_bytes):
            if name == b"ds64":
                long_size = self._number(start + 8, 8)
            elif name == self._layout.samples_chunk:
                if name == b"SSND":
                    start += 8 + self._number(start, 4)
                return Span(start, max(start, end) if long_size is None else start + long_size)
        return None

    def _ends_samples(self, start: int, end: int) -> bool:
        rest = self._size - end
        if rest < self._layout.header_bytes:
            return True
        if rest < end - start and next(self._chunks(0)).end == self._size:
            return True  # the outer size is exact, so the writer did finish
        # Some writers leave out the pad byte after an odd size.
        for position in {end, self._padded(end)}:
            opening = self._read(position, 8)
            if METADATA.match(opening) or APPENDED_TAG.match(opening) or self._only_chunks_from(position):
                return True
        return (rest == ID3V1_BYTES and self._read(end, 3) == b"TAG") or (end > start and self._blank(end))

    def _metadata_start(self, earliest: int) -> int:
        """Where the chunks that close the file begin, or else its size."""
        offset = max(earliest, self._size - TAIL_BYTES)
        for found in islice(METADATA.finditer(self._read(offset, TAIL_BYTES)), MAX_CHUNKS):
            if self._only_chunks_from(offset + found.start()):
                return offset + found.start()
        return self._size

    def _only_chunks_from(self, position: int) -> bool:
        """Samples can look like one chunk's header, but not like chunks that end just where the file does."""
        for name, start, end in self._chunks(position):
            if end < start or (self._layout.name_bytes == 4 and not CHUNK_NAME.match(name)):
                break
            if end <= self._size <= self._padded(end):
                return True
        return False

    def _blank(self, position: int) -> bool:
        """Whether the rest is unwritten space: zeros, or the ones of erased flash memory."""
        self._file.seek(position)
        pieces = iter(lambda: self._file.read(2**16), b"")
        return all(piece in (bytes(len(piece)), b"\xff" * len(piece)) for piece in pieces)

    def _chunks(self, position: int) -> Iterator[Chunk]:
        layout = self._layout
        for _ in range(MAX_CHUNKS):
            start = position + layout.header_bytes
            if start > self._size:
                return
            size = self._number(position + layout.name_bytes, layout.size_bytes) - layout.counted_header_bytes
            yield Chunk(self._read(position, 4), start, start + size)
            position = self._padded(start + max(size, 0))

    def _padded(self, position: int) -> int:
        return position + -position % self._layout.alignment

    def _number(self, position: int, count: int) -> int:
        return int.from_bytes(self._read(position, count), self._layout.byte_order)

    def _read(self, position: int, count: int) -> bytes:
        self._file.seek(position)
        return self._file.read(count)
