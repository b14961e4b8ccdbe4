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
from rt_sonar.events.messages import Closed, End, Message, Opened, Recap
from rt_sonar.events.wire import MalformedError, decode_message
from rt_sonar.net.connection import RETRY_S, Answer, Connection
from rt_sonar.net.endpoints import new_socket
from rt_sonar.settings import Keys

log = logging.getLogger(__name__)

MAX_BYTES = 8 << 20
BACKLOG = 10_000
BATCH = 1000
RETURN_S = 30.0


class Subscription:
    """Follows a publisher through its restarts, and warns of whatever is missed or malformed."""

    def __init__(self, endpoint: str, keys: Keys, topics: Iterable[str] = ("",)) -> None:
        self._endpoint, self._topics = endpoint, set(topics)
        with ExitStack() as stack:
            self._socket = stack.enter_context(new_socket(zmq.SUB, BACKLOG, MAX_BYTES))
            for topic in self._topics:
                self._socket.subscribe(topic)
            self._connection = Connection(stack, self._socket, endpoint, keys)
            self._stack = stack.pop_all()
        self._run: object = None
        self._opened: Opened | None = None
        self._expected: dict[type, int] = {}
        self._ended = self._warned = False
        self._answer: Answer | None = None
        self._knocked_s = 0.0
        self._holes = self._failures = self.malformed = 0

    @property
    def connected(self) -> bool:
        return self._connection.connected

    @property
    def breaks(self) -> int:
        """The occasions on which messages may have been missed: each joining, and each jump in `seq`."""
        return self._connection.handshakes + self._holes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def batches(self) -> Iterator[list[Message]]:
        """Yields the messages up to and including `end`. A quiet quarter of a second gives an empty batch.

        It waits for as long as it takes for a publisher to appear, or for a cut network to return. It raises
        SonarError if the publisher has left a host that is up, and is not back within `RETURN_S`.
        """
        heard_at = math.inf
        while True:
            yield (batch := self.receive(0.25))
            if batch and isinstance(batch[-1], End):
                return
            if batch or self.connected or (self._answer is Answer.SILENCE and heard_at < math.inf):
                heard_at = time.monotonic()
            elif time.monotonic() > heard_at + RETURN_S:
                raise SonarError(
                    f"{self._endpoint}: the publisher left before its `end` came: messages are missing"
                )

    def receive(self, patience_s: float) -> list[Message]:
        """Returns the messages that have arrived, waiting that long for the first. `end` ends a batch."""
        messages: list[Message] = []
        quiet = not self._socket.poll(round(patience_s * 1000))
        self._connection.tend()
        if self.connected:
            self._answer, self._warned = None, False
        elif quiet:
            self._explain_absence()
        for _ in range(0 if quiet else BATCH):
            try:
                message = decode_message(self._socket.recv_multipart(zmq.NOBLOCK))
            except zmq.Again:
                break
            except MalformedError as error:
                self.malformed += 1
                if self.malformed.bit_count() == 1:  # It warns of the 1st, 2nd, 4th, 8th and so on.
                    log.warning(
                        "%s: skipped a malformed message (%s): is it an rt-sonar?", self._endpoint, error
                    )
                continue
            if message and self._is_new(message):
                messages.append(message)
                self._ended = isinstance(message, End)
                if self._ended:
                    break
        return messages

    def _is_new(self, message: Message) -> bool:
        """Counts a message, and says whether it is more than a repeat for another subscriber."""
        if message.run != self._run:
            self._run, self._expected = message.run, {}
        if isinstance(message.seq, int):
            missed = message.seq - self._expected.get(type(message), message.seq)
            self._expected[type(message)] = message.seq + 1
            if missed < 0 and isinstance(message, End):
                return False
            if missed > 0:
                self._holes += 1
                log.warning(
                    "%s: missed %d %s messages", self._endpoint, missed, type(message).__name__.lower()
                )
        if not isinstance(message, Opened | Closed):
            return "recap" in self._topics or not isinstance(message, Recap)
        known = self._opened
        self._opened = structs.replace(message, seq=UNSET) if isinstance(message, Opened) else None
        return known is None or known != self._opened

    def _explain_absence(self) -> None:
        """Warns once of a publisher that has gone or cannot be reached. Raises SonarError if it refuses."""
        connection = self._connection
        refused = connection.refused
        if (connection.handshakes or connection.failures) and time.monotonic() > self._knocked_s + RETRY_S:
            # A wrong server key and a dead tunnel both close the connection without a word. It is the key
            # if a ZeroMQ socket answered both before and after a failed handshake.
            failed, before = connection.failures > self._failures, self._answer
            self._answer, self._knocked_s = connection.knock(), time.monotonic()
            refused |= failed and before is self._answer is Answer.GREETING
            connection.tend()
            self._failures = connection.failures
        if refused:
            raise SonarError(
                f"{self._endpoint} refused the subscription: check that it is an rt-sonar, "
                "that --server-key is its key, and that its clients include --key"
            )
        if self._warned or self._ended:
            return
        if self._answer is Answer.SILENCE:
            trouble = "no publisher answers, as when the network or a tunnel's far end is down"
        elif connection.handshakes:
            trouble = f"the publisher stopped before `end`, or sent a message over {MAX_BYTES >> 20} MiB"
        else:
            return
        log.warning("%s: %s: waiting for it", self._endpoint, trouble)
        self._warned = True
