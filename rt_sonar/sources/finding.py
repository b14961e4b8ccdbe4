"""Finds the input files among the names on a command line."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rt_sonar.errors import InputError
from rt_sonar.formats.audio import AUDIO_SUFFIXES
from rt_sonar.formats.named_times import recorders_reading
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.formats.pamguard import is_another_modules
from rt_sonar.formats.pings import is_ping_file

log = logging.getLogger(__name__)


def find_inputs(names: Iterable[str]) -> list[Path]:
    """The files named, each once, with each folder's recordings in its place, in name order at any depth.

    A folder without recordings gives its files of pings.
    """
    paths: list[Path] = []
    for path in map(Path, names):
        found = [*_recordings_in(path, _is_recording)] if path.is_dir() else [path]
        found = _without_duplicated_clicks(found) or [*_recordings_in(path, is_ping_file)]
        if not found:
            raise InputError(
                f"{name_of(path)}: there is no WAV, W64, AIFF or FLAC file in this folder, "
                "nor any clicks or pings"
            )
        paths += found
    if paths and not any(path == STANDARD_INPUT or path.exists() for path in paths):
        raise InputError(f"{name_of(paths[0])}: no such file or folder: check the name")
    return _each_once(paths)


def _each_once(paths: list[Path]) -> list[Path]:
    """Leaves out the other names of a file. Names that give different times are two recordings."""
    names: dict[str, list[int]] = {}
    for index, path in enumerate(paths):
        names.setdefault(os.path.realpath(path), []).append(index)
    kept: list[int] = []
    for indices in names.values():
        if len(indices) > 1:
            indices.sort(key=lambda index: paths[index].is_symlink())
            readings = [(recorders_reading(paths[index].name), index) for index in reversed(indices)]
            kept += {reading.clock: index for reading, index in readings if reading}.values() or indices[:1]
        else:
            kept += indices
    if again := sorted({*range(len(paths))} - {*kept}):
        others = f", as are {len(again) - 1:,} more" if len(again) > 1 else ""
        log.warning("%s: is among the inputs already%s; reading each once", name_of(paths[again[0]]), others)
    return [paths[index] for index in sorted(kept)]


def _without_duplicated_clicks(paths: list[Path]) -> list[Path]:
    """Leaves out a SoundTrap's clicks where its sound is there too, so that no time counts twice."""
    sounds = {path.with_suffix("") for path in paths if path.suffix.lower() in AUDIO_SUFFIXES}
    doubled = {path for path in paths if path.suffix.lower() == ".bcl" and path.with_suffix("") in sounds}
    if doubled:
        log.warning(
            "%s: reading the sound, and not the .bcl files beside it: to read those instead, name them",
            name_of(min(doubled).parent),
        )
    return [path for path in paths if path not in doubled]


def _recordings_in(folder: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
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
        yield from filter(wanted, paths)
    yield from (Path(error.filename) for error in unreadable)  # to be named and skipped like a bad file


def _is_recording(path: Path) -> bool:
    suffix = path.suffix.lower()
    return (
        suffix in AUDIO_SUFFIXES or suffix == ".bcl" or (suffix == ".pgdf" and not is_another_modules(path))
    )
