"""Reads labelled trains that are cut already: recorded trains, envelope tables and a log's reviews."""

from collections import defaultdict
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.events.internal import Clips, Echoes
from rt_sonar.formats.labels import read_selections
from rt_sonar.formats.opening import name_of
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.sources.clips import EnvelopeReader
from rt_sonar.sources.reader import Reader
from rt_sonar.sources.registry import open_input, reader_for
from rt_sonar.stages.segmenter.segmenter import Segmenter
from rt_sonar.training.data.data_set import LabelledTrain, with_channels_as_copies
from rt_sonar.training.data.recordings import (
    moments_of,
    rows_to_keep,
)

MAX_TABLE_ROWS = 1_000_000


def cut_trains(path: Path, settings: Analysis, ear: Ear | None) -> list[LabelledTrain]:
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
    return _as_first_heard(trains, reader) if reader.origins else with_channels_as_copies(trains)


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


def _holds_selections(path: Path) -> bool:
    try:
        return bool(read_selections(path))
    except InputError:
        return False
