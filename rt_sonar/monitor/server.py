"""Serving the monitor from background threads, so that it can run alone or beside a launcher."""

import asyncio
import errno
import ipaddress
import mimetypes
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rt_sonar.errors import InputError, SonarError, UsageError, needs_extra
from rt_sonar.net.subscriber import Subscription
from rt_sonar.settings import Alerts, Analysis, Keys
from rt_sonar.store.corrections import ConflictError

with needs_extra("monitor"):
    import uvicorn
    import websockets  # noqa: F401  (without it uvicorn would serve a page that never moves)
    from starlette.applications import Starlette
    from starlette.exceptions import HTTPException
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import Response
    from starlette.routing import Route, WebSocketRoute
    from starlette.staticfiles import StaticFiles

    from rt_sonar.monitor.bodies import json, wording
    from rt_sonar.monitor.guard import Guard, token_for
    from rt_sonar.monitor.history_routes import HistoryRoutes
    from rt_sonar.monitor.live_feed import TOPICS, LiveFeed
    from rt_sonar.monitor.metrics import Metrics
    from rt_sonar.monitor.station import Station
    from rt_sonar.monitor.watch_routes import watch_routes

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8556
STATIC = Path(__file__).with_name("static")
STATUSES: dict[type, int] = {UsageError: 400, InputError: 404, ConflictError: 409}


@contextmanager
def serving(
    endpoints: list[str],
    keys: Keys,
    db: str | None,
    criterion: float = Analysis().criterion,
    host: str = LOOPBACK,
    port: int | None = None,
    alerts: Alerts = Alerts(),  # noqa: B008 (it is frozen)
    own_station: str | None = None,
) -> Iterator[str]:
    """Serves the page meanwhile, and gives its address.

    `criterion` is for stations that do not state their own. Without a `port`, any free one stands in for the
    default if that is taken. A monitor that starts and ends with its station gives that one's name as
    `own_station`, and does not recall how its last run ended.
    """
    endpoints = list(dict.fromkeys(endpoints))
    with ExitStack() as stack:
        subscriptions = [stack.enter_context(Subscription(endpoint, keys, TOPICS)) for endpoint in endpoints]
        listener = stack.enter_context(_listener(host, port))
        address, port = listener.getsockname()[:2]
        token = token_for(address)
        feed = LiveFeed(
            [Station(endpoint, own_station) for endpoint in endpoints], keys, criterion, alerts, db
        )
        if not own_station:
            feed.watch.recall_states()
        server = _Server(Guard(_application(feed, HistoryRoutes(db, criterion)), host, port, token))
        work = server.serve_with(feed, subscriptions, listener)
        thread = threading.Thread(target=asyncio.run, args=[work], name="monitor", daemon=True)
        thread.start()
        try:
            name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
            query = f"?token={token}" if token else ""
            yield f"http://[{name}]:{port}/{query}" if ":" in name else f"http://{name}:{port}/{query}"
        finally:
            server.should_exit = True
            thread.join()


def _listener(host: str, port: int | None) -> socket.socket:
    try:
        family, *_, place = min(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))  # IPv4 first
    except (OSError, UnicodeError):
        raise UsageError(
            f"there is no host {host!r}: give one of this machine's names or addresses"
        ) from None
    if port is None:
        with suppress(OSError):
            return socket.create_server((place[0], DEFAULT_PORT), family=family)
    try:
        return socket.create_server((place[0], port or 0), family=family)
    except OSError as error:
        advice = "give --host one of this machine's addresses"
        if error.errno != errno.EADDRNOTAVAIL:
            advice = "choose another with --port"
        cause = os.strerror(error.errno or 0).lower()
        raise SonarError(f"cannot serve on {host} port {port or DEFAULT_PORT}: {cause}: {advice}") from None


def _application(feed: LiveFeed, history: HistoryRoutes) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers will not run
    routes = [
        WebSocketRoute("/feed", feed.serve),
        Route("/healthz", feed.health),
        Route("/metrics", Metrics(feed).serve),
        *watch_routes(feed.watch),
        *history.routes(),
        Route("/{path:path}", StaticFiles(directory=STATIC, html=True)),
    ]
    troubles = (SonarError, HTTPException, ClientDisconnect)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(troubles, _explain))


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json({"problem": error.detail}, error.status_code)
    return json({"problem": wording(error)}, STATUSES.get(type(error), 503))


class _Server(uvicorn.Server):
    def __init__(self, application: Guard) -> None:
        config = uvicorn.Config(
            application,
            lifespan="off",
            log_config=None,
            log_level="error",
            proxy_headers=False,
            server_header=False,
            ws_max_size=1024,
            ws_per_message_deflate=False,
        )
        super().__init__(config)

    async def serve_with(
        self, feed: LiveFeed, subscriptions: list[Subscription], listener: socket.socket
    ) -> None:
        async with asyncio.TaskGroup() as group:
            jobs = [feed.watch.logbook.keep(), *map(feed.follow, feed.stations, subscriptions)]
            tasks = [group.create_task(job) for job in jobs]
            await self.serve([listener])
            for task in tasks:
                task.cancel()
        await feed.watch.finish()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for connection in list(self.server_state.connections):  # or a stalled page would be waited for
            connection.transport.abort()
        await super().shutdown(sockets)
