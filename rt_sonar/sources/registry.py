"""Input files of every kind, found and read as the items that the segmenter takes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.internal import BATCH, Block, Closed, Echoes, Source
from rt_sonar.formats.audio import AUDIO_SUFFIXES, Recording
from rt_sonar.formats.envelope_table import TABLE_SUFFIXES, read_batches
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.formats.recorded_trains import read_trains
from rt_sonar.formats.start_times import start_time
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.model import Hearing
from rt_sonar.settings import Analysis
from rt_sonar.stages import capture
from rt_sonar.stages.segmenter.plan import SegmenterPlan

Timed = tuple[float, Block | Echoes]  # the seconds into its source at which an item is whole, and the item


def find_inputs(names: Iterable[str], start: str | None = None) -> list[Path]:
    """The files named, with each folder's recordings in its place, in name order at any depth.

    A `start` time can be that of only one file.
    """
    paths: list[Path] = []
    for path in map(Path, names):
        found = list(_recordings_in(path)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{name_of(path)}: there is no WAV, W64, AIFF or FLAC file in this folder")
        paths += found
    if paths and not any(path == STANDARD_INPUT or path.exists() for path in paths):
        raise InputError(f"{name_of(paths[0])}: no such file or folder: check the name")
    undated = [path for path in paths if start and not _is_dated(path)]
    if len(set(undated)) > 1:
        raise UsageError(
            f"--start is one file's time, but neither {undated[0]} nor {undated[-1]} has its own: "
            "give them one at a time, or put the time in their names (20240601_140505.wav)"
        )
    return paths


def _is_dated(path: Path) -> bool:
    with suppress(InputError):  # reported when the file is read
        return start_time(path, None, None) is not None
    return True


def _recordings_in(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    seen: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=unreadable.append, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a link back into the tree
            folders.clear()
            continue
        seen.add(real)
        # Hidden names are a system's own: ._x.wav, .Trashes.
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES)
    yield from (Path(error.filename) for error in unreadable)  # to be named and skipped like a bad file


def read_input(
    path: Path, settings: Analysis, model: Hearing | None, span_s: float | None = None
) -> Iterator[Timed | tuple[float, Closed]]:
    """One file's items, `Closed` last; it carries the error if there is one.

    Each item spans about `span_s` of the source, or by default as much as is quickest to process.
    """
    suffix = path.suffix.lower()
    takes_only_tables = model and not model.front_end and suffix not in AUDIO_SUFFIXES
    if suffix == ".npz":
        items = _recorded_trains(path, settings, model, span_s)
    elif suffix in TABLE_SUFFIXES or path == STANDARD_INPUT or takes_only_tables:
        items = _table(path, model, span_s)
    else:
        items = _recording(path, settings, model, span_s)
    closed, due_s = Closed(name_of(path)), 0.0
    try:
        for due_s, item in items:
            yield due_s, item
            closed = capture.closed_after(item)
    except InputError as error:
        closed = Closed(closed.source, closed.frames, closed.duration_s, closed.utc, str(error))
    yield due_s, closed


def _recording(
    path: Path, settings: Analysis, model: Hearing | None, span_s: float | None
) -> Iterator[Timed]:
    with Recording(path) as recording:
        source = recording.source
        rate_hz = SegmenterPlan.to(source, settings, model).rate_hz
        frames = capture.block_frames(source, span_s)
        unix_s = start_time(path, settings.timezone, settings.start)
        for block in capture.blocks(source, recording.blocks(frames), unix_s):
            yield (block.sample + len(block.samples)) / rate_hz, block


def _recorded_trains(
    path: Path, settings: Analysis, model: Hearing | None, span_s: float | None
) -> Iterator[Timed]:
    trains = read_trains(path)
    if settings.range or (model and isinstance(model.front_end, Chirp)):
        raise InputError(
            f"{name_of(path)}: its echoes are already cut, so --range and chirp models do not apply"
        )
    channel = np.ones_like(trains.train) if trains.channel is None else trains.channel
    time_s = np.full(len(channel), np.nan) if trains.time_s is None else trains.time_s
    rows = np.flatnonzero(np.isin(channel, settings.channel)) if settings.channel else slice(None)
    windows, train, time_s = trains.windows[rows], trains.train[rows], time_s[rows]
    source = Source(name_of(path), trains.rate_hz, int(channel.max(initial=1)), frames=len(train))
    band_hz = SegmenterPlan.to(source, settings, model).band_hz
    unix_s = start_time(path, settings.timezone, settings.start) if settings.start else None
    pauses_s = np.nan_to_num(np.diff(time_s, prepend=time_s[:1]), nan=capture.ROW_INTERVAL_S)
    dues_s = np.cumsum(pauses_s.clip(0))
    for echoes in capture.recorded_echoes(
        source, windows, train, channel[rows], time_s, _stops(dues_s, span_s), band_hz, unix_s
    ):
        yield float(dues_s[echoes.until - 1]), echoes


def _table(path: Path, model: Hearing | None, span_s: float | None) -> Iterator[Timed]:
    if not model or isinstance(model.front_end, Cochlea):
        raise InputError(
            f"{name_of(path)}: is read as an envelope table, which needs a model for envelopes, such as "
            "--model cylinder-rock" + ("; raw samples go to live --stdin" if path == STANDARD_INPUT else "")
        )
    source, done = Source(name_of(path), None), 0
    for batch in read_batches(path):
        start, dues_s = 0, (done + np.arange(len(batch.values))) * capture.ROW_INTERVAL_S
        for stop in _stops(dues_s, span_s).tolist():
            yield float(dues_s[stop - 1]), capture.table_rows(source, done + start, batch.values[start:stop])
            start = stop
        done += len(batch.values)


def _stops(dues_s: np.ndarray, span_s: float | None) -> np.ndarray:
    """The rows at which batches end."""
    batch = np.arange(len(dues_s)) // BATCH + (dues_s // span_s if span_s else 0)
    return np.flatnonzero(np.diff(batch, append=np.inf)) + 1
