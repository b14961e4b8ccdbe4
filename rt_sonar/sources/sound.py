"""Continuous sound, from a recording or from an array."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rt_sonar.errors import InputError
from rt_sonar.events.internal import FLOAT_RESOLUTION, Block, Source
from rt_sonar.formats.audio import Recording
from rt_sonar.formats.start_times import parse_time, start_time
from rt_sonar.settings import MAX_CHANNELS, Analysis
from rt_sonar.sources.reader import Reader, file_of

BLOCK_BYTES = 4 << 20  # four seconds of 16 bits at 500 kHz: enough to make each block's fixed cost small


class _SoundReader(Reader):
    def items(self, span_s: float | None = None) -> Iterator[Block]:
        source = self.source
        assert source.rate_hz
        frames = BLOCK_BYTES // source.channels // (2 if source.resolution >= 2**-15 else 4)
        if span_s:
            frames = min(frames, max(1, round(span_s * source.rate_hz)))
        sample, start_s = 0, self._start_unix_s()
        for samples in self._arrays(frames):
            yield Block(
                source, sample, None if start_s is None else start_s + sample / source.rate_hz, samples
            )
            sample += len(samples)

    @abstractmethod
    def _start_unix_s(self) -> float | None: ...

    @abstractmethod
    def _arrays(self, frames: int) -> Iterator[np.ndarray]:
        """The sound as successive arrays of `frames` × channels."""


class RecordingReader(_SoundReader):
    """An audio file."""

    def __init__(self, path: Path, analysis: Analysis) -> None:
        file = file_of(path)
        self._path, self._analysis, self._recording = path, analysis, Recording(path)
        super().__init__(replace(self._recording.source, file=file))

    def close(self) -> None:
        self._recording.close()

    def _start_unix_s(self) -> float | None:
        return start_time(self._path, self._analysis.timezone, self._analysis.start)

    def _arrays(self, frames: int) -> Iterator[np.ndarray]:
        return self._recording.blocks(frames)


class ArrayReader(_SoundReader):
    """An array of frames, or of frames × channels: int16 or int32 at full scale, or floats with full scale
    1."""

    def __init__(self, samples: np.ndarray, rate_hz: int, analysis: Analysis) -> None:
        if samples.ndim not in (1, 2) or not samples.size or samples.size > MAX_CHANNELS * len(samples):
            raise InputError(f"an array of shape {samples.shape} is not frames or frames × channels")
        if samples.dtype.kind == "i" and samples.itemsize in (2, 4):
            self._dtype, resolution = f"i{samples.itemsize}", 2.0 ** (1 - 8 * samples.itemsize)
        elif samples.dtype.kind == "f":
            self._dtype, resolution = "f4", FLOAT_RESOLUTION
        else:
            raise InputError(
                f"samples of type {samples.dtype} have no full scale: make them int16, int32 or float"
            )
        self._samples, self._analysis = samples.reshape(len(samples), -1), analysis
        super().__init__(Source("array", rate_hz, self._samples.shape[1], resolution, len(samples)))

    def _start_unix_s(self) -> float | None:
        return parse_time(self._analysis.start, self._analysis.timezone) if self._analysis.start else None

    def _arrays(self, frames: int) -> Iterator[np.ndarray]:
        for start in range(0, len(self._samples), frames):
            yield self._samples[start : start + frames].astype(self._dtype, copy=False)
