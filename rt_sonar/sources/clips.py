"""Echoes that are already cut out: recorded trains, an envelope table's rows and a log's reviewed trains."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.events.internal import ENVELOPE, Clips, Source, batch_size
from rt_sonar.formats.envelope_table import read_batches
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.pings import read_pings
from rt_sonar.formats.recorded_trains import RecordedTrains, read_trains
from rt_sonar.settings import Analysis
from rt_sonar.sources.reader import Origin, Reader, file_of, given_start, pieces
from rt_sonar.store.corrections import reviewed_trains

ROW_INTERVAL_S = 0.03  # how a replay spaces echoes that have no times


class RecordedTrainsReader(Reader):
    """An `.npz` of recorded trains or of pings, which is held whole. `trains` stand in for its content."""

    def __init__(self, path: Path, analysis: Analysis, trains: RecordedTrains | None = None) -> None:
        file, trains = file_of(path), trains or read_trains(path, analysis.sample_rate)
        channel = np.ones_like(trains.train) if trains.channel is None else trains.channel
        time_s = np.full(len(channel), np.nan) if trains.time_s is None else trains.time_s
        wanted = np.isin(channel, analysis.channel) if analysis.channel else slice(None)
        self._columns = [column[wanted] for column in (trains.windows, channel, trains.train, time_s)]
        self._origin_unix_s = given_start(analysis)
        rows, length = self._columns[0].shape
        channels = int(channel.max(initial=1))
        super().__init__(
            Source(
                name_of(path),
                trains.rate_hz,
                channels,
                frames=rows,
                kind="pings" if trains.pings else "clips",
                clip_length=length,
                file=file,
            )
        )
        for known, column in ((self.labels, trains.label), (self.groups, trains.group)):
            if column is not None:
                known.update(zip(trains.train.tolist(), column.tolist(), strict=True))

    def items(self, span_s: float | None = None) -> Iterator[Clips]:
        windows, channel, train, time_s = self._columns
        _, from_the_end = np.unique(np.c_[channel, train][::-1], axis=0, return_index=True)
        last = np.isin(np.arange(len(train)), len(train) - 1 - from_the_end)
        dues_s = np.nan_to_num(np.diff(time_s, prepend=time_s[:1]), nan=ROW_INTERVAL_S).clip(0).cumsum()
        for rows in pieces(dues_s, span_s, batch_size(windows.shape[1])):
            columns = windows[rows], channel[rows], train[rows], time_s[rows], last[rows]
            yield Clips(self.source, rows.start, float(dues_s[rows][-1]), *columns, self._origin_unix_s)


class PingsReader(RecordedTrainsReader):
    """A matrix of pings in a `.npy`, `.mat` or text file."""

    def __init__(self, path: Path, analysis: Analysis) -> None:
        super().__init__(path, analysis, read_pings(path, analysis.sample_rate))


class EnvelopeReader(Reader):
    """An envelope table, read as its rows arrive. Each row is a train of one echo, numbered from 0."""

    def __init__(self, path: Path, analysis: Analysis) -> None:
        self._path = path
        super().__init__(
            Source(name_of(path), None, kind="envelopes", clip_length=ENVELOPE, file=file_of(path))
        )

    def items(self, span_s: float | None = None) -> Iterator[Clips]:
        done = 0
        for batch in read_batches(self._path):
            numbers = done + np.arange(len(batch.values))
            self.labels, self.groups = (
                {} if names is None else dict(zip(numbers.tolist(), names.tolist(), strict=True))
                for names in (batch.labels, batch.groups)
            )
            for rows in pieces(numbers * ROW_INTERVAL_S, span_s):
                yield _untimed(self.source, done + rows.start, batch.values[rows], numbers[rows])
            done += len(numbers)


class ReviewedTrainsReader(Reader):
    """The trains of a log that an operator has labelled, with the windows that the log kept of them."""

    def __init__(self, path: Path, analysis: Analysis) -> None:
        self._name, self._trains = name_of(path), list(reviewed_trains(path))
        self._channels = max(analysis.channel, default=1)
        if not self._trains:
            raise InputError(
                f"{self._name}: holds no reviewed train: label some in rt-sonar monitor --db first"
            )
        super().__init__(self._source_of(0))
        self.labels = {number: train.label for number, train in enumerate(self._trains)}
        self.origins = {
            number: Origin(
                train.source, train.channel, train.train, train.source_rate_hz, train.recording, train.times_s
            )
            for number, train in enumerate(self._trains)
        }

    def items(self, span_s: float | None = None) -> Iterator[Clips]:
        done = 0
        for number, train in enumerate(self._trains):
            yield _untimed(self._source_of(number), done, train.windows, np.full(len(train.windows), number))
            done += len(train.windows)

    def _source_of(self, number: int) -> Source:
        """Describes one train, since a log can hold windows of several models."""
        train = self._trains[number]
        return Source(
            self._name, train.rate_hz, self._channels, kind="clips", clip_length=train.windows.shape[1]
        )


def _untimed(source: Source, since: int, rows: np.ndarray, train: np.ndarray) -> Clips:
    """Whole trains that have no times or channels."""
    last, due_s = np.append(train[1:] != train[:-1], True), (since + len(rows) - 1) * ROW_INTERVAL_S
    return Clips(source, since, due_s, rows, np.ones_like(train), train, np.full(len(rows), np.nan), last)
