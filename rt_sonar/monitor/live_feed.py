"""Following the stations, and feeding the pages.

Nothing is queued for a page. It asks for a frame when it has drawn the last, and gets what has changed since;
so a slow page gets fewer frames, and a stalled one costs nothing.
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.websockets import WebSocket, WebSocketDisconnect

from rt_sonar.errors import SonarError
from rt_sonar.monitor.channel import MOST_RESPONSES, SPAN_S
from rt_sonar.monitor.station import Station
from rt_sonar.monitor.traces import FLOOR_DB
from rt_sonar.net.subscriber import Subscription
from rt_sonar.settings import Keys

PATIENCE_S = 0.1
GATHER_S = 0.01  # lets a buzz's messages come in batches: waking for them costs more than taking them
RETRY_S = 3.0
FRAME_EVERY_S = 0.03
SENSELESS = 1008  # the WebSocket close code for a message that breaks the rules
IDLE_FRAME_S = 0.5


class FrameRequest(Struct, frozen=True):
    """From a page: the `serial` of its last frame, or 0 for everything, and the channel that it details."""

    since: int = 0
    station: int = 0
    channel: int = 0


class LiveFeed:
    """All of it belongs to the server's event loop."""

    def __init__(self, endpoints: list[str], keys: Keys, criterion: float) -> None:
        self.stations = [Station(endpoint) for endpoint in endpoints]
        self.pages = 0
        self._keys, self._criterion = keys, criterion
        self._serial = 1
        self._news = asyncio.Event()

    async def follow(self, station: Station, opened: Subscription | None) -> None:
        """Until cancelled. A station that refuses is tried again, as its keys may yet be put right."""
        while True:
            try:
                with opened or Subscription(station.endpoint, self._keys) as subscription:
                    await self._listen(station, subscription)
            except SonarError as error:
                if station.refusal != str(error):
                    logging.getLogger(__name__).warning("%s", error)
                station.refusal, opened = str(error), None
                await asyncio.sleep(RETRY_S)

    async def _listen(self, station: Station, subscription: Subscription) -> None:
        with ThreadPoolExecutor(1, "subscription") as thread:
            while True:
                joined, breaks = subscription.connected, subscription.breaks
                messages = await asyncio.wrap_future(thread.submit(subscription.receive, PATIENCE_S))
                station.holes += subscription.breaks - breaks if joined else 0
                # The last messages may be read after the link has gone.
                station.connected = subscription.connected or bool(messages)
                if messages:
                    station.take(messages, self._announce())
                    await asyncio.sleep(GATHER_S)

    async def serve(self, page: WebSocket) -> None:
        await page.accept()
        self.pages += 1
        try:
            with suppress(WebSocketDisconnect):
                with suppress(msgspec.DecodeError, KeyError):  # KeyError: it sent bytes
                    while True:
                        await self._send_frame(
                            page, msgspec.json.decode(await page.receive_text(), type=FrameRequest)
                        )
                await page.close(SENSELESS)
        finally:
            self.pages -= 1

    async def _send_frame(self, page: WebSocket, request: FrameRequest) -> None:
        if request.since >= self._serial:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), IDLE_FRAME_S)
        await page.send_text(msgspec.json.encode(self.frame(request)).decode())
        await asyncio.sleep(FRAME_EVERY_S)

    def frame(self, request: FrameRequest) -> dict[str, Any]:
        station = dict(enumerate(self.stations)).get(request.station)
        detail = None
        if station and (channel := station.channels.get(request.channel)):
            detail = channel.detail(request.since) | {"now_s": station.clock.now_s}
        return {
            "serial": self._serial,
            "criterion": (station and station.opened and station.opened.criterion) or self._criterion,
            "limits": {"span_s": SPAN_S, "responses": MOST_RESPONSES, "floor_db": FLOOR_DB},
            "stations": [station.summary(request.since) for station in self.stations],
            "detail": detail,
        }

    async def dismiss_clipping(self, request: Request) -> Response:
        """For every page, as on one instrument with several screens."""
        station = dict(enumerate(self.stations)).get(request.path_params["station"])
        if not (channel := station and station.channels.get(request.path_params["channel"])):
            return JSONResponse({"problem": "there is no such channel"}, 404)
        channel.clipped_utc = None
        self._announce()
        return JSONResponse({})

    async def health(self, _: Request) -> Response:
        states = {station.endpoint: station.state for station in self.stations}
        well = all(state == "listening" for state in states.values())
        return JSONResponse({"ok": well, "stations": states}, 200 if well else 503)

    def _announce(self) -> int:
        self._news.set()
        self._news = asyncio.Event()
        self._serial += 1
        return self._serial
