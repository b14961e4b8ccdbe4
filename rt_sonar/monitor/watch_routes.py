"""What the operator does on watch: acknowledging, choosing alerts, writing notes and taking the logbook."""

import csv
import io
from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import astuple
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rt_sonar.errors import UsageError
from rt_sonar.monitor.watch import Watch
from rt_sonar.outputs.spreadsheet import safe_text
from rt_sonar.store.logbook import COLUMNS, Entry

MOST_BODY_BYTES = 1 << 15

Body = TypeVar("Body", bound=Struct)


class Acknowledgement(Struct):
    id: str
    count: int


class Choice(Struct):
    label: str
    wanted: bool


class Note(Struct):
    text: str


def watch_routes(watch: Watch) -> list[Route]:
    """Each change is for every page, as on one instrument with several screens."""

    async def acknowledge(request: Request) -> Response:
        watch.acknowledge(*astuple(await body_of(request, Acknowledgement)))
        return JSONResponse({})

    async def choose(request: Request) -> Response:
        watch.choose(*astuple(await body_of(request, Choice)))
        return JSONResponse({})

    async def note(request: Request) -> Response:
        watch.note((await body_of(request, Note)).text)
        return JSONResponse({})

    async def table(_: Request) -> Response:
        text = await run_in_threadpool(_csv, watch.logbook.everything())
        headers = {"content-disposition": 'attachment; filename="logbook.csv"'}
        return Response(text.encode("utf-8-sig"), 200, headers, "text/csv")

    return [
        Route("/logbook/acknowledgements", acknowledge, methods=["POST"]),
        Route("/logbook/choices", choose, methods=["POST"]),
        Route("/logbook/notes", note, methods=["POST"]),
        Route("/logbook.csv", table),
    ]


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


def _csv(entries: Iterable[Entry]) -> str:
    text = io.StringIO()
    rows = ([safe_text(cell) if isinstance(cell, str) else cell for cell in astuple(e)] for e in entries)
    csv.writer(text, lineterminator="\n").writerows([COLUMNS, *rows])
    return text.getvalue()
