"""Reads labelled data of every kind into one data set, for `train` and `evaluate` alike."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from tqdm import tqdm

from rt_sonar.errors import InputError
from rt_sonar.evaluation.detection import MarkedRecording
from rt_sonar.evaluation.hearing import Counts
from rt_sonar.evaluation.outcomes import Evaluation
from rt_sonar.events.internal import Clips, Echoes
from rt_sonar.events.messages import UNKNOWN, folded
from rt_sonar.formats.labels import read_selections
from rt_sonar.formats.opening import name_of, resolved
from rt_sonar.formats.overwriting import Content, content_of
from rt_sonar.formats.pamguard_events import is_pamguard_database
from rt_sonar.formats.pings import is_ping_file
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.settings import LONGEST_PULSE_S, Analysis
from rt_sonar.sources.clips import EnvelopeReader
from rt_sonar.sources.finding import find_inputs
from rt_sonar.sources.reader import Reader
from rt_sonar.sources.registry import is_timed, open_input, reader_for
from rt_sonar.stages.segmenter.pings import advice_on_silent_pings
from rt_sonar.stages.segmenter.segmenter import Segmenter
from rt_sonar.training.data.data_set import DataSet, LabelledTrain
from rt_sonar.training.data.events import label_by_events
from rt_sonar.training.data.groups import grouped
from rt_sonar.training.data.heard import Heard, taught
from rt_sonar.training.data.pings import LabelledPings
from rt_sonar.training.data.recordings import (
    Warn,
    label_recordings,
    moments_of,
    rows_to_keep,
)

log = logging.getLogger(__name__)

MAX_TABLE_ROWS = 1_000_000
# How the 1988 returns are labelled where they are published.
PUBLISHED = {"m": "cylinder", "mine": "cylinder", "r": "rock"}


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
    """The files that a command line names, sorted by kind but not yet read. `paths` lists them all.

    `settings` give the rates that files do not state, and `arrays` are data that a program has in memory.
    Each `load` leaves in `counts` each label's pings and recordings, and how many of them gave no echo.
    """

    def __init__(
        self, names: Iterable[str], settings: Analysis | None = None, arrays: Sequence[LabelledPings] = ()
    ) -> None:
        self._settings, self._arrays = settings or Analysis(), arrays
        self._ping_labels: dict[Path, tuple[str, str | None]] = {}
        self.counts: Counts = {}
        folder_labels: dict[Path, tuple[str, str | None]] = {}
        others: list[Path] = []
        databases: list[Path] = []
        self.surveys: list[MarkedRecording] = []
        seen: set[Path] = set()
        for name in names:
            for path in find_inputs([name]):
                if (real := resolved(path)) in seen:  # A file that is named twice counts once.
                    continue
                seen.add(real)
                if is_ping_file(path):
                    self._ping_labels[path] = _folder_label(Path(name), path)
                elif is_timed(path):
                    folder_labels[path] = _folder_label(Path(name), path)
                elif content_of(path) == Content.LOG and is_pamguard_database(path):
                    databases.append(path)
                else:
                    others.append(path)
        self._cut = [path for path in others if reader_for(path) is not EnvelopeReader]
        texts = [path for path in others if path not in self._cut]
        self.tables = [] if folder_labels else texts
        marked, unmarked = label_by_events(folder_labels, databases)
        self.recordings, label_files = label_recordings(unmarked, texts if folder_labels else [])
        self.recordings += marked
        self.paths = [*folder_labels, *self._ping_labels, *others, *label_files, *databases]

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
        quietly: bool = False,
        as_classified: bool = False,
    ) -> DataSet:
        """Reads the trains as `ear` would get them, with labels spelled as in `spellings`.

        Without an ear, recordings are segmented as under `--model none`, and cut echoes stay as they are.
        A label's recordings are split only if it would otherwise have under `fewest_groups`. It warns of
        whatever it leaves out, unless it reads `quietly`. Recordings give the trains that their labels
        mean or, `as_classified`, all their trains whole, and then `surveys` says what each should have given.
        """
        trains = [train for path in self.tables + self._cut for train in _given_trains(path, settings, ear)]
        given: Counter[str] = Counter()
        heard: Counter[str] = Counter()
        warn: Warn = (lambda _: None) if quietly else log.warning
        recorded = self._recorded_trains(settings, ear, spellings if as_classified else None, warn)
        for recording, (own, sent) in zip(self.recordings, recorded, strict=True):
            as_one = {} if recording.selections else {recording.label: (1, int(not own))}
            for label, (total, silent) in (sent or as_one).items():
                given[label] += total
                heard[label] += total - silent
            trains += own
        for pings in self.pings:
            trains += _heard_pings(pings, settings, ear, given, heard, warn)
        self.counts = {label: (total, total - heard[label]) for label, total in given.items() if total}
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
        data = replace(data, labels=_spelled_alike(data.labels, spellings))
        return grouped(data, trains, ear, fewest_groups)

    def evaluated(self, settings: Analysis, model: Model) -> Evaluation:
        """Judges the data as `classify` would. Recordings may well hold no train at all."""
        if self.recordings and not model.ear:
            raise InputError(
                f"{name_of(self.recordings[0].path)}: is sound, but the model {model.name} "
                "takes envelope tables"
            )
        try:
            data = self.load(settings, model.ear, spellings=model.labels, as_classified=True)
        except NoEchoError:
            if not self.surveys:
                raise
            return Evaluation.of_no_train(model, settings.criterion)
        return data.judged_by(model, settings.criterion)

    def _recorded_trains(
        self, settings: Analysis, ear: Ear | None, spellings: Sequence[str] | None, warn: Warn
    ) -> list[tuple[list[LabelledTrain], Counts]]:
        """Each recording's trains, and the counts of its pings.

        The trains are those that it teaches or, given a model's `spellings`, all.
        """
        recordings = tqdm(self.recordings, "Finding echoes", unit="file", disable=None, leave=False)
        heard = (Heard.of(recording, settings, ear, warn) for recording in recordings)
        if spellings is None:
            lessons = [(each.lesson(warn), each.pings) for each in heard]
            trains = taught([lesson for lesson, _ in lessons], warn)
            return [(own, pings) for own, (_, pings) in zip(trains, lessons, strict=True)]
        runs = [(*each.as_classified(spellings), each.pings) for each in heard]
        self.surveys = [survey for _, survey, _ in runs]
        return [(own, pings) for own, _, pings in runs]

    def require_labels(self, data: DataSet) -> DataSet:
        """Returns the data if every label of the recordings and pings has an echo in it.

        Otherwise raises NoEchoError.
        """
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


def _heard_pings(
    pings: LabelledPings,
    settings: Analysis,
    ear: Ear | None,
    given: Counter[str],
    heard: Counter[str],
    warn: Warn,
) -> list[LabelledTrain]:
    """The trains of some pings. It adds each label's pings to `given`, and those with an echo to `heard`."""
    trains, wanted = list(pings.trains(settings, ear)), np.array(pings.labels)[pings.wanted(settings)]
    given.update(wanted.tolist())
    for train in trains:
        heard[train.label] += len(train.rows)
    if silent := len(wanted) - sum(len(train.rows) for train in trains):
        advice = advice_on_silent_pings(pings.plan(settings, ear))
        warn(f"{pings.name}: leaving out the {silent} of {len(wanted)} pings that gave no echo: {advice}")
    return trains if pings.recording else _with_channels_as_copies(trains)


