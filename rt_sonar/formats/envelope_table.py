"""Reads envelope tables: one return a row, 60 band energies, and perhaps a label and a row name."""

import codecs
import io
import logging
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.formats.table_layout import AmbiguousError, find_layout, is_axis, is_row, separator_of
from rt_sonar.formats.table_rows import BANDS, Envelopes, Layout, RowError, split

__all__ = ["BANDS", "TABLE_SUFFIXES", "Envelopes", "read_batches", "read_table"]

TABLE_SUFFIXES = frozenset({".all-data", ".arff", ".csv", ".dat", ".data", ".tab", ".tsv", ".txt"})
CHUNK_BYTES = 1 << 20
LONGEST_LINE = 1 << 16
HEAD_LINES = 1000
"""The most lines above the first row, and the most rows that the layout is told from."""

BLANK_OR_COMMENT = re.compile(r'[\s,;"]*+$|%|#\s')
ARFF_ATTRIBUTE = re.compile(r"@attribute\s+('[^']*'|\S+)", re.IGNORECASE)

Lines = list[tuple[int, str]]
"""Lines with their numbers, from 1."""


def read_table(path: Path, most_rows: float = math.inf) -> Envelopes:
    batches, rows = [], 0
    for batch in read_batches(path):
        batches.append(batch)
        rows += len(batch.values)
        if rows > most_rows:
            raise InputError(
                f"{name_of(path)}: this takes at most {most_rows} rows: give a sample of the table"
            )
    return _joined(batches)


def read_batches(path: Path) -> Iterator[Envelopes]:
    """Yields rows as they arrive. The path `-` is standard input.

    A bad row raises InputError, once every row before it has been yielded.
    """
    name = name_of(path)
    try:
        with io.FileIO(0, closefd=False) if path == STANDARD_INPUT else io.FileIO(path) as stream:
            arriving = _lines(stream, name)
            layout, head = _read_head(arriving, name)
            for lines in chain([head], arriving):
                yield from _read_rows(layout, lines, name)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}: check the path and its permissions") from error


def _lines(stream: io.FileIO, name: str) -> Iterator[Lines]:
    """The whole lines that each read brings, other than blank ones and comments."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("replace"), True)
    begun, count, more = "", 0, True
    while more:
        chunk = stream.read(CHUNK_BYTES)
        more = bool(chunk)
        texts = (begun + decoder.decode(chunk, final=not more)).split("\n")
        bad = next((at for at, text in enumerate(texts) if len(text) > LONGEST_LINE or "\0" in text), None)
        whole = texts[: bad if bad is not None or not more else -1]
        if lines := [line for line in enumerate(whole, count + 1) if not BLANK_OR_COMMENT.match(line[1])]:
            yield lines
        begun, count = texts[-1], count + len(whole)
        if bad is not None:
            fault = "is not UTF-8 text" if "\0" in texts[bad] else f"is over {LONGEST_LINE} characters long"
            raise InputError(f"{name}: line {count + 1} {fault}: save the table as CSV UTF-8, a return a row")


def _read_head(arriving: Iterator[Lines], name: str) -> tuple[Layout, Lines]:
    """The layout, and the rows read so far. Waits for a second row only if the first is ambiguous."""
    head: Lines = []
    fault = f"{name}: no rows found: a table needs {BANDS} numbers a row"
    for lines in arriving:
        head += lines
        header, start = _find_header(head[:HEAD_LINES], name)
        if rows := head[start:] if start < HEAD_LINES else []:
            quote = "'" if head[0][1].startswith("@") and '"' not in rows[0][1] else '"'
            try:
                return find_layout(header, [text for _, text in rows[:HEAD_LINES]], quote), rows
            except RowError as error:
                fault = f"{name}: line {rows[0][0]}, {error}"
                if not isinstance(error, AmbiguousError):
                    break
        if len(head) >= HEAD_LINES:
            break
    raise InputError(fault)


def _find_header(lines: Lines, name: str) -> tuple[list[str], int]:
    """The columns' names, if any, and how many of the lines come before the first row."""
    attributes = []
    for at, (line, text) in enumerate(lines):
        cells = split(text, separator_of(text))
        unquoted = split(text.replace('"', ""), separator_of(text))  # a stray quote makes one cell of a row
        if attribute := ARFF_ATTRIBUTE.match(text):
            attributes.append(attribute[1].strip("'\""))
        elif text.strip().lower() == "@data":
            return attributes, at + 1
        elif is_axis(cells):
            if at + 1 < len(lines) and "59" not in cells and all(cell[-1:].isdigit() for cell in cells[2:-2]):
                message = "%s: line %d only rises, so it is taken for the bands' frequencies, not for a row"
                logging.getLogger(__name__).warning(message, name, line)
            return cells, at + 1
        elif is_row(cells) or is_row(unquoted):
            return [], at
        elif BANDS - 1 <= len(cells) <= BANDS + 2:
            return cells, at + 1
    return [], len(lines)


def _read_rows(layout: Layout, lines: Lines, name: str) -> Iterator[Envelopes]:
    if batch := layout.read_quickly([text for _, text in lines]):
        yield batch
        return
    rows = []
    for line, text in lines:
        try:
            rows.append(layout.read_closely(text))
        except RowError as error:
            if rows:
                yield _joined(rows)
            raise InputError(f"{name}: line {line}, {error}") from None
    yield _joined(rows)


def _joined(batches: Sequence[Envelopes]) -> Envelopes:
    labels = [batch.labels for batch in batches if batch.labels is not None]
    values = np.concatenate([batch.values for batch in batches])
    return Envelopes(values, np.concatenate(labels) if labels else None)
