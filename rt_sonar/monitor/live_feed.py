"""Following the stations, and feeding the pages.

Nothing is queued for a page. It asks for a frame when it has drawn the last, and gets what has changed since;
so a slow page gets fewer frames, and a stalled one costs nothing.
"""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.websockets import WebSocket, WebSocketDisconnect

from rt_sonar.errors import SonarError
from rt_sonar.monitor.channel import MOST_RESPONSES, QUANTITIES, SPAN_S
from rt_sonar.monitor.station import Station
from rt_sonar.monitor.traces import FLOOR_DB
from rt_sonar.monitor.watch import Watch
from rt_sonar.net.subscriber import Subscription
from rt_sonar.settings import Alerts, Keys

TOPICS = ("", "recap")  # Every message, and a recap on each joining.
PATIENCE_S = 0.1
GATHER_S = 0.01  # lets a buzz's messages come in batches: waking for them costs more than taking them
RETRY_S = 3.0
FRAME_EVERY_S = 0.03
SENSELESS = 1008  # the WebSocket close code for a message that breaks the rules
IDLE_FRAME_S = 0.5
LIMITS = {"span_s": SPAN_S, "responses": MOST_RESPONSES, "floor_db": FLOOR_DB, "quantities": QUANTITIES}


class FrameRequest(Struct, frozen=True):
    """From a page: the `serial` of its last frame, or 0 for everything, and the channel that it details.

    It gets that channel's new windows too if it is `listening`.
    """

    since: int = 0
    station: int = 0
    channel: int = 0
    listening: bool = False


class LiveFeed:
    """All of it belongs to the server's event loop."""

    def __init__(
        self, stations: list[Station], keys: Keys, criterion: float, alerts: Alerts, db: str | None
    ) -> None:
        self.stations = stations
        self.pages = 0
        self._keys, self._criterion = keys, criterion
        self._serial = 1
        self._news = asyncio.Event()
        self.watch = Watch(stations, alerts, db, self._announce)

    async def follow(self, station: Station, opened: Subscription | None) -> None:
        """Until cancelled. A station that refuses is tried again, as its keys may yet be put right."""
        while True:
            try:
                with opened or Subscription(station.endpoint, self._keys, TOPICS) as subscription:
                    await self._listen(station, subscription)
            except SonarError as error:
                if station.refusal != str(error):
                    logging.getLogger(__name__).warning("%s", error)
                station.refusal, opened = str(error), None
                self.watch.take(station, (), ())
                await asyncio.sleep(RETRY_S)

    async def _listen(self, station: Station, subscription: Subscription) -> None:
        await self.watch.catch_up(station)
        with ThreadPoolExecutor(1, "subscription") as thread:
            while True:
                joined, breaks = subscription.connected, subscription.breaks
                messages = await asyncio.wrap_future(thread.submit(subscription.receive, PATIENCE_S))
                station.holes += subscription.breaks - breaks if joined else 0
                if (subscription.connected, subscription.breaks) != (joined, breaks):
                    await self.watch.catch_up(station)
                if messages:  # The last of them may be read after the link has gone.
                    self.watch.take(station, messages, station.take(messages, self._announce()))
                    await asyncio.sleep(GATHER_S)
                else:
                    station.connected = subscription.connected
                    self.watch.take(station, (), ())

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
        return {
            "serial": self._serial,
            "unix_s": time.time(),
            "criterion": self._criterion,
            "limits": LIMITS,
            "watch": self.watch.summary() if self.watch.serial > request.since else None,
            "stations": [station.summary(request.since) for station in self.stations],
            "detail": self._detail(request),
        }

    def _detail(self, request: FrameRequest) -> dict[str, Any] | None:
        station = dict(enumerate(self.stations)).get(request.station)
        if not (station and (channel := station.channels.get(request.channel)) and channel.present):
            return None
        since = request.since if request.since >= station.began else 0
        return channel.detail(since) | {
            "afresh": not since,
            "judges": station.judges,
            "now_s": station.clock.now_s,
            "sounds": channel.sounds(request.since) if request.listening and request.since else [],
        }

    async def health(self, _: Request) -> Response:
        states = {station.endpoint: station.state for station in self.stations}
        well = all(state == "listening" for state in states.values())
        return JSONResponse({"ok": well, "stations": states}, 200 if well else 503)

    def _announce(self) -> int:
        self._news.set()
        self._news = asyncio.Event()
        self._serial += 1
        return self._serial