def _folder_label(named: Path, recording: Path) -> tuple[str, str | None]:
    """A recording's label, and the sub-folder of that label's folder in which it lies.

    The label is the name of the folder just inside the named one, or else of the one that the recording is
    in.
    """
    inside = recording.relative_to(named).parts[:-1]
    folder = inside[0] if inside else Path(os.path.normpath(recording.absolute())).parent.name
    return name_of(Path(folder)).strip(), folded(inside[1]) if len(inside) > 1 else None


def _holds_selections(path: Path) -> bool:
    try:
        return bool(read_selections(path))
    except InputError:
        return False


def _kind(train: LabelledTrain) -> str:
    return f"windows of {train.rows.shape[1]} samples at {train.rate_hz} Hz" if train.rate_hz else "envelopes"


def _given_trains(path: Path, settings: Analysis, ear: Ear | None) -> list[LabelledTrain]:
    """The labelled trains of an input that is already cut into echoes and grouped."""
    try:
        with open_input(path, settings) as reader:
            return _trains_of(reader, Segmenter(settings, ear), ear)
    except InputError:
        if reader_for(path) is EnvelopeReader and _holds_selections(path):
            raise InputError(f"{name_of(path)}: holds labels only: name its recordings too") from None
        raise


def _trains_of(reader: Reader, segmenter: Segmenter, ear: Ear | None) -> list[LabelledTrain]:
    name, is_table = reader.source.name, reader.source.kind == "envelopes"
    if is_table and ear and not ear.front_end.takes_envelopes:
        raise InputError(f"{name}: is an envelope table, but the model takes sound")
    parts: dict[tuple[int, int], list[tuple[np.ndarray, float]]] = defaultdict(list)
    trains = []
    for clips in reader.items():
        assert isinstance(clips, Clips)
        if not reader.labels:
            missing = "label column: add one, before or after the 60 values" if is_table else "'label'"
            raise InputError(f"{name}: has no {missing}" + ": add one for each window" * (not is_table))
        if is_table and clips.until > MAX_TABLE_ROWS:
            raise InputError(f"{name}: this takes at most {MAX_TABLE_ROWS} rows: give a sample of the table")
        rows, rate_hz = clips.rows, clips.source.rate_hz
        if ear and rate_hz:
            (echoes,) = segmenter.push(clips)
            assert isinstance(echoes, Echoes)
            rows, rate_hz = rows_to_keep(echoes, ear)
        columns = (column.tolist() for column in (clips.train, clips.channel, clips.time_s, clips.last))
        for row, number, channel, time_s, last in zip(rows, *columns, strict=True):
            parts[number, channel].append((row, time_s))
            if last:
                own, times_s = map(np.array, zip(*parts.pop((number, channel)), strict=True))
                label, group = reader.labels[number], reader.groups.get(number) or None
                trains.append(LabelledTrain(label, own, rate_hz, name, number, group, times_s))
    trains.sort(key=attrgetter("number"))
    return _as_first_heard(trains, reader) if reader.origins else _with_channels_as_copies(trains)


