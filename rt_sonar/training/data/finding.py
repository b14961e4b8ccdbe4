"""Finds the labelled files that a command line names, and sorts them by kind."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rt_sonar.events.messages import folded
from rt_sonar.formats.opening import name_of, resolved
from rt_sonar.formats.overwriting import Content, content_of
from rt_sonar.formats.pamguard_events import is_pamguard_database
from rt_sonar.formats.pings import is_ping_file
from rt_sonar.sources.clips import EnvelopeReader
from rt_sonar.sources.finding import find_inputs
from rt_sonar.sources.registry import is_timed, reader_for
from rt_sonar.training.data.events import label_by_events
from rt_sonar.training.data.recordings import (
    FolderLabel,
    LabelledRecording,
    label_recordings,
)


class FilesByKind(NamedTuple):
    """`cut` files hold windows that are cut already. `paths` lists every file, with those of the labels."""

    tables: list[Path]
    cut: list[Path]
    pings: dict[Path, FolderLabel]
    recordings: list[LabelledRecording]
    paths: list[Path]


def find_labelled(names: Iterable[str]) -> FilesByKind:
    """Sorts files and folders' files, without reading their sound. A file that is named twice counts once."""
    pings: dict[Path, FolderLabel] = {}
    sounds: dict[Path, FolderLabel] = {}
    databases, texts, cut = list[Path](), list[Path](), list[Path]()
    found: dict[Path, tuple[Path, Path]] = {}
    for name in names:
        for path in find_inputs([name]):
            found.setdefault(resolved(path), (Path(name), path))
    for named, path in found.values():
        if is_ping_file(path):
            pings[path] = _folder_label(named, path)
        elif is_timed(path):
            sounds[path] = _folder_label(named, path)
        elif content_of(path) == Content.LOG and is_pamguard_database(path):
            databases.append(path)
        else:
            (texts if reader_for(path) is EnvelopeReader else cut).append(path)
    # Beside recordings, a text holds their labels. Otherwise it is an envelope table.
    selections, tables = (texts, []) if sounds else ([], texts)
    marked, unmarked = label_by_events(sounds, databases)
    recordings, label_files = label_recordings(unmarked, selections)
    paths = [*sounds, *pings, *cut, *texts, *label_files, *databases]
    return FilesByKind(tables, cut, pings, recordings + marked, paths)


def _folder_label(named: Path, recording: Path) -> FolderLabel:
    """A recording's label, and the sub-folder of that label's folder in which it lies.

    The label is the name of the folder just inside the named one, or else of the recording's own folder.
    """
    inside = recording.relative_to(named).parts[:-1]
    folder = inside[0] if inside else Path(os.path.normpath(recording.absolute())).parent.name
    return name_of(Path(folder)).strip(), folded(inside[1]) if len(inside) > 1 else None
