"""Finds and reads label files: Raven selection tables and Audacity label tracks."""

import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.formats.audio import AUDIO_SUFFIXES
from rt_sonar.formats.grid import Grid, Lines, Row, RowError, check_name, number, read_lines
from rt_sonar.formats.opening import name_of, reading
from rt_sonar.formats.selection_columns import SelectionColumns, columns_of, is_heading
from rt_sonar.settings import MAX_CHANNELS

log = logging.getLogger(__name__)

MAX_BYTES = 64 * 2**20
MAX_LINES = 500_000
MAX_TITLE_LINES = 50
MAX_TIME_S = 1e10
LABEL_SUFFIXES = ("txt", "csv", "tsv")
SETTLED_NS = 10**8  # longer than one tick of the clock that gives a folder its modification time
GROUPED_NUMBER = re.compile(r"\d{1,3}([.,' \xa0\u202f])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+", re.ASCII)  # 1,002.5


@dataclass(frozen=True)
class Selection:
    """A labelled stretch of a recording.

    Times are seconds within the recording, and are equal for a point label. Channels count from 1.
    `recording` is the path or name that the table gives, with forward slashes; a path may be another
    computer's. `where` is "file, line N", and plays no part in equality. An event of PAMGuard's has no
    times, and is the stored clicks with these `uids`.
    """

    label: str
    begin_s: float
    end_s: float
    channel: int | None
    recording: str | None
    where: str = field(compare=False)
    uids: frozenset[int] = field(default=frozenset(), kw_only=True)

    @property
    def is_firm(self) -> bool:
        """Whether it has a label that is no guess. People, and rt-sonar's exports, end a guess in `?`."""
        return self.label[-1:] not in ("", "?")


def read_selections(path: Path) -> list[Selection]:
    """Reads each selection once, in order. Those without a firm label are left out, with a warning."""
    name = name_of(path)
    try:
        with reading(path) as file:
            small = path.stat().st_size <= MAX_BYTES
            lines = list(islice(chain.from_iterable(read_lines(file)), MAX_LINES + 1)) if small else []
        if not small or len(lines) > MAX_LINES:
            raise InputError(f"{name}: is over {MAX_BYTES // 2**20} MiB or {MAX_LINES:,} lines: split it")
        selections = list(dict.fromkeys(_selections(lines, name))) if lines else []
    except RowError as error:
        raise InputError(f"{name}, {error}") from None
    if not selections:
        log.warning("%s: holds no selections", name)
    firm = [selection for selection in selections if selection.is_firm]
    unlabelled = [selection.where for selection in selections if not selection.is_firm]
    if unlabelled and not firm:
        raise InputError(f"{unlabelled[0]}: no selection has a label: add them")
    if unlabelled:
        log.warning(
            "%s: has no label, or a guess; leaving out such selections (%d)", unlabelled[0], len(unlabelled)
        )
    return firm


def _selections(lines: Lines, name: str) -> Iterator[Selection]:
    grid, start = _find_start(lines)
    # Audacity puts a label's frequencies on a line of their own, behind a backslash.
    rows = [row for row in grid.rows(lines[start:]) if any(row.cells) and row.cells[0] != "\\"]
    if is_heading((heading := rows[0]).cells):
        rows = [row for row in rows if row.cells != heading.cells]  # tables joined end to end repeat it
        if not rows:
            return
        columns = columns_of(heading, rows)
    else:
        # Anything more than a title could be a bad row, or headings that give the times another meaning.
        for line, cells in grid.rows(lines[:start]):
            if len(cells) > 1 or _is_time(cells[0].partition(" ")[0]):
                raise RowError(line, "is neither a label (start, end, text) nor Raven's headings: correct it")
        label_at = min((at for row in rows for at, cell in enumerate(row.cells[2:], 2) if cell), default=2)
        columns = SelectionColumns(width=label_at + 1, begin=0, end=1, label=label_at)

    for row in rows:
        _check(row, columns, rows[0])
    for row, (begin_s, end_s) in zip(rows, _times_s(rows, columns, grid), strict=True):
        if end_s < begin_s:
            raise RowError(row.line, f"ends at {end_s} s, before it begins at {begin_s} s: correct it")
        channel = int(number(row.cell(columns.channel)) or 0) or None
        recording = row.cell(columns.recording).replace("\\", "/") or None
        yield Selection(
            row.cell(columns.label), begin_s, end_s, channel, recording, f"{name}, line {row.line}"
        )


def _find_start(lines: Lines) -> tuple[Grid, int]:
    """Finds the file's grid, and the index of the line with Raven's headings or Audacity's first label."""

    def opens(cells: list[str]) -> bool:
        return is_heading(cells) or (len(cells) > 1 and all(map(_is_time, cells[:2])))

    for at, (line, text) in enumerate(lines[:MAX_TITLE_LINES]):
        if opens((grid := Grid.of(text, opens, "\t;,")).cells(text)):
            return grid, at
        if re.match(r"[\d.,]+[\t;]", text):
            raise RowError(line, "a label needs its start and its end in seconds: correct it")
    raise RowError(
        lines[0][0],
        "found neither Raven's headings, Begin Time (s) and End Time (s), nor Audacity's start, end and "
        "label with tabs between them: export it again, or move it away from the recording",
    )


