"""The bodies of requests and answers, as JSON and as CSV."""

import csv
import io
from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rt_sonar.errors import UsageError
from rt_sonar.outputs.spreadsheet import safe_text

MOST_BODY_BYTES = 1 << 15

Body = TypeVar("Body", bound=Struct)


async def body_of(request: Request, kind: type[Body]) -> Body:
    """Decodes a request's JSON."""
    body = b""
    async for part in request.stream():
        if len(body := body + part) > MOST_BODY_BYTES:
            raise HTTPException(413, f"a request holds at most {MOST_BODY_BYTES} bytes")
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise UsageError(f"this request is JSON with {' and '.join(kind.__struct_fields__)}") from None


def json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def wording(error: Exception) -> str:
    """The error's message, escaped where a file name in it is not valid Unicode."""
    return str(error).encode(errors="backslashreplace").decode()


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows of CSV, in which a spreadsheet takes no text for a formula."""
    text = io.StringIO()
    cells = ([safe_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()
