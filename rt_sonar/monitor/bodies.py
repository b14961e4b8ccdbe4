"""The bodies of requests and downloads: JSON from the page, and CSV for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from rt_sonar.errors import UsageError
from rt_sonar.outputs.spreadsheet import safe_text

MOST_BYTES = 100_000
BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads accents in the system's old code page.

Body = TypeVar("Body")


async def decoded(request: Request, kind: type[Body], example: str) -> Body:
    """Reads a request's JSON. The `example` is shown to whoever sends something else."""
    body = b""
    async for part in request.stream():
        if len(body := body + part) > MOST_BYTES:
            raise HTTPException(413, f"a request holds at most {MOST_BYTES} bytes")
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise UsageError(f"this request is JSON such as {example}") from None


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    """Writes rows as CSV in which no text can act as a formula."""
    text = io.StringIO()
    safe_rows = ([safe_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(safe_rows)
    return text.getvalue()
