"""Reads matrices of pings, one record a row, as NumPy, MATLAB or a spreadsheet saves them."""

import math
from itertools import chain, takewhile
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.formats.envelope_table import TABLE_SUFFIXES
from rt_sonar.formats.grid import (
    COMMENTS,
    DIGITS,
    LABEL_NAME,
    Grid,
    Lines,
    RowError,
    check_name,
    check_order,
    is_fraction,
    number,
    read_lines,
)
from rt_sonar.formats.npz import MAX_BYTES, array_names, read_array
from rt_sonar.formats.opening import name_of, reading
from rt_sonar.formats.ping_matrix import FEWEST_SAMPLES, RAGGED
from rt_sonar.formats.recorded_trains import OPTIONAL, RecordedTrains, read_trains, trains_of

MATRIX_SUFFIXES = frozenset({".mat", ".npy"})
RATE_NAMES = ("sample_rate_hz", "fs", "sample_rate", "samplerate", "sampling_rate", "sr")
OPENING_BYTES = 1 << 18
LONGEST_LINE = 1 << 25
LOOKED_AT = 8  # rows from which the columns are told
MOST_HEADINGS = 30  # lines before the samples, such as a title or an oscilloscope's settings


def read_pings(path: Path, rate_hz: int | None) -> RecordedTrains:
    """Reads an `.npz`, `.npy`, `.mat` or text file. `rate_hz` is needed unless the file states its own."""
    suffix, name = path.suffix.lower(), name_of(path)
    if suffix == ".npz":
        return read_trains(path, rate_hz)
    if suffix == ".npy":
        return trains_of({"pings": read_array(path, "pings")}, name, rate_hz)
    return trains_of(_matlab_arrays(path) if suffix == ".mat" else _text_arrays(path), name, rate_hz)


