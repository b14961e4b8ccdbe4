"""Saves the sound around each train of a live run, within a disk budget."""

import logging
import re
from collections import deque
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import soundfile

from rt_sonar.events.internal import Block, Echoes, Item
from rt_sonar.pipeline import Stage
from rt_sonar.settings import Analysis, Storage

LEAD_S = 0.1  # before a train's first echo, and its click's time of flight on top
TAIL_S = 0.1  # after its last echo
APART_S = 0.001  # from an echo of the train before
HISTORY_S = 1.0  # beyond the lead: an echo is reported some time after it was heard
OURS = re.compile(r"\d{8}T\d{6}\.\d{6}Z_ch\d+_train\d+\.wav")
SUBTYPES = {"int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT"}
WRITE_ERRORS = (OSError, soundfile.LibsndfileError, AssertionError)  # soundfile asserts a full write


class Recorder:
    """The segmenter, with a recorder that watches what goes in and what comes out.

    Each train gets a WAV file of its own channel, followed by the click channel if there is one. A splice
    ends the file, so that every file is unbroken and starts at the time in its name. It holds no echo of
    another train, which may be another target's.
    """

    def __init__(self, stack: ExitStack, segmenter: Stage, analysis: Analysis, storage: Storage) -> None:
        self._segmenter, self._analysis = segmenter, analysis
        self._lead_s = LEAD_S + (2 * analysis.range[1] / analysis.sound_speed if analysis.range else 0)
        self._folder = _Folder(Path(str(storage.record)), storage.record_budget * 1e6)
        self._history: deque[Block] = deque()
        self._open: dict[tuple[int | None, int], _Clip] = {}
        self._free_from_s: dict[int | None, float] = {}  # by channel: where its last train is over
        stack.callback(self._close_all)

    def push(self, item: Item) -> list[Item]:
        if isinstance(item, Block) and len(item.samples):
            if self._history and self._history[-1].until != item.sample:
                self._close_all()
                self._history.clear()
                self._free_from_s.clear()
            self._remember(item)
            for clip in self._open.values():
                clip.write(item.samples)
        outcomes: list[Item] = self._segmenter.push(item)
        for echoes in outcomes:
            if isinstance(echoes, Echoes):
                self._follow(echoes)
        return outcomes

    def _remember(self, block: Block) -> None:
        assert block.source.rate_hz
        self._history.append(block)
        while self._history[0].until < block.sample - (2 * self._lead_s + HISTORY_S) * block.source.rate_hz:
            self._history.popleft()

    def _follow(self, echoes: Echoes) -> None:
        for channel, train, time_s in zip(
            echoes.channel.tolist(), echoes.train.tolist(), echoes.time_s.tolist(), strict=True
        ):
            if (channel, train) not in self._open and self._history:
                start_s = max(time_s - self._lead_s, self._free_from_s.get(channel, 0))
                self._open[channel, train] = self._begin(channel, train, start_s)
            self._free_from_s[channel] = time_s + APART_S
        for _, ended in echoes.ends:
            if clip := self._open.pop((ended.channel, ended.train), None):
                tail_end_s = (ended.end_s or 0) + min(TAIL_S, self._analysis.train_gap)
                clip.close(min(tail_end_s, (ended.start_s or 0) + self._analysis.train_limit))

    def _begin(self, channel: int, train: int, start_s: float) -> "_Clip":
        oldest, newest = self._history[0], self._history[-1]
        rate_hz = newest.source.rate_hz
        assert rate_hz
        start = max(round(start_s * rate_hz), oldest.sample)
        began = datetime.fromtimestamp((newest.unix_s or 0) + (start - newest.sample) / rate_hz, UTC)
        columns = [number - 1 for number in (channel, self._analysis.click_channel) if number]
        name = f"{began:%Y%m%dT%H%M%S.%f}Z_ch{channel}_train{train}.wav"
        clip = _Clip(self._folder, name, start, rate_hz, columns)
        for block in self._history:
            if block.until > start:
                clip.write(block.samples[max(0, start - block.sample) :])
        return clip

    def _close_all(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


class _Folder:
    """Removes its oldest recordings to stay in budget, and touches no file that it did not name."""

    def __init__(self, path: Path, budget_bytes: float) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path, self._budget_bytes = path, budget_bytes
        ours = sorted(file for file in path.iterdir() if OURS.fullmatch(file.name))
        self._kept = deque((file, file.stat().st_size) for file in ours)
        self._bytes = sum(size for _, size in self._kept)
        self._failing = False

    def reserve(self, size: int) -> None:
        self._bytes += size
        while self._kept and self._bytes > self._budget_bytes:
            oldest, freed = self._kept.popleft()
            oldest.unlink(missing_ok=True)
            self._bytes -= freed

    def keep(self, file: Path, reserved: int, failure: Exception | None) -> None:
        self._bytes -= reserved
        with suppress(OSError):  # it was never made, or has been moved
            size = file.stat().st_size
            self.reserve(size)
            self._kept.append((file, size))
        if failure and not self._failing:
            logging.getLogger(__name__).warning(
                "%s: recordings are being lost: check the disk (%s)", self.path, failure
            )
        self._failing = bool(failure)


class _Clip:
    """One file. If writing fails the run goes on without it."""

    def __init__(self, folder: _Folder, name: str, start: int, rate_hz: int, columns: list[int]) -> None:
        self._folder, self._path, self._rate_hz, self._columns = folder, folder.path / name, rate_hz, columns
        self._file: soundfile.SoundFile | None = None
        self._failure: Exception | None = None
        self._start, self._bytes = start, 0

    def write(self, samples: np.ndarray) -> None:
        if self._failure:
            return
        samples = samples.take(self._columns, axis=1)
        try:
            self._bytes += samples.nbytes
            self._folder.reserve(samples.nbytes)
            if self._file is None:
                subtype = SUBTYPES[samples.dtype.name]
                self._file = soundfile.SoundFile(self._path, "w", self._rate_hz, len(self._columns), subtype)
            self._file.write(samples)
        except WRITE_ERRORS as error:
            self._failure = error

    def close(self, until_s: float | None = None) -> None:
        """A train is known to be over only after a pause, so what came after `until_s` is cut off again."""
        if self._file is not None:
            with suppress(*WRITE_ERRORS), self._file as file:
                if until_s and 0 < (frames := round(until_s * self._rate_hz) - self._start) < file.frames:
                    file.truncate(frames)
        self._folder.keep(self._path, self._bytes, self._failure)
