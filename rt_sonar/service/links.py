"""The link from one node to the next. The later node listens; a full link holds the earlier one back."""

import logging
from contextlib import ExitStack

import zmq

from rt_sonar.errors import SonarError
from rt_sonar.flow import Item
from rt_sonar.io.wire import MalformedError, decode_item
from rt_sonar.service.endpoints import bound, connect, events, happened, new_socket
from rt_sonar.service.vitals import Vitals
from rt_sonar.settings import Settings

log = logging.getLogger(__name__)

MAX_BYTES = 64 << 20
TICK_MS = 250
GIVE_UP_S = 6.0  # after being told to stop


def _backlog(settings: Settings) -> int:
    """A device's blocks are tiny and cannot wait; other input comes in large blocks, and can."""
    return 300 if settings.device else 2


class Inbox:
    def __init__(self, stack: ExitStack, endpoint: str, settings: Settings, report_hang_ups: bool) -> None:
        self._endpoint, self._malformed = endpoint, 0
        self._socket = stack.enter_context(new_socket(zmq.PULL, _backlog(settings), MAX_BYTES))
        self._socket.rcvtimeo = TICK_MS
        self._hang_ups = (
            stack.enter_context(events(self._socket, zmq.EVENT_DISCONNECTED)) if report_hang_ups else None
        )
        stack.enter_context(bound(self._socket, endpoint, settings))

    def receive(self) -> Item | None:
        """None after a quiet quarter of a second."""
        try:
            item = decode_item(self._socket.recv(copy=False).buffer)
        except zmq.Again:
            item = None
        except MalformedError as error:
            item, self._malformed = None, self._malformed + 1
            if self._malformed.bit_count() == 1:  # ever more rarely
                log.warning(
                    "%s: skipped a malformed message (%s): check who sends here", self._endpoint, error
                )
        if self._hang_ups and list(happened(self._hang_ups)):
            reasons = f"it stopped, has the wrong key, or sent a message over {MAX_BYTES >> 20} MiB"
            log.warning("%s: a peer was disconnected: %s", self._endpoint, reasons)
        return item


class Outbox:
    def __init__(self, stack: ExitStack, endpoint: str, settings: Settings, vitals: Vitals) -> None:
        self._endpoint, self._vitals = endpoint, vitals
        self._socket = stack.enter_context(new_socket(zmq.PUSH, _backlog(settings), max_bytes=4096))
        self._socket.sndtimeo, self._socket.reconnect_ivl = TICK_MS, 20
        connect(self._socket, endpoint, settings)

    def offer(self, content: bytes, flags: int = zmq.NOBLOCK) -> bool:
        """False if the link is full."""
        try:
            self._socket.send(content, flags, copy=False)
        except zmq.Again:
            return False
        return True

    def send(self, content: bytes) -> None:
        while not self.offer(content, 0):
            self._vitals.beat()  # waiting for the next node is not a hang
            if self._vitals.stopping_for(GIVE_UP_S):
                raise SonarError(f"stopped with messages unsent: nothing takes them at {self._endpoint}")

    def send_last(self, content: bytes) -> None:
        """The receiver acknowledges the last item by leaving. Closing before that could lose items."""
        with events(self._socket, zmq.EVENT_DISCONNECTED) as hang_ups:
            self.send(content)
            while not hang_ups.poll(TICK_MS) and not self._vitals.stopping_for(GIVE_UP_S):
                self._vitals.beat()
