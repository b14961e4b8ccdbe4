"""Continuous sound, from a recording or from an array."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rt_sonar.errors import InputError
from rt_sonar.events.internal import FLOAT_RESOLUTION, Block, Joint, Source
from rt_sonar.formats.audio import Recording
from rt_sonar.formats.start_times import Stamp, stamp_of
from rt_sonar.settings import MAX_CHANNELS, Analysis
from rt_sonar.sources.reader import Reader, TimedReader, file_of, given_start

BLOCK_BYTES = 8 << 20  # eight seconds of 16 bits at 500 kHz: enough to make each block's fixed cost small


def _block_frames(source: Source, span_s: float | None) -> int:
    assert source.rate_hz
    frames = BLOCK_BYTES // source.channels // (2 if source.resolution >= 2**-15 else 4)
    return min(frames, max(1, round(span_s * source.rate_hz))) if span_s else frames


def _block(source: Source, start_s: float | None, sample: int, samples: np.ndarray, paused: int = 0) -> Block:
    assert source.rate_hz
    return Block(
        source, sample, None if start_s is None else start_s + sample / source.rate_hz, samples, paused
    )


class RecordingReader(TimedReader):
    """An audio file. Its samples are counted as time passed, through the pauses that it leaves out."""

    def __init__(self, path: Path, analysis: Analysis) -> None:
        file = file_of(path)
        self._path, self._recording = path, Recording(path)
        self._takes, source = self._recording.takes(), replace(self._recording.source, file=file)
        if source.frames and (paused := self._takes[-1].paused):
            frames = source.frames + paused
            source = replace(source, frames=frames, joint=Joint(0, frames, 0, frames))
        super().__init__(source, analysis)

    def close(self) -> None:
        self._recording.close()

    def stamp(self) -> Stamp | None:
        return stamp_of(self._path, self._analysis, self._recording.metadata)

    def items(self, span_s: float | None = None, first: int = 0, stop: int | None = None) -> Iterator[Block]:
        start_s, frames = self.start_unix_s(), _block_frames(self.source, span_s)
        nothing = np.empty((0, self.source.channels), np.int16)
        if not (first or self._takes[0].stop):  # The file starts with a pause.
            yield _block(self.source, start_s, 0, nothing)
        for take in self._takes:
            frame = max(take.first, first - take.paused)
            end = min(take.stop, stop - take.paused) if stop else take.stop
            for samples in self._recording.blocks(frames, frame, end):
                yield _block(self.source, start_s, frame + take.paused, samples, take.paused)
                frame += len(samples)
        if take.first == take.stop and not stop:  # The file ends in a pause.
            yield _block(self.source, start_s, take.stop + take.paused, nothing, take.paused)


class ArrayReader(Reader):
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

    def items(self, span_s: float | None = None) -> Iterator[Block]:
        start_s, frames = given_start(self._analysis), _block_frames(self.source, span_s)
        for sample in range(0, len(self._samples), frames):
            samples = self._samples[sample : sample + frames].astype(self._dtype, copy=False)
            yield _block(self.source, start_s, sample, samples)
