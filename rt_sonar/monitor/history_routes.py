"""Lists, groups, shows and plays the log's trains, and stores reviews. The log is read in threads."""

from pathlib import Path

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from rt_sonar.errors import SonarError
from rt_sonar.monitor.bodies import body_of, json, wording
from rt_sonar.monitor.review.filters import search_of
from rt_sonar.monitor.review.like_trains import MOST_TRAINS, like_trains
from rt_sonar.monitor.review.progress import advice_for
from rt_sonar.monitor.review.table import table
from rt_sonar.monitor.review.train import MOST_BYTES, drawn_train
from rt_sonar.monitor.sound import slowed
from rt_sonar.store.corrections import KNOWN_LABELS, Change, change_reviews, teachable_counts
from rt_sonar.store.history import Entry, TrainHistory
from rt_sonar.store.whole_train import WholeTrain

PAGE = 15


class Review(Struct):
    changes: list[Change]


class HistoryRoutes:
    """The log is opened for each request, as it may appear or be replaced while the monitor runs."""

    def __init__(self, db: str | None, criterion: float) -> None:
        self._db, self._criterion = db, criterion

    def routes(self) -> list[Route]:
        return [
            Route("/trains", self._page),
            Route("/trains.csv", self._table),
            Route("/trains/{key}", self._train),
            Route("/trains/{key}/sound.wav", self._sound),
            Route("/groups", self._groups),
            Route("/progress", self._progress),
            Route("/reviews", self._reviews),
            Route("/reviews", self._review, methods=["POST"]),
        ]

    @property
    def _path(self) -> Path:
        if not self._db:
            raise SonarError("give the same --db FILE to the station and to the monitor")
        return Path(self._db)

    def _page(self, request: Request) -> Response:
        search, after = search_of(request.query_params), request.query_params.get("after")
        try:
            with TrainHistory(self._path) as log:
                entries = log.page(search, PAGE + 1, after)
                before = (log.before(search, PAGE, entries[0].key) if entries else "") if after else None
        except SonarError as error:  # It is not the request's fault, and it may pass.
            return json({"entries": [], "absent": wording(error)})
        return json({"entries": entries[:PAGE], "before": before, "more": len(entries) > PAGE})

    def _table(self, request: Request) -> Response:
        search = search_of(request.query_params)
        headers = {"content-disposition": 'attachment; filename="trains.csv"'}
        return StreamingResponse(table(TrainHistory(self._path), search), 200, headers, "text/csv")

    def _train(self, request: Request) -> Response:
        with TrainHistory(self._path) as log:
            entry, *_ = log.entries([log.find(request.path_params["key"])])
            whole = WholeTrain(log, entry.id)
            criterion = whole.criterion() or self._criterion
            return json({"entry": entry, "criterion": criterion} | drawn_train(entry.train, whole))

    def _sound(self, request: Request) -> Response:
        with TrainHistory(self._path) as log:
            if echoes := WholeTrain(log, log.find(request.path_params["key"])).heard(MOST_BYTES):
                return Response(slowed(echoes), media_type="audio/wav")
        raise HTTPException(404, "the log holds no sound of this train")

    def _groups(self, request: Request) -> Response:
        search = search_of(request.query_params)
        with TrainHistory(self._path) as log:
            return json(like_trains(log, log.page(search, MOST_TRAINS)))

    def _progress(self, request: Request) -> Response:
        search = search_of(request.query_params)
        with TrainHistory(self._path) as log:
            teachable = teachable_counts(log)
            return json(
                {
                    "counts": log.counts(search),
                    "models": log.models(),
                    "model_labels": log.labels(),
                    "labels": [label for label, *_ in log.rows(KNOWN_LABELS)],
                    "teachable": list(teachable.items()),
                    "advice": advice_for(teachable, self._path),
                }
            )

    def _reviews(self, request: Request) -> Response:
        with TrainHistory(self._path) as log:
            return json(log.entries(list(map(log.find, request.query_params.getlist("train")))))

    async def _review(self, request: Request) -> Response:
        changes = (await body_of(request, Review)).changes
        return json(await run_in_threadpool(self._store, changes))

    def _store(self, changes: list[Change]) -> list[Entry]:
        trains = change_reviews(self._path, changes)
        with TrainHistory(self._path) as log:
            return log.entries(trains)