def _with_channels_as_copies(trains: list[LabelledTrain]) -> list[LabelledTrain]:
    """Marks the trains that have one number on several channels as copies of each other."""
    channels = Counter(train.number for train in trains)
    return [
        replace(train, recording=(train.source, train.number), moment=0)
        if channels[train.number] > 1
        else train
        for train in trains
    ]


def _as_first_heard(trains: list[LabelledTrain], log_reader: Reader) -> list[LabelledTrain]:
    """Gives a log's trains the names, recordings and moments that they had in the sound."""
    by_recording = defaultdict(list)
    for train in trains:
        by_recording[log_reader.origins[train.number].recording].append(train)
    placed = []
    for recording, own in by_recording.items():
        origins = [log_reader.origins[train.number] for train in own]
        spans_s = np.array([origin.times_s[[0, -1]] for origin in origins])
        moments = moments_of(spans_s, np.array([origin.channel for origin in origins])).tolist()
        for train, origin, moment in zip(own, origins, moments, strict=True):
            placed.append(
                replace(
                    train,
                    source=f"{train.source}: {origin.source}",
                    number=origin.train,
                    times_s=origin.times_s,
                    recording=(train.source, recording),
                    moment=moment,
                )
            )
    return placed


def _spelled_alike(labels: np.ndarray, preferred: Sequence[str]) -> np.ndarray:
    """Gives labels that differ only in case or accents one spelling: that of `preferred`, or the
    commonest."""
    spellings = {short: label for short, label in PUBLISHED.items() if {*PUBLISHED.values()} <= {*preferred}}
    spellings |= {folded(label): label for label in (*preferred, UNKNOWN)}
    composed = [normalize("NFC", label) for label in labels]
    for label, _ in Counter(composed).most_common():
        spelling = spellings.setdefault(folded(label), label)
        if normalize("NFC", spelling) != label and folded(spelling) == folded(label):
            log.warning("the label %r is taken to be %r", label, spelling)
    return np.array([spellings[folded(label)] for label in composed], object)
