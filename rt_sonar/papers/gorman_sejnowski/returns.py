"""The returns of Gorman and Sejnowski (1988), laid out as the UCI repository publishes them."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.formats.envelope_table import read_table

FOLDS = 13
MOST_RETURNS = 5000
TABLE = "sonar.all-data"
MARKED_FILES = ("sonar.mines", "sonar.rocks")
NAMED_RETURN = re.compile(r"^(\*?)(\w+):\s*\{([^{}]*)\}", re.MULTILINE)


@dataclass(frozen=True)
class Returns:
    """`values` is returns × 60 and `classes` 0 or 1. `marked` picks the aspect-dependent training set."""

    values: np.ndarray
    classes: np.ndarray
    marked: np.ndarray | None


def read_returns(path: Path) -> Returns:
    """Reads a labelled table, or the folder that holds the table and the two marked files."""
    table_path = path / TABLE if path.is_dir() else path
    table = read_table(table_path, MOST_RETURNS)
    if table.labels is None:
        raise InputError(f"{table_path}: the rows have no labels: add a column that says which is the rock")
    labels, classes = np.unique(table.labels, return_inverse=True)
    if len(labels) != 2:
        raise InputError(f"{table_path}: the experiments need two different labels, not {len(labels)}")
    if len(classes) < FOLDS:
        raise InputError(f"{table_path}: the experiments need at least {FOLDS} returns, not {len(classes)}")
    if sorted(np.bincount(classes)) != [97, 111]:
        logging.getLogger(__name__).warning(
            "%s: these are not the paper's 111 and 97 returns, so its figures need not hold", table_path
        )
    has_marks = any((path / name).exists() for name in MARKED_FILES)
    return Returns(table.values, classes, _read_marks(path, table.values) if has_marks else None)


def _read_marks(folder: Path, values: np.ndarray) -> np.ndarray:
    """Marks the training returns. The files list them in another order than the table, so match by value."""
    marks = {}
    for path in (folder / name for name in MARKED_FILES):
        for star, name, numbers in NAMED_RETURN.findall(path.read_text("utf-8-sig", "replace")):
            try:
                marks[np.array(numbers.split(), np.float32).tobytes()] = bool(star)
            except ValueError:
                raise InputError(f"{path}: return {name} holds a word: fetch the file again") from None
    files = " and ".join(MARKED_FILES)
    if missing := sum(row.tobytes() not in marks for row in values):
        raise InputError(f"{folder}: {files} lack {missing} of the returns in {TABLE}: fetch them again")
    marked = np.array([marks[row.tobytes()] for row in values])
    if marked.all() or not marked.any():
        raise InputError(f"{folder}: {files} must mark some returns with *, but not all: fetch them again")
    return marked
