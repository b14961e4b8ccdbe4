"""Pairs PAMGuard's click files with the events in its databases."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rt_sonar.display.wording import counted
from rt_sonar.errors import InputError
from rt_sonar.formats.labels import Selection
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.pamguard_events import read_events
from rt_sonar.training.data.recordings import FolderLabel, LabelledRecording

NAME_LENGTH = 80  # The database keeps no more of a file's name.


def label_by_events(
    files: dict[Path, FolderLabel], databases: Sequence[Path]
) -> tuple[list[LabelledRecording], dict[Path, FolderLabel]]:
    """The click files in which the databases mark events, and the files that are not PAMGuard's.

    Without a database, all the files are left to be labelled otherwise.
    """
    if not databases:
        return [], files
    stored = [path for path in files if path.suffix.lower() == ".pgdf"]
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in stored:
        by_name[path.name[:NAME_LENGTH].casefold()].append(path)
    events: dict[Path, list[Selection]] = defaultdict(list)
    for database in databases:
        marked = read_events(database)
        found = [by_name.get((event.recording or "")[:NAME_LENGTH].casefold(), []) for event in marked]
        if not any(found):
            raise InputError(
                f"{name_of(database)}: its events lie in files such as {marked[0].recording!r}, "
                "none of which is among the data: name PAMGuard's binary folder too"
            )
        for event, paths in zip(marked, found, strict=True):
            for path in paths:
                events[path].append(event)
        absent = {str(event.recording) for event, paths in zip(marked, found, strict=True) if not paths}
        if missing := {name for name in absent if "Click" in name}:  # An event can hold whistles too.
            logging.getLogger(__name__).warning(
                "%s: leaving out its events' clicks in %s not among the data, such as %r",
                *(name_of(database), counted(len(missing), "file"), min(missing)),
            )
    recordings = [LabelledRecording(path, "", events[path]) for path in stored if path in events]
    return recordings, {path: place for path, place in files.items() if path.suffix.lower() != ".pgdf"}
