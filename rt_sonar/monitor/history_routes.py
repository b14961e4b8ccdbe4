"""Past decisions: listing them, showing and playing one, and correcting it. The log is read in threads."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.events.messages import Outcome
from rt_sonar.formats.start_times import parse_time
from rt_sonar.monitor.sound import slowed, slowing
from rt_sonar.monitor.traces import FLOOR_DB, drawn
from rt_sonar.outputs.spreadsheet import safe_text
from rt_sonar.store.corrections import add_correction
from rt_sonar.store.history import LARGEST_ID, Entry, Evidence, History

PAGE = 15
CSV_PAGE = 1000
MOST_ECHOES = 200  # shown and played of one decision
MOST_BODY_BYTES = 4096
DECISION_COLUMNS = (
    *("utc", "source", "channel", "train", "time_s"),
    *("outcome", "label", "confidence", "echoes", "model"),
)
COLUMNS = ("id", "filed_utc", *DECISION_COLUMNS, "correction", "corrected_utc")
RUN_CRITERION = "SELECT json_extract(settings, '$.criterion') FROM runs WHERE id = ?"

Item = TypeVar("Item")


class Correction(Struct):
    label: str


def json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def wording(error: Exception) -> str:
    """A file name in it need not be valid Unicode."""
    return str(error).encode(errors="backslashreplace").decode()


class HistoryRoutes:
    """The log is opened for each request, as it may appear or be replaced while the monitor runs."""

    def __init__(self, db: str | None, criterion: float) -> None:
        self._db, self._criterion = db, criterion

    @property
    def _path(self) -> Path:
        if not self._db:
            raise SonarError("give the same --db FILE to the station and to the monitor")
        return Path(self._db)

    def page(self, request: Request) -> Response:
        filters, before = _filters(request), _id(request.query_params.get("before"))
        try:
            with History(self._path) as log:
                entries, labels = log.page(**filters, before=before, limit=PAGE + 1), log.labels()
        except SonarError as error:  # not the request's fault, and it may pass
            return json({"entries": [], "labels": [], "more": False, "absent": wording(error)})
        return json({"entries": entries[:PAGE], "labels": labels, "more": len(entries) > PAGE})

    def table(self, request: Request) -> Response:
        filters = _filters(request)
        headers = {"content-disposition": 'attachment; filename="decisions.csv"'}
        return StreamingResponse(_table(History(self._path), filters), 200, headers, "text/csv")

    def evidence(self, request: Request) -> Response:
        evidence = self._evidence(request)
        with History(self._path) as log:
            stored = log.rows(RUN_CRITERION, [evidence.entry.decision.run])
        echoes = [echo for echo in evidence.echoes if echo.window]
        numbers = {ratios.sample: ratios.echoes for ratios in evidence.ratios if ratios.sample is not None}
        numbered = [(numbers.get(echo.sample or 0, n), echo) for n, echo in enumerate(echoes, 1)]
        return json(
            {
                "entry": evidence.entry,
                "criterion": (stored and stored[0][0]) or self._criterion,
                "floor_db": FLOOR_DB,
                "steps": [(ratios.echoes, ratios.ratios) for ratios in _spread(evidence.ratios)],
                "echoes": [drawn(echo) | {"number": number} for number, echo in _spread(numbered)],
                "slowing": slowing(echoes[0].window_rate_hz or 0) if echoes else None,
            }
        )

    def sound(self, request: Request) -> Response:
        if not (echoes := [echo for echo in self._evidence(request).echoes if echo.window]):
            raise HTTPException(404, "the log holds no sound of this decision")
        return Response(slowed(echoes[:MOST_ECHOES]), media_type="audio/wav")

    async def correct(self, request: Request) -> Response:
        body = b""
        async for part in request.stream():
            if len(body := body + part) > MOST_BODY_BYTES:
                raise HTTPException(413, f"a correction holds at most {MOST_BODY_BYTES} bytes")
        try:
            label = msgspec.json.decode(body, type=Correction).label
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise UsageError('a correction is JSON such as {"label": "saline"}') from None
        return json(await run_in_threadpool(self._correct, _id(request.path_params["id"]) or 0, label))

    def _correct(self, decision_id: int, label: str) -> Entry | None:
        add_correction(self._path, decision_id, label)
        with History(self._path) as log:
            return log.entry(decision_id)

    def _evidence(self, request: Request) -> Evidence:
        with History(self._path) as log:
            if evidence := log.evidence(_id(request.path_params["id"]) or 0):
                return evidence
        raise HTTPException(404, "the log has no such decision")


def _id(text: str | None) -> int | None:
    if text and not (text.isdecimal() and len(text) <= len(str(LARGEST_ID))):
        raise UsageError("a decision's id is a whole number")
    return int(text) if text else None


def _filters(request: Request) -> dict[str, Any]:
    query = request.query_params
    outcomes = list(filter(None, query.getlist("outcome")))
    if not set(outcomes).issubset(get_args(Outcome)):
        raise UsageError(f"an outcome is one of {', '.join(get_args(Outcome))}")
    since, until = (parse_time(query[name]) if query.get(name) else None for name in ("since", "until"))
    if since is not None and until is not None and since >= until:
        raise UsageError("the span ends before it starts: give the earlier time first")
    labels = list(filter(None, query.getlist("label")))
    return {"since": since, "until": until, "labels": labels, "outcomes": outcomes}


def _spread(items: Sequence[Item]) -> Sequence[Item]:
    """Evenly chosen if there are too many, with the first and the last."""
    if len(items) <= MOST_ECHOES:
        return items
    return [items[n * (len(items) - 1) // (MOST_ECHOES - 1)] for n in range(MOST_ECHOES)]


def _table(log: History, filters: dict[str, Any]) -> Iterator[str]:
    with log:
        yield _csv([COLUMNS])
        before = None
        while entries := log.page(**filters, before=before, limit=CSV_PAGE):
            yield _csv(map(_row, entries))
            before = entries[-1].id


def _row(entry: Entry) -> list[object]:
    values = (getattr(entry.decision, column) for column in DECISION_COLUMNS)
    row = [entry.id, entry.filed_utc, *values, entry.correction, entry.corrected_utc]
    return [safe_text(cell) if isinstance(cell, str) else cell for cell in row]


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
