"""Labelled pings: finds each one's echo as `classify` would, and gathers the echoes into trains."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from rt_sonar.events.internal import Source, batch_size
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.pings import read_pings
from rt_sonar.formats.recorded_trains import RecordedTrains
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.measuring import Measuring
from rt_sonar.stages.segmenter.pings import advice_on_silent_pings, echoes_in
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.training.data.data_set import Found, LabelledTrain, with_channels_as_copies
from rt_sonar.training.data.recordings import Warn


@dataclass(frozen=True)
class LabelledPings:
    """A matrix of pings, or of windows that a program has cut already, in which every row has a label.

    A file that takes its label from its folder is one `recording`, and may lie in a sub-`folder` of that.
    """

    name: str
    rows: RecordedTrains
    recording: Path | None = None
    folder: str | None = None

    @classmethod
    def read(cls, path: Path, rate_hz: int | None, label: str, folder: str | None) -> Self:
        """Reads a file, whose pings all bear `label` unless it has labels of its own."""
        rows = read_pings(path, rate_hz)
        if rows.label is not None:
            return cls(name_of(path), rows)
        return cls(name_of(path), replace(rows, label=np.full(len(rows.train), label)), path, folder)

    @property
    def labels(self) -> list[str]:
        assert self.rows.label is not None
        labels: list[str] = self.rows.label.tolist()
        return labels

    @cached_property
    def _channels(self) -> np.ndarray:
        return np.ones_like(self.rows.train) if self.rows.channel is None else self.rows.channel

    def wanted(self, settings: Analysis) -> np.ndarray:
        """The indices of the rows on the channels that are analysed."""
        return np.flatnonzero(np.isin(self._channels, settings.channel or self._channels))

    def plan(self, settings: Analysis, ear: Ear | None) -> SegmenterPlan:
        rows, channels = self.rows, int(self._channels.max())
        source = Source(
            self.name,
            rows.rate_hz,
            channels,
            kind="pings" if rows.pings else "clips",
            clip_length=rows.windows.shape[1],
        )
        return SegmenterPlan.of(source, settings, ear)

    def found(self, settings: Analysis, ear: Ear | None, warn: Warn) -> Found:
        """The trains, with each label's count of pings. It warns of those that gave no echo."""
        trains = list(self.trains(settings, ear))
        given = Counter(np.array(self.labels)[self.wanted(settings)].tolist())
        silent = given - Counter(train.label for train in trains for _ in train.rows)
        if silent:
            advice = advice_on_silent_pings(self.plan(settings, ear))
            share = f"{silent.total()} of {given.total()}"
            warn(f"{self.name}: leaving out the {share} pings that gave no echo: {advice}")
        counts = {label: (total, silent[label]) for label, total in given.items()}
        return Found(trains if self.recording else with_channels_as_copies(trains), counts)

    def trains(self, settings: Analysis, ear: Ear | None) -> Iterator[LabelledTrain]:
        """The trains that have any echo."""
        plan, rows, labels = self.plan(settings, ear), self.rows, self.labels
        as_envelopes = plan.front_end.takes_envelopes
        members = defaultdict(list)
        for indices, windows in self._windows(plan):
            echoes = plan.front_end.respond(windows) if as_envelopes else windows
            for row, echo in zip(indices.tolist(), echoes, strict=True):
                members[int(rows.train[row]), self._channels[row]].append((row, echo))
        for (number, _), own in sorted(members.items()):
            indices, echoes = map(np.array, zip(*own, strict=True))
            yield LabelledTrain(
                labels[indices[0]],
                echoes,
                None if as_envelopes else plan.front_end.rate_hz,
                self.name,
                number,
                None if rows.group is None else rows.group.item(indices[0]),
                None if rows.time_s is None else rows.time_s[indices],
                self.recording,
                self.folder,
            )

    def _windows(self, plan: SegmenterPlan) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few rows at a time: the indices of those that hold an echo, and their windows."""
        wanted, records = self.wanted(plan.analysis), self.rows.windows
        at_once = batch_size(records.shape[1])
        for indices in np.split(wanted, range(at_once, len(wanted), at_once)) if len(wanted) else ():
            if self.rows.pings:
                heard, echoes = echoes_in(records[indices], plan)
            else:
                heard, echoes = np.ones(len(indices), bool), {"cut": plan.windowing.cuts_of(records[indices])}
            if heard.any():
                yield indices[heard], Measuring(plan).push(echoes, 0)[0]["window"]
