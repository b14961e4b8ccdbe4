"""Tables for the terminal."""

import re
from collections.abc import Iterable, Sequence

NUMERIC = re.compile(r"[-+−<>]? ?\.?\d|[-–]?$")


def text_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, without a final newline: numbers to the right, words to the left."""
    columns = []
    for column in zip(header, *rows, strict=True):
        cells = [str(cell) for cell in column]
        align = str.rjust if all(NUMERIC.match(cell) for cell in cells[1:]) else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
