"""Labelled stretches of recordings: Raven selection tables and Audacity label files."""

import csv
import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, product
from pathlib import Path

from rt_sonar.errors import InputError
from rt_sonar.formats.audio import AUDIO_SUFFIXES
from rt_sonar.formats.opening import name_of, reading
from rt_sonar.formats.selection_columns import Columns, Row, RowError, columns_of, is_heading, is_time

log = logging.getLogger(__name__)

MAX_BYTES = 64 * 2**20
MAX_LINES = 500_000
MAX_TITLE_LINES = 50
SEPARATORS = "\t;,"
LABEL_SUFFIXES = ("txt", "csv", "tsv")
SETTLED_NS = 10**8  # longer than a tick of the clock that stamps folders


@dataclass(frozen=True)
class Selection:
    """Times are seconds within the recording, and are equal for a point label. Channels count from 1.

    `recording` is the path or name that the table gives, with forward slashes; a path may be another
    computer's. `where` is "file, line N", and plays no part in equality.
    """

    label: str
    begin_s: float
    end_s: float
    channel: int | None
    recording: str | None
    where: str = field(compare=False)


def read_selections(path: Path) -> list[Selection]:
    """Each selection once, in the file's order. Those without a firm label are left out, with a warning.

    A label that ends in `?` is a guess, as people write it and as rt-sonar exports an undecided train.
    """
    name = name_of(path)
    with reading(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES or max(map(content.count, b"\r\n")) > MAX_LINES:
        raise InputError(f"{name}: is over {MAX_BYTES // 2**20} MiB or {MAX_LINES:,} lines: split it")
    try:
        lines = [line.decode("utf-8-sig") for line in content.splitlines()]
    except UnicodeDecodeError:
        raise InputError(f"{name}: is not UTF-8 text: save it as UTF-8") from None
    try:
        selections = list(dict.fromkeys(_selections(lines, name)))
    except RowError as error:
        raise InputError(f"{name}, line {error.line}: {error}") from None
    if not selections:
        log.warning("%s: holds no selections", name)
    firm = [selection for selection in selections if selection.label[-1:] not in ("", "?")]
    unlabelled = [selection.where for selection in selections if selection.label[-1:] in ("", "?")]
    if unlabelled and not firm:
        raise InputError(f"{unlabelled[0]}: no selection has a label: add them")
    if unlabelled:
        log.warning(
            "%s: has no label, or a guess; leaving out such selections (%d)", unlabelled[0], len(unlabelled)
        )
    return firm


def _selections(lines: list[str], name: str) -> Iterator[Selection]:
    if not any(line.strip(SEPARATORS + " ") for line in lines):
        return
    first, separator = _opening_line(lines)
    rows = [
        row
        for row in _rows(lines, separator)
        # Audacity puts a label's frequencies on a line of their own, behind a backslash.
        if any(row.cells) and row.cells[0] != "\\"
    ]
    titles = [row for row in rows if row.line < first]
    rows = rows[len(titles) :]
    if rows and is_heading(rows[0].cells):
        heading = rows[0]
        rows = [row for row in rows if row.cells != heading.cells]  # tables joined end to end repeat it
        if not rows:
            return
        columns = columns_of(heading, rows)
    else:
        # Anything more than a title could be a bad row, or headings that give the times another meaning.
        for row in titles:
            if len(row.cells) > 1 or is_time(row.cells[0].split()[0]):
                raise RowError(
                    row.line, "is neither a label (start, end, text) nor Raven's headings: correct it"
                )
        filled = {column for row in rows for column, cell in enumerate(row.cells) if cell}
        label = min(filled - {0, 1}, default=2)
        columns = Columns(width=label + 1, begin=0, end=1, label=label)
    for row in rows:
        yield Selection(*columns.read(row), f"{name}, line {row.line}")


def _opening_line(lines: list[str]) -> tuple[int, str]:
    """The number of the line with the headings or the first label, and the separator that shows it."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(SEPARATORS + " "))
    for (number, line), separator in product(islice(filled, MAX_TITLE_LINES), SEPARATORS):
        cells = [cell.strip(' "') for cell in line.split(separator)]
        if is_heading(cells) or (len(cells) > 1 and is_time(cells[0]) and is_time(cells[1])):
            return number, separator
        if separator in line and is_time(cells[0]) and separator != ",":
            raise RowError(number, "a label needs its start and its end in seconds: correct it")
    raise RowError(
        1,
        "found neither Raven's headings, Begin Time (s) and End Time (s), nor Audacity's start, end and "
        "label with tabs between them: export it again, or move it away from the recording",
    )


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    """Rows without the empty cells that spreadsheets add at the end."""
    for line, cells in _tabbed(lines) if separator == "\t" else _quoted(lines, separator):
        stripped = [cell.strip() for cell in cells]
        while stripped and not stripped[-1]:
            stripped.pop()
        yield Row(line, stripped)


def _tabbed(lines: list[str]) -> Iterable[tuple[int, list[str]]]:
    """Raven and Audacity never quote, so a stray quote is text. Spreadsheets quote whole cells."""
    for number, line in enumerate(lines, 1):
        cells = line.split("\t")
        if '"' in line:
            quoted = (re.fullmatch(r'"((?:[^"]|"")*+)"', cell) for cell in cells)
            cells = [q[1].replace('""', '"') if q else cell for q, cell in zip(quoted, cells, strict=True)]
        yield number, cells


def _quoted(lines: list[str], separator: str) -> Iterable[tuple[int, list[str]]]:
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise RowError(number, f"{error}: check its quotes") from None


def label_files(recording: Path) -> list[Path]:
    """The label files that lie beside a recording and bear its name, in any letter case."""
    folder = recording.parent
    try:
        changed_ns = folder.stat().st_mtime_ns
        # One listing serves a whole folder, unless it could still change without a new stamp.
        settled = abs(time.time_ns() - changed_ns) > SETTLED_NS
        listing = _label_names if settled else _label_names.__wrapped__
        names = listing(folder.absolute(), changed_ns)
    except OSError as error:
        raise InputError(f"{name_of(folder)}: cannot be listed ({error.strerror}): check the path") from None
    return [folder / name for name in sorted(names.get(recording.stem.casefold(), []))]


@lru_cache(maxsize=64)
def _label_names(folder: Path, _changed_ns: int) -> dict[str, list[str]]:
    """A folder's label files, by the stem of the recording that each belongs to."""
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
    """The recording with the longest name that, with a label file's usual ending, makes `stem`."""
    for cut in reversed([found.start() for found in re.finditer(r"[._ -]|\Z", stem)]):
        if stem[:cut] in recordings:
            ending = stem[cut:]
            usual = re.fullmatch(
                r"|[._ -](labels?|selections)|\..*\.(labels|selections|selection\.table)", ending
            )
            return stem[:cut] if usual or ending in AUDIO_SUFFIXES else None
    return None
