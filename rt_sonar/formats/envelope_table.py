"""Reads envelope tables: one return a row, with 60 band energies and perhaps a label, group and row name."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NoReturn

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.formats.envelope_layout import BANDS, EnvelopeLayout, read_layout
from rt_sonar.formats.grid import COMMENTS, Lines, RowError, check_name, is_fraction, read_lines
from rt_sonar.formats.opening import STANDARD_INPUT, name_of

TABLE_SUFFIXES = frozenset({".all-data", ".arff", ".csv", ".dat", ".data", ".tab", ".tsv", ".txt"})
LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Envelopes:
    """Rows × 60 band energies as float32, with each row's label and group as text if the table has them."""

    values: np.ndarray
    labels: np.ndarray | None
    groups: np.ndarray | None = None


def read_table(path: Path, most_rows: float = math.inf) -> Envelopes:
    """Reads a whole table, and refuses one of over `most_rows`."""
    batches, rows = [], 0
    for batch in read_batches(path):
        batches.append((batch.values, batch.labels, batch.groups))
        rows += len(batch.values)
        if rows > most_rows:
            raise InputError(f"{name_of(path)}: this takes at most {most_rows} rows: give a sample of it")
    values, *names = zip(*batches, strict=True)
    return Envelopes(np.concatenate(values), *(None if n[0] is None else np.concatenate(n) for n in names))


def read_batches(path: Path) -> Iterator[Envelopes]:
    """Yields rows as they arrive. The path `-` is standard input.

    A bad row raises InputError, once every row before it has been yielded.
    """
    name = name_of(path)
    try:
        with open(0, "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb") as file:
            arriving = ([row for row in read if not row[1].startswith(COMMENTS)] for read in read_lines(file))
            layout, first_rows = read_layout(arriving, name)
            for lines in filter(None, chain([first_rows], arriving)):
                yield from _read_rows(layout, lines)
    except RowError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}: check the path and its permissions") from error


def _read_rows(layout: EnvelopeLayout, lines: Lines) -> Iterator[Envelopes]:
    """Parses lines in bulk. If one is bad, halves them until it stands alone, so that the error names it."""
    try:
        yield _parse(layout, lines)
    except RowError:
        if not (half := len(lines) // 2):
            raise
        yield from _read_rows(layout, lines[:half])
        yield from _read_rows(layout, lines[half:])


def _parse(layout: EnvelopeLayout, lines: Lines) -> Envelopes:
    """Parses lines, or raises a RowError that is worded as if the first were the bad one."""
    line, text = lines[0]
    try:
        values, others = layout.grid.values(lines, layout.before, layout.after)
    except ValueError:
        _refuse(layout, line, layout.grid.cells(text))
    if values.shape[1] != BANDS or not 0 <= values.min() <= values.max() <= LARGEST:
        _refuse(layout, line, layout.grid.cells(text))
    names = {}
    for kind, at in layout.named.items():
        names[kind] = cells = [row[at].strip() for row in others]
        column = at % (layout.before + BANDS + layout.after)
        for cell in set(cells):
            check_name(cell, line, column, kind)
            if kind == "label" and (not cell or is_fraction(cell)):
                raise RowError(line, f"{cell!r} is no label: write a word or a whole number", column)
    return Envelopes(values, *(np.array(names[k]) if k in names else None for k in ("label", "group")))


def _refuse(layout: EnvelopeLayout, line: int, cells: list[str]) -> NoReturn:
    """Words the error for a row without 60 good values."""
    before, end = layout.before, max(layout.before, len(cells) - layout.after)
    for column, cell in enumerate(cells[before:end][:BANDS], before):
        if not 0 <= (value := layout.grid.value(cell, line, column)) <= LARGEST:
            fault = "negative: convert decibels to energies" if value < 0 else "too large: scale the row down"
            raise RowError(line, f"{cell[:40]} is {fault}", column)
    count = len(cells) - sum(not is_fraction(cell) for cell in cells[:before] + cells[end:])
    if count == BANDS:
        raise RowError(line, "the row lacks its label or name: fill it in, or remove that column", len(cells))
    fault = f"the row has {count} value{'s' * (count != 1)}, but an envelope has {BANDS}"
    raise RowError(line, fault, before + min(count, BANDS))
