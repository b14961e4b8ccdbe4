"""Receiving a published stream."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Self

import zmq
from msgspec import UNSET, structs

from rt_sonar.errors import SonarError
from rt_sonar.events.messages import Closed, End, Message, Opened
from rt_sonar.events.wire import MalformedError, decode_message
from rt_sonar.net.endpoints import connect, events, happened, new_socket
from rt_sonar.settings import Keys

log = logging.getLogger(__name__)

MAX_BYTES = 8 << 20
BACKLOG = 10_000
BATCH = 1000
RETURN_S = 30.0
REFUSED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
WATCHED = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | REFUSED
FRUITLESS_TRIES = 10


class Subscription:
    """Follows a publisher through its restarts, and warns of whatever is missed or malformed.

    `breaks` counts the occasions on which messages may have been missed: each joining, and each hole.
    """

    def __init__(self, endpoint: str, keys: Keys, topics: Iterable[str] = ("",)) -> None:
        self._endpoint, self._keys = endpoint, keys
        with ExitStack() as stack:
            self._socket = stack.enter_context(new_socket(zmq.SUB, BACKLOG, MAX_BYTES))
            self._events = stack.enter_context(events(self._socket, WATCHED))
            for topic in topics:
                self._socket.subscribe(topic)
            connect(self._socket, endpoint, keys)
            self._stack = stack.pop_all()
        self._run: object = None
        self._opened: Opened | None = None
        self._expected: dict[type, int] = {}
        self._hung_up = self._ended = False
        self._fruitless = 0
        self.connected = False
        self.breaks = self.malformed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def batches(self) -> Iterator[list[Message]]:
        """Up to and including `end`. A quiet quarter of a second gives an empty batch.

        It waits for a publisher to appear for as long as it takes, but only a while for one to come back.
        """
        heard_at = math.inf
        while True:
            yield (batch := self.receive(0.25))
            if batch and isinstance(batch[-1], End):
                return
            if batch or self.connected:
                heard_at = time.monotonic()
            elif time.monotonic() > heard_at + RETURN_S:
                raise SonarError(
                    f"{self._endpoint}: the publisher left before its `end` came: messages are missing"
                )

    def receive(self, patience_s: float) -> list[Message]:
        """What has arrived, waiting that long for the first. Nothing follows `end` in a batch."""
        messages: list[Message] = []
        quiet = not self._socket.poll(round(patience_s * 1000))
        self._follow_connection(quiet)
        for _ in range(0 if quiet else BATCH):
            try:
                message = decode_message(self._socket.recv_multipart(zmq.NOBLOCK))
            except zmq.Again:
                break
            except MalformedError as error:
                self.malformed += 1
                if self.malformed.bit_count() == 1:  # ever more rarely
                    log.warning(
                        "%s: skipped a malformed message (%s): is it an rt-sonar?", self._endpoint, error
                    )
                continue
            if message and not self._is_repeat(self._counted(message)):
                messages.append(message)
            self._ended = isinstance(message, End)
            if self._ended:
                break
        return messages

    def _is_repeat(self, message: Message) -> bool:
        """Whether it is an `Opened` that the publisher only repeats for another subscriber."""
        if not isinstance(message, Opened | Closed):
            return False
        known = self._opened
        self._opened = structs.replace(message, seq=UNSET) if isinstance(message, Opened) else None
        return known is not None and known == self._opened

    def _counted(self, message: Message) -> Message:
        if message.run != self._run:
            self._run, self._expected = message.run, {}
        if isinstance(message.seq, int):
            if missed := message.seq - self._expected.get(type(message), message.seq):
                self.breaks += 1
                log.warning(
                    "%s: missed %d %s messages", self._endpoint, missed, type(message).__name__.lower()
                )
            self._expected[type(message)] = message.seq + 1
        return message

    def _follow_connection(self, quiet: bool) -> None:
        for event in happened(self._events):
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self.connected, self._hung_up, self._fruitless = True, False, 0
                self.breaks += 1
            elif event == zmq.EVENT_DISCONNECTED and self.connected:
                self.connected, self._hung_up = False, True
            else:
                self._fruitless += 1
            if event & REFUSED or self._fruitless > FRUITLESS_TRIES:
                raise SonarError(
                    f"{self._endpoint} refused the subscription: check that it is an rt-sonar, "
                    "that --server-key is its key, and that its clients include --key"
                )
        if self._hung_up and quiet:
            self._hung_up = False
            if not self._ended:
                log.warning(
                    "%s: the publisher stopped before `end`, or sent a message over %d MiB: waiting for it",
                    self._endpoint,
                    MAX_BYTES >> 20,
                )
            # After an oversized message ZeroMQ does not reconnect by itself.
            self._socket.disconnect(self._socket.get_string(zmq.LAST_ENDPOINT))
            connect(self._socket, self._endpoint, self._keys)
