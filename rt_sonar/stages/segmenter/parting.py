"""Parts what was heard in a leg among its files, so that each is still one source from its start to its end.

A stray belongs to the file in which it lies, and a train to the one in which it starts. A file's items wait
until the trains of the files before it have ended.
"""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from rt_sonar.events.internal import STRAY, Echoes, Item, Joint, Source
from rt_sonar.events.messages import Background, Closed, Gap, Opened, Status, Train, iso_utc
from rt_sonar.stages.segmenter.batches import no_echoes, opened_of
from rt_sonar.stages.segmenter.plan import SegmenterPlan

ROWS = ("channel", "train", "position", "time_s", "unix_s", "windows")


@dataclass(eq=False)
class _File:
    """One of the leg's own files. `sent` is the sample up to which its items account for it."""

    opened: Opened
    joint: Joint
    start_unix_s: float | None
    sent: int
    first_train: int | None  # the number that it calls 0
    waiting: list[Item] = field(default_factory=list)
    closed: Closed | None = None

    def utc(self, time_s: float) -> str | None:
        return None if self.start_unix_s is None else iso_utc(self.start_unix_s + time_s)


class Parting:
    """Takes items whose samples count through the stretch, and gives each file's own."""

    def __init__(self, plan: SegmenterPlan) -> None:
        self._plan, self._rate_hz = plan, plan.rate_hz
        self._files: deque[_File] = deque()  # those that have not been given whole
        self._owners: dict[int, _File | None] = {}  # of the open trains; None if an earlier leg has them
        # Each unbroken run of stored samples: its first sample, its file's name, and that file's frame 0.
        self._takes: list[tuple[int, str, int]] = []

    def hear(self, source: Source, sample: int, paused: int, start_unix_s: float | None) -> None:
        """Notes that a file is heard from its `sample` on, after so many samples of pauses."""
        joint = source.joint
        assert joint
        is_new = not self._takes or self._takes[-1][1] != source.name
        if is_new or self._takes[-1][2] != joint.offset + paused:
            self._takes.append((joint.offset + sample, source.name, joint.offset + paused))
        if is_new and joint.is_own:
            opened = opened_of(source, self._plan, iso_utc(start_unix_s))
            # After a restart in mid-file, the numbers stay high, so that none is used twice.
            file = _File(opened, joint, start_unix_s, sample, 0 if sample else None)
            file.waiting.append(no_echoes(opened, sample))
            self._files.append(file)

    def close(self, closed: Closed) -> Joint | None:
        """Notes the end of the latest file and returns its joint, if that is what has ended."""
        if not self._files or (file := self._files[-1]).opened.source != closed.source or file.closed:
            return None
        file.closed = closed
        return file.joint

    def push(self, items: list[Item], released: float) -> list[Item]:
        """Gives what is due, now that the segmenter has released every pulse before that sample."""
        for item in items:
            if isinstance(item, Echoes):
                self._part_echoes(item)
            elif isinstance(item, Gap):
                self._part_gap(item)
            elif isinstance(item, Status) and self._files:
                self._give(self._files[0], item)
            elif isinstance(item, Background):
                sample = round(item.time_s * self._rate_hz)
                if (owner := self._file_at(sample)) and sample < owner.joint.end:
                    self._give(owner, item)
        due: list[Item] = []
        while self._files:
            file = self._files[0]
            due, file.waiting = due + file.waiting, []
            if released < file.joint.end or file in self._owners.values() or not file.closed:
                break
            due.append(file.closed)
            self._files.popleft()
        return due

    def _give(self, file: _File, message: Status | Background) -> None:
        time_s = (round(message.time_s * self._rate_hz) - file.joint.offset) / self._rate_hz
        file.waiting.append(replace(message, source=file.opened.source, time_s=time_s, utc=file.utc(time_s)))

    def _file_at(self, sample: int) -> _File | None:
        return next((file for file in reversed(self._files) if file.joint.offset <= sample), None)

    def _part_echoes(self, echoes: Echoes) -> None:
        samples, files = np.rint(echoes.time_s * self._rate_hz).astype(np.int64), list(self._files)
        for row in np.flatnonzero(echoes.position == 0).tolist():
            train = int(echoes.train[row])
            self._owners[train] = file = self._file_at(samples[row])
            if file and file.first_train is None:
                file.first_train = train
        owners = np.searchsorted([file.joint.offset for file in files], samples, "right") - 1
        for train, file in self._owners.items():
            owners[echoes.train == train] = files.index(file) if file else -1
        ends = [(self._owners.pop(train.train or 0), row, train) for row, train in echoes.ends]
        for index, file in enumerate(files):
            rows = np.flatnonzero(owners == index)
            own = [
                (int(rows.searchsorted(row)), self._train(file, end)) for of, row, end in ends if of is file
            ]
            if len(rows) or own or not index:
                file.waiting.append(replace(self._rows(file, echoes, rows, samples[rows]), ends=own))

    def _rows(self, file: _File, echoes: Echoes, rows: np.ndarray, samples: np.ndarray) -> Echoes:
        since, joint = file.sent, file.joint
        file.sent = max(since, min(echoes.until - joint.offset, joint.frames))
        own = replace(no_echoes(file.opened, since), until=file.sent, progress=file.sent / joint.frames)
        if not len(rows):
            return own
        picked = slice(None) if len(rows) == len(echoes.train) else rows
        columns = {name: getattr(echoes, name)[picked] for name in ROWS}
        columns["measures"] = {name: column[picked] for name, column in echoes.measures.items()}
        columns["train"] = np.where(
            columns["position"] == STRAY, STRAY, columns["train"] - (file.first_train or 0)
        )
        columns["time_s"] = (samples - joint.offset) / self._rate_hz
        if file.opened.kind == "sound":  # Stored clicks have their own stamps, and a uid to be found by.
            columns["unix_s"] = columns["time_s"] + (
                np.nan if file.start_unix_s is None else file.start_unix_s
            )
            columns["stored_at"] = self._stored_at(file, samples)
        return replace(own, window_rate_hz=echoes.window_rate_hz, **columns)

    def _take_at(self, sample: int) -> tuple[int, str, int]:
        return self._takes[max(1, bisect_right(self._takes, (sample + 1,))) - 1]

    def _stored_at(self, file: _File, samples: np.ndarray) -> dict[int, tuple[str, int]]:
        """The file and the frame of each row that is not stored at its own `sample` of its source."""
        if self._take_at(int(samples.max()))[1:] == (file.opened.source, file.joint.offset):
            return {}
        takes = ((row, sample, *self._take_at(sample)) for row, sample in enumerate(samples.tolist()))
        return {
            row: (name, sample - zero) for row, sample, _, name, zero in takes if zero != file.joint.offset
        }

    def _train(self, file: _File, train: Train) -> Train:
        first, last = (round((time_s or 0) * self._rate_hz) for time_s in (train.start_s, train.end_s))
        start_s, end_s = ((sample - file.joint.offset) / self._rate_hz for sample in (first, last))
        _, name, zero = self._take_at(first)
        return replace(
            train,
            source=file.opened.source,
            train=(train.train or 0) - (file.first_train or 0),
            start_s=start_s,
            end_s=end_s,
            utc=file.utc(start_s) if file.opened.kind == "sound" else train.utc,
            paused_s=(zero - file.joint.offset) / self._rate_hz if name == file.opened.source else 0.0,
        )

    def _part_gap(self, gap: Gap) -> None:
        """Gives each file its share of a gap. The rest of a file that could not be read is no gap in it."""
        for file in self._files:
            read = file.closed.frames if file.closed and file.closed.error else file.joint.frames
            start = (gap.sample or 0) - file.joint.offset
            start, stop = max(0, start), min(read, start + (gap.lost_samples or 0))
            if start < stop:
                utc = file.utc(start / self._rate_hz)
                file.waiting.append(Gap(file.opened.source, start, utc, stop - start, gap.reason))
