"""Saves the sound around each train of a live run."""

from collections import deque
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import soundfile

from rt_sonar.events.internal import Block, Item
from rt_sonar.events.messages import Decision, Echo, Train, TrainKey
from rt_sonar.pipeline import Pipeline, Stage
from rt_sonar.settings import Storage
from rt_sonar.station.recordings_folder import RecordingsFolder, comment_on, recording_name
from rt_sonar.tracking.history import HOLD_GAPS

LEAD_S = 0.1  # before a train's first echo, with its click's time of flight on top
TAIL_S = 0.1  # after its last echo
APART_S = 0.001  # from the last echo of the train before
MOST_HISTORY_S = 30.0
SUBTYPES = {"int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT"}
WRITE_ERRORS = (OSError, soundfile.LibsndfileError, AssertionError)  # soundfile asserts a full write


class Recorder:
    """Wraps the segmenter, and records each train that it finds. Strays are not recorded.

    A train gets a WAV file of its own channel, followed by the click channel if there is one. A gap ends the
    file, so that every file is unbroken and starts at the time in its name. The decision node may be on
    another host, so the recorder judges the trains itself, to know which files are worth keeping longest.
    """

    def __init__(self, stack: ExitStack, segmenter: Stage, pipeline: Pipeline, storage: Storage) -> None:
        self._segmenter, self._analysis = segmenter, (analysis := pipeline.analysis)
        self._cochlea, self._decider = pipeline.stage("cochlea"), pipeline.stage("decision")
        self._lead_s = LEAD_S + (2 * analysis.range[1] / analysis.sound_speed if analysis.range else 0)
        # A train's first echo may be held back until the train is recognised.
        self._history_s = 2 * self._lead_s + min(1 + HOLD_GAPS * analysis.train_gap, MOST_HISTORY_S)
        self._folder = RecordingsFolder(Path(str(storage.record)), storage.record_budget * 1e6, storage.db)
        self._history: deque[Block] = deque()
        self._open: dict[TrainKey, _Recording] = {}
        self._free_from_s: dict[int | None, float] = {}  # by channel: where the last train to end was over
        stack.callback(self._close_all)

    def push(self, item: Item) -> list[Item]:
        if isinstance(item, Block) and len(item.samples):
            self._hear(item)
        outcomes: list[Item] = self._segmenter.push(item)
        responses = (response for outcome in outcomes for response in self._cochlea.push(outcome))
        for message in (
            m for response in responses for b in self._decider.push(response) for m in b.messages
        ):
            if isinstance(message, Echo) and message.train is not None and message.key not in self._open:
                self._begin(message)
            elif isinstance(message, Train):
                self._end(message)
        return outcomes

    def _hear(self, block: Block) -> None:
        if self._history and self._history[-1].until != block.sample:
            self._close_all()
            self._history.clear()
            self._free_from_s.clear()
        self._history.append(block)
        while self._history[0].due_s < block.due_s - self._history_s:
            self._history.popleft()
        for recording in self._open.values():
            recording.write(block.samples)

    def _begin(self, echo: Echo) -> None:
        oldest, newest, time_s = self._history[0], self._history[-1], echo.time_s or 0.0
        rate_hz, free_from_s = newest.source.rate_hz, self._free_from_s.get(echo.channel, 0)
        assert rate_hz
        start_s = max(time_s - self._lead_s, free_from_s if free_from_s < time_s else 0)
        start = max(round(start_s * rate_hz), oldest.sample)
        name = recording_name(datetime.fromtimestamp(newest.unix_s_at(start) or 0, UTC), echo)
        channels = [echo.channel, self._analysis.click_channel]
        if self._analysis.hydrophones:  # All are kept in their places, so that the same settings apply.
            channels = [*range(1, newest.source.channels + 1)]
        columns = [number - 1 for number in channels if number]
        recording = self._open[echo.key] = _Recording(self._folder, name, start, rate_hz, columns)
        for block in self._history:
            if block.until > start:
                recording.write(block.samples[max(0, start - block.sample) :])

    def _end(self, train: Train) -> None:
        start_s, end_s, analysis = train.start_s or 0.0, train.end_s or 0.0, self._analysis
        self._free_from_s[train.channel] = end_s + APART_S
        if recording := self._open.pop(train.key, None):
            until_s = min(end_s + min(TAIL_S, analysis.train_gap), start_s + analysis.train_limit)
            recording.close(until_s, train.decision)

    def _close_all(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


class _Recording:
    """One train's file. If writing fails, the run goes on without it."""

    def __init__(
        self, folder: RecordingsFolder, name: str, start: int, rate_hz: int, columns: list[int]
    ) -> None:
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
            self._folder.report(error)

    def close(self, until_s: float | None = None, decision: Decision | None = None) -> None:
        """Finishes the file.

        A train is only known to be over after a pause, which is cut off at `until_s`.
        """
        frames = 0
        if self._file is not None:
            with suppress(*WRITE_ERRORS), self._file as file:
                frames = file.frames
                if until_s and 0 < (wanted := round(until_s * self._rate_hz) - self._start) < frames:
                    file.truncate(wanted)
                if decision:
                    file.comment = comment_on(decision)
        self._folder.add(self._path, self._bytes, empty=not frames, whole=not self._failure)
