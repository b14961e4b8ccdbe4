"""Labelled data of every kind, as one set of trains. `train` and `evaluate` both read it here."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Self
from unicodedata import normalize

import numpy as np
from tqdm import tqdm

from rt_sonar.errors import InputError
from rt_sonar.events.internal import BATCH, Clips, Echoes
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.formats.labels import read_selections
from rt_sonar.formats.opening import name_of
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.sources.clips import EnvelopeReader
from rt_sonar.sources.finding import find_inputs
from rt_sonar.sources.reader import Reader
from rt_sonar.sources.registry import open_input, reader_for
from rt_sonar.sources.sound import RecordingReader
from rt_sonar.stages.segmenter.segmenter import Segmenter
from rt_sonar.training.data.groups import events_of, groups_of
from rt_sonar.training.data.recordings import Heard, folded, label_recordings, rows_to_keep

log = logging.getLogger(__name__)

MAX_TABLE_ROWS = 1_000_000
# How the 1988 returns are labelled where they are published.
PUBLISHED = {"m": "cylinder", "mine": "cylinder", "r": "rock"}


class UnheardError(InputError):
    """No echo was found where the labels say that there are some."""


@dataclass(frozen=True)
class DataSet:
    """`rows` holds the echoes, train after train: windows at `rate_hz` or, without a rate, envelopes.

    Every other array has one value a train. `sources` and `numbers` name it as `classify` would. Trains
    that share one of the `groups` must not be split between fitting and validation, and `units` says
    what kind of group each is in. Trains that share one of the `events` are copies, and count as one.
    """

    rows: np.ndarray
    rate_hz: int | None
    lengths: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    sources: np.ndarray
    numbers: np.ndarray
    events: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, trains: Sequence[Heard]) -> Self:
        """The trains as they are: each is taken to be independent."""
        groups: dict[object, int] = {}
        return cls(
            np.concatenate([train.rows for train in trains], dtype=np.float32),
            trains[0].rate_hz,
            np.array([len(train.rows) for train in trains]),
            np.array([train.label for train in trains], object),
            np.array([groups.setdefault(train.group, len(groups)) for train in trains]),
            np.array([train.source for train in trains], object),
            np.array([train.number for train in trains]),
            np.arange(len(trains)),
            np.full(len(trains), "trains", object),
        )

    @cached_property
    def starts(self) -> np.ndarray:
        """Each train's first row."""
        starts: np.ndarray = np.cumsum(self.lengths) - self.lengths
        return starts

    @cached_property
    def weights(self) -> np.ndarray:
        """How much of an independent train each is."""
        weights: np.ndarray = 1 / np.bincount(self.events)[self.events]
        return weights

    def place(self, label: str) -> str:
        """Where a label's first train is, for a message."""
        first = (self.labels == label).argmax()
        return (
            f"{self.sources[first]}, {'train' if self.rate_hz else 'return'} {self.numbers[first]} (from 0)"
        )

    def only(self, wanted: np.ndarray) -> "DataSet":
        """The trains that a mask marks."""
        columns = (
            self.lengths,
            self.labels,
            self.groups,
            self.sources,
            self.numbers,
            self.events,
            self.units,
        )
        rows = self.rows[np.repeat(wanted, self.lengths)]
        return DataSet(rows, self.rate_hz, *(column[wanted] for column in columns))

    def responses(self, ear: Ear | None) -> np.ndarray:
        """What the gateway gets of each echo."""
        if not (self.rate_hz and ear):
            return self.rows
        starts = range(0, len(self.rows), BATCH)
        return np.concatenate([ear.front_end.respond(self.rows[start : start + BATCH]) for start in starts])