def _check(row: Row, columns: SelectionColumns, first: Row) -> None:
    """Refuses a row whose length, label, channel or recording is wrong."""
    label, channel, path = map(row.cell, (columns.label, columns.channel, columns.recording))
    check_name(label, row.line, columns.label)
    if len(row.cells) > columns.width:
        fault = f"has {len(row.cells)} cells, not {columns.width}: look for a stray separator"
    elif re.search(r"[\0-\x1f]", label):
        fault = f"the label {label!r} holds a control character: remove it"
    elif channel and number(channel) not in range(1, MAX_CHANNELS + 1):
        fault = f"{channel[:40]!r} is not a channel from 1 to {MAX_CHANNELS}: correct it"
    elif columns.recording is not None and (not path or "\N{REPLACEMENT CHARACTER}" in path):
        fault = "its recording is missing or not UTF-8: correct Begin Path or Begin File"
    elif columns.offset is None and path != first.cell(columns.recording):
        fault = "lies in another file, at no stated time: add File Offset (s) in Raven"
    else:
        return
    raise RowError(row.line, fault)


def _times_s(rows: list[Row], columns: SelectionColumns, grid: Grid) -> list[list[float]]:
    """Reads each selection's begin and end, in seconds from the start of its own recording.

    Raven's begin and end times run on through a sequence of files. `File Offset (s)` is the begin time within
    the file, but is often rounded further. It then serves only to find where the file starts in the sequence.
    """
    timed = columns.begin, columns.end, columns.begin if columns.offset is None else columns.offset
    grid = grid.with_decimal_mark_of(_ungrouped(row.cell(at)) for row in rows for at in timed)
    times_s = np.array([[_seconds(row, at, grid) for at in timed] for row in rows])
    begin_step_s, offset_step_s = _rounding_s(times_s[:, 0]), _rounding_s(times_s[:, 2])
    starts_s, members = (times_s[:, 0] - times_s[:, 2]).round(9), defaultdict(list)
    for at, row in enumerate(rows):
        if columns.recording is None and abs(starts_s[at]) > max(begin_step_s, offset_step_s, 0.001):
            raise RowError(row.line, "lies in a later file, which it does not name: add Begin File in Raven")
        members[row.cell(columns.recording)].append(at)
    for own in members.values():
        least_s, most_s = starts_s[own].min(), starts_s[own].max()
        if begin_step_s < offset_step_s and most_s - least_s <= offset_step_s:
            # Each row gives the start to within half a step. A whole second is likeliest, if all allow it.
            whole_s = round(least_s)
            fits = max(most_s - whole_s, whole_s - least_s) <= offset_step_s / (2 if whole_s else 1)
            starts_s[own] = whole_s if fits else (least_s + most_s) / 2
    return list((times_s[:, :2] - starts_s[:, None]).round(9).clip(0).tolist())


def _rounding_s(times_s: np.ndarray) -> float:
    """The step that times were rounded to, taken to be 10 ms at most."""
    return next((10.0**-places for places in range(2, 9) if (times_s.round(places) == times_s).all()), 1e-9)


def _seconds(row: Row, column: int, grid: Grid) -> float:
    if not 0 <= (value := grid.value(_ungrouped(row.cell(column)), row.line, column)) <= MAX_TIME_S:
        raise RowError(row.line, f"{row.cell(column)[:40]!r} is not a time in seconds: correct it", column)
    return value


def _is_time(cell: str) -> bool:
    return number(_ungrouped(cell)) is not None


def _ungrouped(cell: str) -> str:
    """A number without its thousands separators, if it also has a decimal mark to tell them from."""
    return cell.replace(grouped[1], "") if (grouped := GROUPED_NUMBER.fullmatch(cell)) else cell


def label_files(recording: Path) -> list[Path]:
    """Finds the label files that lie beside a recording and bear its name, in any letter case."""
    folder = recording.parent
    try:
        changed_ns = folder.stat().st_mtime_ns
        # A listing is cached by the folder's modification time, unless that is too recent to rely on.
        settled = abs(time.time_ns() - changed_ns) > SETTLED_NS
        listing = _label_names if settled else _label_names.__wrapped__
        names = listing(folder.absolute(), changed_ns)
    except OSError as error:
        raise InputError(f"{name_of(folder)}: cannot be listed ({error.strerror}): check the path") from None
    return [folder / name for name in sorted(names.get(recording.stem.casefold(), []))]


@lru_cache(maxsize=64)
def _label_names(folder: Path, _changed_ns: int) -> dict[str, list[str]]:
    """Lists a folder's label files, by the stem of the recording that each belongs to."""
    with os.scandir(folder) as entries:
        files = [
            (entry.name, *entry.name.casefold().rpartition(".")[::2]) for entry in entries if entry.is_file()
        ]
    stems = {stem for _, stem, suffix in files if f".{suffix}" in AUDIO_SUFFIXES}
    names = defaultdict(list)
    for name, stem, suffix in files:
        if suffix in LABEL_SUFFIXES and (owner := _owner(stem, stems)):
            names[owner].append(name)
    return names


def _owner(stem: str, recordings: set[str]) -> str | None:
    """Finds the longest recording's name that `stem` starts with, if a label file's usual ending follows."""
    for cut in reversed([found.start() for found in re.finditer(r"[._ -]|\Z", stem)]):
        if stem[:cut] in recordings:
            ending = stem[cut:]
            usual = re.fullmatch(
                r"|[._ -](labels?|selections)|\..*\.(labels|selections|selection\.table)", ending
            )
            return stem[:cut] if usual or ending in AUDIO_SUFFIXES else None
    return None
