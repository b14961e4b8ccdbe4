"""Labelled recordings, and how they are paired with their label files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.events.internal import Echoes
from rt_sonar.formats.labels import Selection, label_files, read_selections
from rt_sonar.formats.opening import name_of, resolved
from rt_sonar.model.front_end import Ear

log = logging.getLogger(__name__)

ACROSS_ARRAY_S = 0.01  # one sound may reach two channels this far apart

Warn = Callable[[str], None]
FolderLabel = tuple[str, str | None]  # a label, and the sub-folder of its folder in which a file lies


@dataclass(frozen=True)
class LabelledRecording:
    """A recording whose selections say what it holds. Without any, all of it bears `label`.

    `folder` is the sub-folder of its label's folder that it lies in.
    """

    path: Path
    label: str
    selections: Sequence[Selection]
    folder: str | None = None

    @property
    def places(self) -> dict[str, str]:
        """Where each of its labels is first given."""
        places = {each.label: each.where for each in reversed(self.selections)}
        return places or {self.label: name_of(self.path)}


def moments_of(spans_s: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Numbers a recording's trains, so that those which several channels may have heard together are alike.

    On one channel, trains that overlap are of different sources. A train without times stands alone.
    """
    if len(np.unique(channels)) < 2 or np.isnan(spans_s).any():
        return np.arange(len(spans_s))
    order = np.argsort(spans_s[:, 0], kind="stable")
    starts_s, ends_s = spans_s[order].T
    begins_another = starts_s > np.r_[-np.inf, np.maximum.accumulate(ends_s)][:-1] + ACROSS_ARRAY_S
    return np.cumsum(begins_another)[np.argsort(order)]


def rows_to_keep(echoes: Echoes, ear: Ear | None) -> tuple[np.ndarray, int | None]:
    """The echoes' windows and their rate. A chirp's windows are too long to keep, so it gives envelopes."""
    assert echoes.windows is not None
    if ear and ear.front_end.takes_envelopes:
        return ear.front_end.respond(echoes.windows), None
    return echoes.windows, echoes.window_rate_hz


def label_recordings(
    folder_labels: dict[Path, FolderLabel], tables: Sequence[Path]
) -> tuple[list[LabelledRecording], list[Path]]:
    """Pairs recordings with `tables` and with the label files beside them. Also returns all those files."""
    beside = {resolved(table): (table, path) for path in folder_labels for table in label_files(path)}
    named = {resolved(table): (table, _namesake(table, list(folder_labels))) for table in tables}
    by_name = defaultdict(list)
    for path in folder_labels:
        by_name[path.name.casefold()].append(path)

    selections: dict[Path, list[Selection]] = {}
    for table, owner in (named | beside).values():
        found = read_selections(table)
        if owner:
            selections.setdefault(owner, [])
        names = {selection.recording for selection in found}
        paths = {name: _meant(name, table, by_name) if name else owner for name in names}
        for selection in found:
            # A table that names just one recording may have been renamed along with it.
            if not (meant := paths[selection.recording] or (owner if len(paths) == 1 else None)):
                raise InputError(
                    f"{selection.where}: its recording {selection.recording or 'is not stated, and'} is not "
                    "clear from the files given: name it too, or put the table beside it under the same name"
                )
            selections.setdefault(meant, []).append(selection)

    annotated = {path.parent for path in selections}
    recordings = []
    for path, (label, folder) in folder_labels.items():
        if selections.get(path) or path.parent not in annotated:
            recordings.append(LabelledRecording(path, label, selections.get(path, ()), folder))
        else:
            log.warning("%s: has no labels, unlike others in its folder, so it is left out", name_of(path))
    return recordings, [table for table, _ in (named | beside).values()]


def _namesake(table: Path, recordings: list[Path]) -> Path | None:
    """The recording that a table belongs to: the only one, or the only one whose name starts the table's."""
    if len(recordings) > 1:
        name = table.name.casefold()
        recordings = [path for path in recordings if name.startswith(f"{path.stem.casefold()}.")]
    return recordings[0] if len(recordings) == 1 else None


def _meant(stated: str, table: Path, by_name: dict[str, list[Path]]) -> Path | None:
    """The recording that a table names, by a path that may be another computer's."""
    path = PurePosixPath(stated)
    namesakes = by_name.get(path.name.casefold(), [])
    same_folder_name = [other for other in namesakes if other.parent.name == path.parent.name]
    beside = [other for other in namesakes if other.parent == table.parent]
    return next((found[0] for found in (namesakes, same_folder_name, beside) if len(found) == 1), None)
