"""What the operator does on watch: acknowledging, choosing alerts, writing notes and taking the logbook."""

from itertools import chain

from msgspec import Struct
from msgspec.structs import astuple
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rt_sonar.monitor.bodies import body_of, csv_text
from rt_sonar.monitor.watch import Watch
from rt_sonar.store.logbook import COLUMNS


class Acknowledgement(Struct):
    id: str
    count: int


class AlertChoice(Struct):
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
        watch.choose(*astuple(await body_of(request, AlertChoice)))
        return JSONResponse({})

    async def note(request: Request) -> Response:
        watch.note((await body_of(request, Note)).text)
        return JSONResponse({})

    async def table(_: Request) -> Response:
        text = await run_in_threadpool(csv_text, chain([COLUMNS], map(astuple, watch.logbook.everything())))
        headers = {"content-disposition": 'attachment; filename="logbook.csv"'}
        return Response(text.encode("utf-8-sig"), 200, headers, "text/csv")

    return [
        Route("/logbook/acknowledgements", acknowledge, methods=["POST"]),
        Route("/logbook/choices", choose, methods=["POST"]),
        Route("/logbook/notes", note, methods=["POST"]),
        Route("/logbook.csv", table),
    ]
