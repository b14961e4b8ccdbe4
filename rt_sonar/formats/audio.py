"""Reads recordings block by block.

libsndfile says what a file's samples are, and decodes the compressed kinds. Uncompressed ones are read
from where `sample_span` finds them, because libsndfile believes the sizes in a header.
"""

import io
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import soundfile

from rt_sonar.errors import InputError
from rt_sonar.events.internal import Source
from rt_sonar.formats import pcm
from rt_sonar.formats.opening import name_of, reading
from rt_sonar.formats.pauses import Take, audiomoth_takes, harp_takes
from rt_sonar.formats.sample_span import LAYOUTS, Container, ContainerError, Span
from rt_sonar.formats.wav_metadata import CHUNKS, WavMetadata
from rt_sonar.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ

log = logging.getLogger(__name__)

AUDIO_SUFFIXES = frozenset({".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".flac"})
FLAC_OPENINGS = (b"fLaC", b"ID3")
UNKNOWN_LENGTH = 2**63 - 1
TRIGGERED_NAME = re.compile(r"\d{8}_\d{6}T$")


class Encoding(NamedTuple):
    """A sample's type in a block, its bits of resolution, and its stored size in bytes."""

    dtype: str
    bits: int
    width: int | None = None  # None if they are compressed


ENCODINGS = {
    "PCM_S8": Encoding("int16", 8, 1),
    "PCM_U8": Encoding("int16", 8, 1),
    "ALAW": Encoding("int16", 12, 1),
    "ULAW": Encoding("int16", 13, 1),
    "PCM_16": Encoding("int16", 16, 2),
    "PCM_24": Encoding("int32", 24, 3),
    "PCM_32": Encoding("int32", 32, 4),
    "FLOAT": Encoding("float32", 25, 4),
    "DOUBLE": Encoding("float32", 25, 8),
}
COMPRESSED = Encoding("int16", 16)
LOW_24_BITS = Encoding("int32", 24, 4)  # ALSA's S24_LE


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    """Decodes a file from start to end with libsndfile."""

    def __init__(self, path: Path) -> None:
        # The path is absolute so that "-" is not standard input, and bytes so that it need not be UTF-8.
        super().__init__(path.absolute() if os.name == "nt" else bytes(path.absolute()))

    def seekable(self) -> bool:
        """Keeps soundfile from seeking after each read, which fails in a FLAC of unknown length."""
        return False


class Recording:
    """An audio file, open for one pass. A fault that can be mended is logged when it is read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._name = name_of(path)
        self._span, chunks = self._find_samples()
        try:
            self._decoder = _Decoder(path)
        except soundfile.LibsndfileError as error:
            raise self._damaged(error.error_string.rstrip(".")) from None
        self._encoding = ENCODINGS.get(self._decoder.subtype, COMPRESSED)
        self.metadata = WavMetadata(chunks, self._decoder.channels)
        try:
            if self._span and self.metadata.has_24_bits_in_4_bytes and self._is_low_aligned(self._span):
                self._encoding = LOW_24_BITS
            self.source = self._describe()
        except InputError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoder.close()

    @property
    def is_divisible(self) -> bool:
        """Whether each sample can be read without the others, as a compressed one cannot."""
        return bool(self._span and self._encoding.width)

    @property
    def is_triggered(self) -> bool:
        """Whether an AudioMoth may have left quiet out of it. Only a search of the whole file can tell."""
        marked = self.metadata.triggered or bool(TRIGGERED_NAME.search(self._path.stem))
        return marked and self.is_divisible and (self._encoding.width, self.source.channels) == (2, 1)

    def takes(self) -> list[Take]:
        """The unbroken runs of sound, between which the recorder paused. Most files are one."""
        frames, rate_hz = self.source.frames or UNKNOWN_LENGTH, self.source.rate_hz
        if self._span and self._encoding.width and rate_hz:
            if raw_files := self.metadata.raw_files:
                return harp_takes(raw_files, self._encoding.width * self.source.channels, frames, rate_hz)
            if self.is_triggered:
                with reading(self._path) as file:
                    return audiomoth_takes(file, self._span.start, frames)
        return [Take(0, frames)]

    def blocks(self, frames: int, first: int = 0, stop: int = UNKNOWN_LENGTH) -> Iterator[np.ndarray]:
        """Yields new arrays of `frames` × channels, the last one shorter, as int16, int32 or float32.

        They run from frame `first` to before `stop`.
        """
        if self._span and self._span.fault and first == 0 and stop >= (self.source.frames or 0):
            self._note(self._span.fault, self.source.frames or 0)
        if self._span and self._encoding.width:
            places = range(first, min(stop, self.source.frames or 0), frames)
            return self._stored_blocks(self._span.start, self._encoding.width, places)
        return self._decoded_blocks(frames, first, stop)

    def _find_samples(self) -> tuple[Span | None, dict[bytes, bytes]]:
        """Finds the bytes that hold the samples, and the metadata. Only its decoder can read a FLAC."""
        with reading(self._path) as file:
            opening = file.read(4)
            if not opening:
                raise InputError(f"{self._name}: the file is empty: copy it again, or leave it out")
            if opening.startswith(FLAC_OPENINGS):
                return None, {}
            if opening not in LAYOUTS:
                raise InputError(f"{self._name}: not a WAV, RF64, W64, AIFF or FLAC file: convert it to one")
            try:
                container = Container(file, LAYOUTS[opening])
                return (span := container.samples()), container.metadata(span, CHUNKS)
            except ContainerError as error:
                raise InputError(f"{self._name}: {error}") from None

    def _is_low_aligned(self, span: Span) -> bool:
        """Whether the first samples of 24 bits lie in the low three of their four bytes."""
        with reading(self._path) as file:
            file.seek(span.start)
            stored = file.read(min(1 << 16, span.end - span.start))
        return set(stored[3::4]) <= {0, 255} and (any(stored[::4]) or not any(stored))

    def _describe(self) -> Source:
        channels, frames = self._decoder.channels, self._decoder.frames
        rate_hz = self.metadata.true_rate_hz(self._decoder.samplerate)
        if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise self._damaged(f"a sample rate of {rate_hz} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ}")
        if channels > MAX_CHANNELS:
            raise self._damaged(f"{channels} channels are more than {MAX_CHANNELS}")
        if self._span and self._encoding.width:
            frames = (self._span.end - self._span.start) // (self._encoding.width * channels)
        elif self._span and self._span.fault:
            raise self._damaged(f"{self._span.fault}, which cannot be mended in {self._decoder.subtype}")
        if not frames:
            raise InputError(f"{self._name}: has a header but no samples: leave it out")
        resolution = 2.0 ** (1 - self._encoding.bits)
        return Source(self._name, rate_hz, channels, resolution, None if frames == UNKNOWN_LENGTH else frames)

    def _stored_blocks(self, start: int, width: int, places: range) -> Iterator[np.ndarray]:
        channels = self.source.channels
        with reading(self._path) as file:
            file.seek(start + places.start * channels * width)
            for done in places:
                stored = np.empty(min(places.step, places.stop - done) * channels * width, np.uint8).data
                if file.readinto(stored) < len(stored):
                    raise InputError(f"{self._name}: shrank while being read: try again once it is written")
                yield self._samples(stored, width).reshape(-1, channels)

    def _samples(self, stored: memoryview, width: int) -> np.ndarray:
        """Converts stored bytes to samples. libsndfile converts 8-bit ones, which may be µ-law or A-law."""
        if self._encoding == LOW_24_BITS:
            return np.asarray(pcm.decode(stored, width, self._encoding.dtype) << 8)
        if width == 1:
            raw = {"format": "RAW", "subtype": self._decoder.subtype, "channels": 1, "samplerate": 1}
            return np.asarray(soundfile.read(io.BytesIO(stored), dtype=self._encoding.dtype, **raw)[0])
        order = self._decoder.endian
        big_endian = order == "BIG" or (order == "FILE" and self._decoder.format == "AIFF")
        return pcm.decode(stored, width, self._encoding.dtype, big_endian)

    def _decoded_blocks(self, frames: int, first: int, stop: int) -> Iterator[np.ndarray]:
        done, broken = first, False
        while not broken:
            if done >= stop:
                return
            block = np.empty((min(frames, stop - done), self.source.channels), self._encoding.dtype)
            try:
                if done == first > 0:
                    self._decoder.seek(first)
                count = len(self._decoder.read(out=block))
            except soundfile.LibsndfileError:
                count, broken = min(self._position(done) - done, len(block)), True
            if count <= 0:
                break
            done += count
            yield block[:count]
        if not broken and done >= (self.source.frames or 1):
            return
        if not done or self._goes_on_after(done):
            raise InputError(
                f"{self._name}: is damaged at {done / (self.source.rate_hz or 1):.3f} s, "
                "and the rest was not read: copy it again"
            )
        self._note("it is cut short, or damaged at its end", done)

    def _position(self, otherwise: int) -> int:
        """The frame that the decoder has reached, if it can still say."""
        try:
            return int(self._decoder.tell())
        except soundfile.LibsndfileError:
            return otherwise

    def _goes_on_after(self, frame: int) -> bool:
        """Whether samples can be decoded past a failure, which tells a damaged file from a truncated one."""
        last = (self.source.frames or UNKNOWN_LENGTH) - 1
        for later in {min(frame + 2**power, last) for power in range(10, 37)}:
            with suppress(soundfile.LibsndfileError), _Decoder(self._path) as decoder:
                if decoder.seek(later) == later and len(decoder.read(1)):
                    return True
        return False

    def _note(self, fault: str, frames: int) -> None:
        log.warning("%s: %s; reading the %d frames found", self._name, fault, frames)

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self._name}: its header is unusable ({cause}): copy it again, or leave it out")
