"""Labelled data of every kind, as one set of trains. `train` and `evaluate` both read it here."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self
from unicodedata import normalize

import numpy as np
from msgspec import structs
from tqdm import tqdm

from rt_sonar.errors import InputError
from rt_sonar.events.internal import BATCH, WINDOW, Source
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.formats.audio import AUDIO_SUFFIXES, Recording
from rt_sonar.formats.envelope_table import read_table
from rt_sonar.formats.labels import read_selections
from rt_sonar.formats.opening import STANDARD_INPUT, name_of, reading
from rt_sonar.formats.recorded_trains import read_trains
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.model import FrontEnd, Hearing, Model
from rt_sonar.settings import Analysis
from rt_sonar.sources.registry import find_inputs
from rt_sonar.stages.capture import train_starts
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.store.corrections import reviewed_trains
from rt_sonar.training.grouping import events_of, groups_of
from rt_sonar.training.labelled_recordings import Heard, folded, label_recordings

log = logging.getLogger(__name__)

MAX_TABLE_ROWS = 1_000_000
# How the 1988 returns are labelled where they are published.
PUBLISHED = {"m": "cylinder", "mine": "cylinder", "r": "rock"}
SQLITE = b"SQLite format 3\0"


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

    def responses(self, front_end: FrontEnd | None) -> np.ndarray:
        """What the gateway gets of each echo."""
        if not (self.rate_hz and front_end):
            return self.rows
        starts = range(0, len(self.rows), BATCH)
        return np.concatenate([front_end.respond(self.rows[start : start + BATCH]) for start in starts])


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
                if path.suffix.lower() in AUDIO_SUFFIXES:
                    folder_labels[path] = _folder_label(Path(name), path)
                else:
                    others.append(path)
        self._cut = [path for path in others if path.suffix.lower() == ".npz" or _is_log(path)]
        texts = [path for path in others if path not in self._cut]
        self.tables = [] if folder_labels else texts
        self.recordings, label_files = label_recordings(folder_labels, texts if folder_labels else [])
        self.paths = [*folder_labels, *others, *label_files]

    def load(self, settings: Analysis, hearing: Hearing | None = None, fewest_groups: int = 2) -> DataSet:
        """The trains as `hearing` would get them, at its rate and in its spelling of the labels.

        Without one, recordings are segmented as under `--model none`, and cut echoes stay as they are.
        A label's recordings are split only if it would otherwise have under `fewest_groups`.
        """
        trains = [train for path in self.tables for train in _table(path, hearing)]
        for path in self._cut:
            trains += (_recorded if path.suffix.lower() == ".npz" else _reviewed)(path, settings, hearing)
        for recording in tqdm(self.recordings, "Finding echoes", unit="file", disable=None, leave=False):
            trains += recording.trains(settings, hearing)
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
        labels = _spelled_alike(data.labels, hearing.labels if isinstance(hearing, Model) else ())
        groups, units = groups_of(trains, labels, events, fewest_groups)
        return replace(data, labels=labels, groups=groups, events=events, units=units)

    def rate_hz(self) -> int:
        """The sample rate that all the recordings and logs share."""
        rates = {
            train.rate_hz: path for path in self._cut if _is_log(path) for train in reviewed_trains(path)
        }
        for path in (recording.path for recording in self.recordings):
            with Recording(path) as recording:
                rates.setdefault(recording.source.rate_hz or 0, path)
        if not rates:
            raise InputError(f"{name_of(self.paths[0])}: --chirp needs recordings of the returns: name some")
        (rate_hz, path), *others = rates.items()
        for other_hz, other in others:
            raise InputError(
                f"{name_of(other)}: holds sound at {other_hz} Hz, but {name_of(path)} at {rate_hz} Hz: "
                "resample one or leave it out"
            )
        return rate_hz


def load_data(names: Iterable[str], settings: Analysis, model: Hearing | None = None) -> DataSet:
    return LabelledFiles(names).load(settings, model)


def _folder_label(named: Path, recording: Path) -> str:
    """The folder just inside the one that was named, or else the one that the recording lies in."""
    inside = recording.relative_to(named).parts[:-1]
    folder = inside[0] if inside else Path(os.path.normpath(recording.absolute())).parent.name
    return name_of(Path(folder)).strip()


def _is_log(path: Path) -> bool:
    if path == STANDARD_INPUT:
        return False
    with reading(path) as file:
        return file.read(len(SQLITE)) == SQLITE


def _holds_selections(path: Path) -> bool:
    try:
        return bool(read_selections(path))
    except InputError:
        return False


def _kind(train: Heard) -> str:
    return f"sound at {train.rate_hz} Hz" if train.rate_hz else "envelopes"


def _table(path: Path, hearing: Hearing | None) -> Iterator[Heard]:
    name = name_of(path)
    try:
        table = read_table(path, MAX_TABLE_ROWS)
    except InputError:
        if _holds_selections(path):
            raise InputError(f"{name}: holds labels only: name its recordings too") from None
        raise
    if hearing and isinstance(hearing.front_end, Cochlea):
        raise InputError(f"{name}: is an envelope table, but the model {hearing.name} takes sound")
    if table.labels is None:
        raise InputError(f"{name}: has no label column: add one, before or after the 60 values")
    for row, label in enumerate(table.labels.tolist()):
        yield Heard(label, table.values[row : row + 1], None, name, row, (name, row))


def _recorded(path: Path, settings: Analysis, hearing: Hearing | None) -> Iterator[Heard]:
    name, stored = name_of(path), read_trains(path)
    if stored.label is None:
        raise InputError(f"{name}: has no 'label': add one for each window")
    channel = np.ones_like(stored.train) if stored.channel is None else stored.channel
    order = np.lexsort((channel, stored.train))
    if settings.channel:
        order = order[np.isin(channel[order], settings.channel)]
    source = Source(name, stored.rate_hz, int(channel.max(initial=1)))
    windows, rate_hz = _as_heard(stored.windows, source, settings, hearing)
    for rows in np.split(order, np.flatnonzero(train_starts(channel[order], stored.train[order])))[1:]:
        number = int(stored.train[rows[0]])
        group = (name, number) if stored.group is None else int(stored.group[rows[0]])
        yield Heard(str(stored.label[rows[0]]), windows[rows], rate_hz, name, number, group)


def _reviewed(path: Path, settings: Analysis, hearing: Hearing | None) -> list[Heard]:
    name, trains = name_of(path), []
    for number, train in enumerate(reviewed_trains(path)):
        source = Source(name, train.rate_hz, max(settings.channel, default=1))
        rows, rate_hz = _as_heard(train.windows, source, settings, hearing)
        trains.append(Heard(train.label, rows, rate_hz, name, number, (name, number)))
    if not trains:
        raise InputError(
            f"{name}: holds no reviewed train: confirm or correct decisions in the monitor first"
        )
    return trains


def _as_heard(
    windows: np.ndarray, source: Source, settings: Analysis, hearing: Hearing | None
) -> tuple[np.ndarray, int | None]:
    """Windows that were cut earlier, as the rows of a data set, and their rate."""
    chirp = hearing.front_end if hearing and isinstance(hearing.front_end, Chirp) else None
    if chirp and (windows.shape[1], source.rate_hz) == (chirp.window, chirp.rate_hz):
        return chirp.respond(windows), None
    if chirp or windows.shape[1] != WINDOW:
        raise InputError(
            f"{source.name}: its echoes were cut for another front end: "
            "use the chirp that they were heard with, or none for clicks"
        )
    windowing = SegmenterPlan.to(source, structs.replace(settings, click_channel=None), hearing).windowing
    if not (hearing and len(windows)):
        return windows, source.rate_hz
    starts = range(0, len(windows), BATCH)
    heard = np.concatenate([windowing.from_recorded(windows[start : start + BATCH]) for start in starts])
    return heard, windowing.rate_hz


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
