"""Finds where the samples of a WAV, RF64, W64 or AIFF file really lie, whatever its header says.

A recorder fills in the sizes last, so a dead battery leaves them wrong, and past 4 GiB they wrap.
A size is believed when all that follows it is metadata or padding. The file is never changed.
"""

import os
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice, takewhile
from typing import BinaryIO, Literal, NamedTuple

WRAP = 2**32
MAX_CHUNKS = 1000  # the most that are followed before the samples, and again after them
TAIL_BYTES = 2**16  # how far from the end metadata is looked for, when no size leads to it
MAX_METADATA_BYTES = 2**22
MAX_FALSE_STARTS = 20  # how many chunk names are tried there, as samples can spell one by chance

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

    @property
    def first_chunk(self) -> int:
        return self.header_bytes + self.name_bytes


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


class ContainerError(Exception):
    """Says why a file's samples cannot be found."""


class Container:
    """A file made of chunks."""

    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        self._file = file
        self._layout = layout
        self._size = file.seek(0, os.SEEK_END)

    def samples(self) -> Span:
        """Finds the samples, trusting the declared size only if the rest of the file bears it out."""
        start, end, _ = self._declared_samples()
        if end > self._size:
            return Span(start, self._metadata_start(start), "it is cut short, or was never finished")
        wraps = (self._size - end) // WRAP
        end += wraps * WRAP
        if self._read(self._padded(end), 4) == b"RIFF":
            raise ContainerError("holds two recordings joined end to end: save each as its own file")
        if self._ends_samples(start, end):
            return Span(start, end, "its header cannot count past 4 GiB" if wraps else None)
        return Span(start, self._metadata_start(end), "its header was never finished")

    def metadata(self, span: Span, names: Collection[bytes]) -> dict[bytes, bytes]:
        """The body of the first chunk with each of these names, before the samples or after them."""
        before = takewhile(lambda chunk: chunk.start < span.start, self._chunks(self._layout.first_chunk))
        after = (chunk for position in {span.end, self._padded(span.end)} for chunk in self._chunks(position))
        bodies: dict[bytes, bytes] = {}
        for name, start, end in chain(before, takewhile(lambda chunk: any(chunk.name), after)):
            if name in names and name not in bodies:
                bodies[name] = self._read(start, max(0, min(end - start, MAX_METADATA_BYTES)))
        return bodies

    def _declared_samples(self) -> Span:
        long_size = None
        for name, start, end in self._chunks(self._layout.first_chunk):
            if name == b"ds64":
                long_size = self._number(start + 8, 8)
            elif name == self._layout.samples_chunk:
                if name == b"SSND":
                    start += 8 + self._number(start, 4)
                if start <= self._size:
                    return Span(start, max(start, end) if long_size is None else start + long_size)
                break
        raise ContainerError("is cut short or damaged before its first sample: copy it again")

    def _ends_samples(self, start: int, end: int) -> bool:
        """Whether the samples really stop at `end`, so that only metadata or padding follows."""
        rest = self._size - end
        if rest < self._layout.header_bytes:
            return True
        if rest < end - start and next(self._chunks(0)).end == self._size:
            return True  # the outer size is exact, so the writer did finish
        # Some writers leave out the pad byte after an odd size.
        if any(map(self._is_metadata, {end, self._padded(end)})):
            return True
        return end > start and self._blank(self._padded(end))

    def _is_metadata(self, position: int) -> bool:
        opening = self._read(position, 8)
        id3v1 = opening.startswith(b"TAG") and position + ID3V1_BYTES == self._size
        known = id3v1 or METADATA.match(opening) or APPENDED_TAG.match(opening)
        return bool(known) or self._only_chunks_from(position)

    def _metadata_start(self, earliest: int) -> int:
        """Finds where the metadata at the file's end begins. Without any, returns the file's size."""
        offset = max(earliest, self._size - TAIL_BYTES)
        for found in islice(METADATA.finditer(self._read(offset, TAIL_BYTES)), MAX_FALSE_STARTS):
            if self._only_chunks_from(offset + found.start()):
                return offset + found.start()
        return self._size

    def _only_chunks_from(self, position: int) -> bool:
        """Whether whole chunks run from here exactly to the file's end, which samples hardly ever mimic."""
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
