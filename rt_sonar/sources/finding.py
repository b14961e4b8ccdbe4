"""Finds the input files among the names on a command line."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rt_sonar.errors import InputError, UsageError
from rt_sonar.formats.audio import AUDIO_SUFFIXES
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.formats.start_times import start_time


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