def is_ping_file(path: Path) -> bool:
    """Whether a file has the name and the look of pings."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".npz" and path.is_file():
            return "pings" in array_names(path)
        return suffix in MATRIX_SUFFIXES or (suffix in TABLE_SUFFIXES and holds_pings(path))
    except (OSError, BadZipFile):
        return True  # Its reader will say what is wrong.


def holds_pings(path: Path) -> bool:
    """Whether a text file opens like a matrix of waveforms, rather than an envelope table or labels.

    Its rows are long. Or else they are many, and all numbers, with negative ones among them or one a row.
    """
    if not path.is_file():
        return False
    with path.open("rb") as file:
        text = file.read(OPENING_BYTES).decode("utf-8-sig", "replace")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith(COMMENTS)]
    long = (line for line in lines[:MOST_HEADINGS] if len(line) >= 2 * FEWEST_SAMPLES - 1)
    if any(_numbers_among(Grid.of(line, _numbers_among).cells(line)) >= FEWEST_SAMPLES for line in long):
        return True
    if len(lines) < FEWEST_SAMPLES:
        return False
    grid = Grid.of(lines[MOST_HEADINGS], _numbers_among)
    values = [number(cell) for line in lines[MOST_HEADINGS:FEWEST_SAMPLES] for cell in grid.cells(line)]
    negatives = sum(value < 0 for value in values if value is not None)
    swings = 0.2 * len(values) < negatives < 0.8 * len(values)
    return None not in values and (len(values) == FEWEST_SAMPLES - MOST_HEADINGS or swings)


def _numbers_among(cells: list[str]) -> int:
    return sum(number(cell) is not None for cell in cells[: 2 * FEWEST_SAMPLES])


def _text_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with reading(path) as file:
            arriving = chain.from_iterable(read_lines(file, LONGEST_LINE))
            return _parsed([line for line in arriving if not line[1].startswith(COMMENTS)])
    except RowError as error:
        raise InputError(f"{name_of(path)}: {error}") from None


def _parsed(lines: Lines) -> dict[str, np.ndarray]:
    """The samples, and the columns beside them that a header names or that hold text."""
    if not lines:
        raise RowError(1, "there are no rows: save one ping a row")
    grid = Grid.of(lines[-1][1], _numbers_among)
    width = len(last := grid.cells(lines[-1][1]))
    grid = grid.with_decimal_mark_of(last[:FEWEST_SAMPLES])
    opening = (grid.cells(text) for _, text in lines[:-1][:MOST_HEADINGS])
    headings = list(takewhile(_is_heading, opening))
    header = next(([cell.lower() for cell in cells] for cells in headings if len(cells) == width), [])
    lines = lines[len(headings) :]
    samples = _sample_columns(header, [last, *(grid.cells(text) for _, text in lines[:LOOKED_AT])])
    check_order(header[samples.start : samples.stop], lines[0][0])
    try:
        pings, others = grid.values(lines, samples.start, width - samples.stop)
    except ValueError:
        _name_the_fault(grid, lines, samples, width)
        raise RowError(lines[0][0], "is not a row of numbers: save one ping a row") from None
    arrays, beside = {"pings": pings}, [*range(samples.start), *range(samples.stop, width)]
    for at, column in enumerate(beside):
        cells = {line: row[at].strip() for (line, _), row in zip(lines, others, strict=True)}
        name = header[column] if header else "label" if len(beside) == 1 else ""
        name = "label" if LABEL_NAME.fullmatch(name) and "label" not in header else name
        if name in ("label", "group"):
            for line, cell in cells.items():
                check_name(cell, line, column, name)
            arrays[name] = np.array(list(cells.values()))
        elif name in OPTIONAL:
            arrays[name] = np.array([grid.value(cell, line, column) for line, cell in cells.items()])
    return arrays


def _sample_columns(header: list[str], rows: list[list[str]]) -> range:
    """Leaves out the columns at either end that hold text, or whose names or values are unlike samples'."""
    width = len(rows[0])
    rows = [row for row in rows if len(row) == width]
    numbered = bool(header and DIGITS.search(header[width // 2]))
    fractional = sum(is_fraction(row[width // 2]) for row in rows) > len(rows) / 2

    def is_sample(column: int) -> bool:
        if number(rows[0][column]) is None:
            return False
        if header:
            name = header[column]
            return name not in ("", "unnamed: 0", *OPTIONAL) and (not numbered or bool(DIGITS.search(name)))
        cells = {row[column] for row in rows}
        return not (fractional and len(cells) > 1 and all(map(str.isdigit, cells)))

    first = next(filter(is_sample, range(width)), 0)
    return range(first, next(filter(is_sample, reversed(range(width))), 0) + 1)


def _is_heading(first: list[str]) -> bool:
    """Whether an early row is a title, names the columns, or numbers them as pandas does."""
    values = [value for value in map(number, first) if value is not None]
    counts = len(values) > 2 and (np.diff(values) == 1).all()
    return bool(counts) or len(values) <= len(first) / 2


def _name_the_fault(grid: Grid, lines: Lines, samples: range, width: int) -> None:
    for line, text in lines:
        if len(cells := grid.cells(text)) != width:
            raise RowError(
                line, f"has {len(cells):,} values, but line {lines[-1][0]} has {width:,}: {RAGGED}"
            )
        for column in samples:
            grid.value(cells[column], line, column)


def _matlab_arrays(path: Path) -> dict[str, np.ndarray]:
    """The variable `pings` or else the only large matrix, with the rate and the columns that go with it."""
    from scipy.io import loadmat, whosmat  # Only a MATLAB file pays for this import.

    name = name_of(path)
    with reading(path):
        try:
            shapes = [shape for _, shape, _ in whosmat(path, chars_as_strings=False)]
            if 8 * sum(map(math.prod, shapes)) > MAX_BYTES:
                raise MemoryError
            stored = loadmat(path, squeeze_me=True)
        except NotImplementedError:
            raise InputError(f"{name}: is a MATLAB 7.3 file: save it again with save(..., '-v7')") from None
        except MemoryError:
            raise InputError(f"{name}: does not fit in memory: use smaller files") from None
        except Exception as error:  # scipy and zlib raise a dozen kinds between them
            raise InputError(f"{name}: is damaged, or is not a MATLAB file: copy or save it again") from error
    variables = {key.lower(): np.asarray(value) for key, value in stored.items() if not key.startswith("__")}
    arrays = {key: _as_text(variables.pop(key)) for key in OPTIONAL if key in variables}
    if rate := next((key for key in RATE_NAMES if key in variables), None):
        arrays["sample_rate_hz"] = variables.pop(rate)
    large = [key for key, array in variables.items() if array.size >= FEWEST_SAMPLES or array.dtype == object]
    matrices = [key for key in large if variables[key].ndim > 1] or large
    if "pings" not in variables and len(matrices) != 1:
        found = f"several matrices ({', '.join(matrices[:5])})" if matrices else "no matrix"
        raise InputError(f"{name}: holds {found}: save the one with a ping in each row as 'pings'")
    return arrays | {"pings": variables["pings" if "pings" in variables else matrices[0]]}


def _as_text(column: np.ndarray) -> np.ndarray:
    """A cell array of names as an array of text. Other columns stay as they are."""
    return column.astype(str) if column.dtype == object else column