class LabelledFiles:
    """What the names on a command line hold, sorted by kind but not yet heard. `paths` lists every file."""

    def __init__(self, names: Iterable[str]) -> None:
        folder_labels: dict[Path, str] = {}
        others: list[Path] = []
        seen: set[Path] = set()
        for name in names:
            for path in find_inputs([name]):
                if (real := path.resolve()) in seen:  # a copy in every fold would flatter the model
                    continue
                seen.add(real)
                if reader_for(path) is RecordingReader:
                    folder_labels[path] = _folder_label(Path(name), path)
                else:
                    others.append(path)
        self._cut = [path for path in others if reader_for(path) is not EnvelopeReader]
        texts = [path for path in others if path not in self._cut]
        self.tables = [] if folder_labels else texts
        self.recordings, label_files = label_recordings(folder_labels, texts if folder_labels else [])
        self.paths = [*folder_labels, *others, *label_files]

    def load(
        self,
        settings: Analysis,
        ear: Ear | None = None,
        fewest_groups: int = 2,
        spellings: Sequence[str] = (),
    ) -> DataSet:
        """The trains as `ear` would get them, at its rate, with labels spelled as in `spellings`.

        Without one, recordings are segmented as under `--model none`, and cut echoes stay as they are.
        A label's recordings are split only if it would otherwise have under `fewest_groups`.
        """
        trains = [train for path in self.tables + self._cut for train in _given_trains(path, settings, ear)]
        for recording in tqdm(self.recordings, "Finding echoes", unit="file", disable=None, leave=False):
            trains += recording.trains(settings, ear)
        if not trains:
            raise UnheardError(
                f"{name_of(self.paths[0])}: no labelled echo was found in the data: "
                "check the labels, and for recordings --band and --threshold"
            )
        for other in trains:
            if other.rate_hz != trains[0].rate_hz:
                raise InputError(
                    f"{other.source}: holds {_kind(other)}, but {trains[0].source} holds {_kind(trains[0])}: "
                    "a model takes one kind, so convert one or leave it out"
                )
        data, events = DataSet.of(trains), events_of(trains)
        labels = _spelled_alike(data.labels, spellings)
        groups, units = groups_of(trains, labels, events, fewest_groups)
        return replace(data, labels=labels, groups=groups, events=events, units=units)

    def rate_hz(self) -> int:
        """The sample rate that all the recordings and logs share."""
        rates: dict[int, Path] = {}
        for path in [*self._cut, *(recording.path for recording in self.recordings)]:
            with open_input(path, Analysis()) as reader:
                rates.setdefault(reader.source.rate_hz or 0, path)
        if not rates:
            raise InputError(f"{name_of(self.paths[0])}: --chirp needs recordings of the returns: name some")
        (rate_hz, path), *others = rates.items()
        for other_hz, other in others:
            raise InputError(
                f"{name_of(other)}: holds sound at {other_hz} Hz, but {name_of(path)} at {rate_hz} Hz: "
                "resample one or leave it out"
            )
        return rate_hz


def _folder_label(named: Path, recording: Path) -> str:
    """The folder just inside the one that was named, or else the one that the recording lies in."""
    inside = recording.relative_to(named).parts[:-1]
    folder = inside[0] if inside else Path(os.path.normpath(recording.absolute())).parent.name
    return name_of(Path(folder)).strip()


def _holds_selections(path: Path) -> bool:
    try:
        return bool(read_selections(path))
    except InputError:
        return False


def _kind(train: Heard) -> str:
    return f"sound at {train.rate_hz} Hz" if train.rate_hz else "envelopes"


def _given_trains(path: Path, settings: Analysis, ear: Ear | None) -> list[Heard]:
    """The labelled trains of an input that is already cut into echoes and grouped."""
    try:
        with open_input(path, settings) as reader:
            return _trains_of(reader, Segmenter(settings, ear), ear)
    except InputError:
        if reader_for(path) is EnvelopeReader and _holds_selections(path):
            raise InputError(f"{name_of(path)}: holds labels only: name its recordings too") from None
        raise


def _trains_of(reader: Reader, segmenter: Segmenter, ear: Ear | None) -> list[Heard]:
    name, is_table = reader.source.name, reader.source.kind == "envelopes"
    if is_table and ear and not ear.front_end.takes_envelopes:
        raise InputError(f"{name}: is an envelope table, but the model takes sound")
    parts: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
    trains = []
    for clips in reader.items():
        assert isinstance(clips, Clips)
        if not reader.labels:
            where = (
                "label column: add one, before or after the 60 values"
                if is_table
                else "'label': add one for each window"
            )
            raise InputError(f"{name}: has no {where}")
        if is_table and clips.until > MAX_TABLE_ROWS:
            raise InputError(f"{name}: this takes at most {MAX_TABLE_ROWS} rows: give a sample of the table")
        rows, rate_hz = clips.rows, clips.source.rate_hz
        if ear and rate_hz:
            (echoes,) = segmenter.push(clips)
            assert isinstance(echoes, Echoes)
            rows, rate_hz = rows_to_keep(echoes, ear)
        for row, number, channel, last in zip(
            rows, clips.train.tolist(), clips.channel.tolist(), clips.last.tolist(), strict=True
        ):
            parts[number, channel].append(row)
            if last:
                own, group = np.array(parts.pop((number, channel))), reader.groups.get(number, (name, number))
                trains.append(Heard(reader.labels[number], own, rate_hz, name, number, group))
    return sorted(trains, key=attrgetter("number"))


def _spelled_alike(labels: np.ndarray, preferred: Sequence[str]) -> np.ndarray:
    """Labels that fold alike are one: spelled as in `preferred`, or as most often."""
    spellings = {short: label for short, label in PUBLISHED.items() if {*PUBLISHED.values()} <= {*preferred}}
    spellings |= {folded(label): label for label in (*preferred, UNKNOWN)}
    composed = [normalize("NFC", label) for label in labels]
    for label, _ in Counter(composed).most_common():
        spelling = spellings.setdefault(folded(label), label)
        if normalize("NFC", spelling) != label and folded(spelling) == folded(label):
            log.warning("the label %r is taken to be %r", label, spelling)
    return np.array([spellings[folded(label)] for label in composed], object)
