"""Reads labelled data of every kind into one data set, for `train` and `evaluate` alike."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from rt_sonar.errors import InputError
from rt_sonar.evaluation.hearing import Counts
from rt_sonar.evaluation.outcomes import Evaluation
from rt_sonar.events.internal import Clips
from rt_sonar.events.messages import UNKNOWN, folded
from rt_sonar.formats.opening import name_of
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.settings import LONGEST_PULSE_S, Analysis
from rt_sonar.sources.registry import open_input
from rt_sonar.stages.segmenter.pings import advice_on_silent_pings
from rt_sonar.training.data.cut_trains import cut_trains
from rt_sonar.training.data.data_set import DataSet, Found, LabelledTrain
from rt_sonar.training.data.finding import find_labelled
from rt_sonar.training.data.groups import grouped
from rt_sonar.training.data.heard import Heard, taught
from rt_sonar.training.data.pings import LabelledPings
from rt_sonar.training.data.recordings import (
    Warn,
)
from rt_sonar.training.data.spelling import spelled_alike

log = logging.getLogger(__name__)


class NoEchoError(InputError):
    """No echo was found where the labels say that there are some."""


class Rates(NamedTuple):
    """The lowest and the highest sample rate in some data, and the source that has the lowest.

    A model works at the highest, and listens only to what the lowest can hold.
    """

    lowest_hz: int
    highest_hz: int
    slowest: str
    clip_length: int | None


class LabelledFiles:
    """The files that a command line names, sorted as in `FilesByKind` but not yet read.

    `settings` give the rates that files do not state, and `arrays` are data that a program has in memory.
    """

    def __init__(
        self, names: Iterable[str], settings: Analysis | None = None, arrays: Sequence[LabelledPings] = ()
    ) -> None:
        self._settings, self._arrays = settings or Analysis(), arrays
        self.tables, self._cut, self._ping_labels, self.recordings, self.paths = find_labelled(names)

    @cached_property
    def pings(self) -> list[LabelledPings]:
        """The pings, which are read once and then held."""
        files = tqdm(self._ping_labels.items(), "Reading pings", unit="file", disable=None, leave=False)
        return [
            *self._arrays,
            *(LabelledPings.read(path, self._settings.sample_rate, *place) for path, place in files),
        ]

    def cut_windows(self) -> Iterator[tuple[str, int, np.ndarray]]:
        """The windows that are cut already, a batch at a time, with their source's name and their rate."""
        for path in self._cut:
            with open_input(path, Analysis(sample_rate=self._settings.sample_rate)) as reader:
                for clips in reader.items():
                    if isinstance(clips, Clips) and clips.source.rate_hz:
                        yield clips.source.name, clips.source.rate_hz, clips.rows
        yield from (
            (each.name, each.rows.rate_hz, each.rows.windows) for each in self.pings if not each.rows.pings
        )

    def load(
        self,
        settings: Analysis,
        ear: Ear | None = None,
        fewest_groups: int = 2,
        spellings: Sequence[str] = (),
        warn: Warn = log.warning,
    ) -> DataSet:
        """Reads the trains that the labels mean, as `ear` would get them and spelled as in `spellings`.

        Without an ear, recordings are segmented as under `--model none`, and cut echoes stay as they are.
        A label's recordings are split only if it would otherwise have under `fewest_groups`. `warn` is told
        of whatever is left out.
        """
        recorded = taught([each.lesson(warn) for each in self._heard(settings, ear, warn)], warn)
        return self._with_the_rest(recorded, settings, ear, fewest_groups, spellings, warn)

    def evaluated(self, settings: Analysis, model: Model) -> Evaluation:
        """Judges the data as `classify` would. Recordings give all their trains whole, and may hold none."""
        ear = self.ear_of(model)
        runs = [each.as_classified(model.labels) for each in self._heard(settings, ear, log.warning)]
        recorded, marked = [found for found, _ in runs], [marks for _, marks in runs]
        try:
            data = self._with_the_rest(recorded, settings, ear, 2, model.labels, log.warning)
        except NoEchoError:
            if not marked:
                raise
            return Evaluation.of_no_train(model, settings.criterion, marked)
        return replace(data.judged_by(model, settings.criterion), recordings=marked)

    def ear_of(self, model: Model) -> Ear | None:
        """A model's ear. Raises InputError if it has none, and the files hold sound."""
        if not model.ear:
            sounds = chain(
                (name_of(recording.path) for recording in self.recordings),
                (pings.name for pings in self.pings),
                (name for name, _, _ in self.cut_windows()),
            )
            if name := next(sounds, None):
                raise InputError(f"{name}: is sound, but the model {model.name} takes envelope tables")
        return model.ear

    def _heard(self, settings: Analysis, ear: Ear | None, warn: Warn) -> Iterator[Heard]:
        for recording in tqdm(self.recordings, "Finding echoes", unit="file", disable=None, leave=False):
            yield Heard.of(recording, settings, ear, warn)

    def _with_the_rest(
        self,
        recorded: list[Found],
        settings: Analysis,
        ear: Ear | None,
        fewest_groups: int,
        spellings: Sequence[str],
        warn: Warn,
    ) -> DataSet:
        """Joins the recordings' trains and those of all other files. Raises NoEchoError if there are none."""
        found = [*recorded, *(pings.found(settings, ear, warn) for pings in self.pings)]
        trains = [train for path in self.tables + self._cut for train in cut_trains(path, settings, ear)]
        trains += (train for each in found for train in each.trains)
        if not trains and self.pings:
            advice = advice_on_silent_pings(self.pings[0].plan(settings, ear))
            raise NoEchoError(f"{self.pings[0].name}: no ping gave an echo, here or elsewhere: {advice}")
        if not trains:
            raise NoEchoError(
                f"{name_of(self.paths[0])}: no labelled echo was found in the data: "
                "check the labels, and for recordings --band and --threshold"
            )
        for other in trains:
            if _kind(other) != _kind(trains[0]):
                raise InputError(
                    f"{other.source}: holds {_kind(other)}, but {trains[0].source} holds {_kind(trains[0])}: "
                    "a model takes one kind, so convert one or leave it out"
                )
        data = DataSet.of(trains)
        data = replace(data, labels=spelled_alike(data.labels, spellings), counts=_summed(found))
        return grouped(data, trains, ear, fewest_groups)

    def require_labels(self, data: DataSet) -> DataSet:
        """Returns the data, or raises NoEchoError if a label of the recordings or pings has no echo in it."""
        found = {folded(label) for label in (*data.labels, UNKNOWN)}
        places = [each for recording in self.recordings for each in recording.places.items()]
        places += [(label, pings.name) for pings in self.pings for label in sorted({*pings.labels})]
        for label, place in places:
            if folded(label) not in found:
                raise NoEchoError(
                    f"{place}: no echo was found for the label {label!r}, here or elsewhere: "
                    "check --band, --threshold and --range, or leave the label out. Sounds longer than "
                    f"{1000 * LONGEST_PULSE_S:g} ms are not heard"
                )
        return data

    @cached_property
    def rates(self) -> Rates:
        """The span of the sample rates of the recordings, and of those from which the cut echoes came."""
        heard: dict[int, str] = {}
        working: dict[int, int | None] = {}
        for path in [*self._cut, *(recording.path for recording in self.recordings)]:
            with open_input(path, Analysis(click_rate=self._settings.click_rate)) as reader:
                source = reader.source
                heard = {origin.rate_hz: origin.source for origin in reader.origins.values()} | heard
            if source.rate_hz:
                heard.setdefault(source.rate_hz, source.name)
                working[source.rate_hz] = working.get(source.rate_hz) or source.clip_length
        for pings in self.pings:
            rows = pings.rows
            heard.setdefault(rows.rate_hz, pings.name)
            working.setdefault(rows.rate_hz, None if rows.pings else rows.windows.shape[1])
        if not working:
            raise InputError(f"{name_of(self.paths[0])}: --chirp needs recordings of the returns: name some")
        clip_length = next(filter(None, working.values()), None)
        return Rates(min(heard), max(working), heard[min(heard)], clip_length)


def _kind(train: LabelledTrain) -> str:
    return f"windows of {train.rows.shape[1]} samples at {train.rate_hz} Hz" if train.rate_hz else "envelopes"


def _summed(found: Sequence[Found]) -> Counts:
    sums: Counts = {}
    for label, (total, silent) in (item for each in found for item in each.counts.items()):
        before = sums.get(label, (0, 0))
        sums[label] = before[0] + total, before[1] + silent
    return {label: pair for label, pair in sums.items() if pair[0]}
