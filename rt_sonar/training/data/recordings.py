"""Labelled recordings: pairs them with their label files, and finds the labelled trains in them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.events.internal import STRAY, Block, Clicks, Echoes, Item
from rt_sonar.events.messages import PAUSED, Closed, Gap, folded
from rt_sonar.formats.labels import Selection, label_files, read_selections
from rt_sonar.formats.opening import name_of, resolved
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.sources.reader import closed_after
from rt_sonar.sources.registry import open_input
from rt_sonar.stages.segmenter.segmenter import Segmenter
from rt_sonar.training.data.data_set import LabelledTrain

log = logging.getLogger(__name__)

POINT_REACH_S = 0.01  # a point label takes the nearest echo, if it is this near
ROUNDING_S = 0.01  # a selection may overrun its recording by this much
ACROSS_ARRAY_S = 0.01  # one sound may reach two channels this far apart

Warn = Callable[[str], None]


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

    def trains(self, settings: Analysis, ear: Ear | None, warn: Warn) -> Iterator[LabelledTrain]:
        name = name_of(self.path)
        batches, rate_hz, duration_s = _segment(self.path, settings, ear, warn)
        for selection in self.selections:
            if selection.begin_s > duration_s or selection.end_s > duration_s + ROUNDING_S:
                raise InputError(
                    f"{selection.where}: the selection ends at {selection.end_s:g} s, but {name} lasts only "
                    f"{duration_s:g} s: correct it, or check that the labels are this recording's"
                )
        if not batches:
            warn(f"{name}: no echo was found in it, so it is left out: check --band and --threshold")
            return
        columns = list(map(np.concatenate, zip(*batches, strict=True)))
        order = np.argsort(columns[0], kind="stable")
        times_s, channels, uids, numbers, rows = (column[order] for column in columns)
        labels = [selection.label for selection in self.selections] or [self.label]
        owners = self._owners(times_s, channels, uids, warn) if self.selections else np.zeros(len(rows), int)
        # Strays teach nothing where a train was heard. Elsewhere each is a single click that was labelled.
        strays = numbers == STRAY
        owners[strays & np.isin(owners, owners[~strays])] = -1
        numbers[strays] = numbers.max() + 1 + np.arange(strays.sum())
        members = defaultdict(list)
        for row in np.flatnonzero(owners >= 0).tolist():
            members[int(numbers[row]), labels[owners[row]]].append(row)
        spans_s = np.array([times_s[[own[0], own[-1]]] for own in members.values()]).reshape(-1, 2)
        moments = moments_of(spans_s, ACROSS_ARRAY_S if np.ptp(channels) else 0)
        for ((number, label), own), moment in zip(members.items(), moments.tolist(), strict=True):
            within = frozenset(owners[own].tolist() if self.selections else ())
            # An event of PAMGuard's can lie in several files, which then stay together like a sub-folder's.
            event = next(
                (self.selections[index].where for index in within if self.selections[index].uids), None
            )
            place = self.path, event or self.folder, within, moment
            yield LabelledTrain(label, rows[own], rate_hz, name, number, None, times_s[own], *place)

    def _owners(self, times_s: np.ndarray, channels: np.ndarray, uids: np.ndarray, warn: Warn) -> np.ndarray:
        """The index of the selection that each echo lies in, or −1."""
        owners, empty = np.full(len(times_s), -1), []
        for index, selection in enumerate(self.selections):
            reach_s = POINT_REACH_S if selection.begin_s == selection.end_s and not selection.uids else 0
            start = np.searchsorted(times_s, selection.begin_s - reach_s)
            inside = np.arange(start, np.searchsorted(times_s, selection.end_s + reach_s, "right"))
            if selection.uids:
                inside = np.flatnonzero(np.isin(uids, list(selection.uids)))
            if selection.channel:
                inside = inside[channels[inside] == selection.channel]
            if not len(inside):
                empty.append(selection.where)
            elif reach_s:
                inside = inside[[abs(times_s[inside] - selection.begin_s).argmin()]]
            for other in (self.selections[owner] for owner in set(owners[inside].tolist()) - {-1}):
                if folded(other.label) != folded(selection.label):
                    raise InputError(
                        f"{selection.where}: {selection.label!r} shares echoes with {other.label!r} "
                        f"({other.where}): an echo can have one label, so shorten one of them"
                    )
            owners[inside] = index
        if empty:
            warn(f"{empty[0]}: no echo was found in it; leaving out such selections ({len(empty)})")
        return owners


def moments_of(spans_s: np.ndarray, reach_s: float) -> np.ndarray:
    """Gives spans that overlap, or come within reach, the same number."""
    order = np.argsort(spans_s[:, 0], kind="stable")
    starts_s, ends_s = spans_s[order].T
    begins_another = starts_s > np.r_[-np.inf, np.maximum.accumulate(ends_s)][:-1] + reach_s
    return np.cumsum(begins_another)[np.argsort(order)]


def _segment(
    path: Path, settings: Analysis, ear: Ear | None, warn: Warn
) -> tuple[list[tuple[np.ndarray, ...]], int | None, float]:
    """Finds a recording's echoes. Gives each batch's columns, the rows' rate, and the length in seconds."""
    segmenter, rate_hz, duration_s = Segmenter(settings, ear), None, 0.0
    batches: list[tuple[np.ndarray, ...]] = []
    with open_input(path, settings) as reader:
        for item in chain[Item](reader.items(), [Closed(reader.source.name)]):
            if isinstance(item, Block | Clicks) and reader.source.rate_hz:
                duration_s = closed_after(item).frames / reader.source.rate_hz
            for found in segmenter.push(item):
                if isinstance(found, Gap) and found.reason != PAUSED:
                    warn(f"{found.source}: leaving out {found.reason} from sample {found.sample}")
                elif isinstance(found, Echoes) and found.windows is not None:
                    rows, rate_hz = rows_to_keep(found, ear)
                    times_s, uids = found.time_s.copy(), found.measures.get("uid", 0 * found.train)
                    for row, (_, frame) in found.stored_at.items():  # Label files know nothing of pauses.
                        times_s[row] = frame / (reader.source.rate_hz or 1)
                    batches.append((times_s, found.channel, uids, found.train, rows))
    return batches, rate_hz, duration_s


def rows_to_keep(echoes: Echoes, ear: Ear | None) -> tuple[np.ndarray, int | None]:
    """The echoes' windows and their rate. A chirp's windows are too long to keep, so it gives envelopes."""
    assert echoes.windows is not None
    if ear and ear.front_end.takes_envelopes:
        return ear.front_end.respond(echoes.windows), None
    return echoes.windows, echoes.window_rate_hz


def label_recordings(
    folder_labels: dict[Path, tuple[str, str | None]], tables: Sequence[Path]
) -> tuple[list[LabelledRecording], list[Path]]:
    """Pairs recordings with `tables` and with the label files beside them. Also returns all those files.

    `folder_labels` has each recording's label and sub-folder, as its place among the folders gives them.
    """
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
