"""Keeps a socket connected, also through the faults from which ZeroMQ does not recover by itself."""

import logging
import math
import socket as network
import sys
import threading
import time
from contextlib import ExitStack, suppress
from enum import Enum, auto

import zmq

from rt_sonar.errors import UsageError
from rt_sonar.net import curve
from rt_sonar.net.endpoints import CUT_S, Address, NoAddressError, Socket, events, happened, resolve
from rt_sonar.settings import Keys

log = logging.getLogger(__name__)

RETRY_S = 1.0
CONNECT_TIMEOUT_MS = 4000  # Without it, the system waits ever longer between tries: in the end, a minute.
KNOCK_S = 2.0
GREETING = b"\xff"  # Every ZeroMQ socket sends this byte first.
REFUSED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
FAILED = REFUSED | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
ORDINARY = (
    zmq.EVENT_CONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
)


class Answer(Enum):
    """What a plain TCP connection finds at an endpoint."""

    GREETING = auto()  # A ZeroMQ socket listens there.
    NO_LISTENER = auto()  # The host is up, and the port is closed.
    SILENCE = auto()  # The network, the host or a tunnel's far end is down.


class Connection:
    """Connects a socket to an endpoint for as long as `stack` lives. Call `tend` a few times a second.

    `handshakes` counts the connections that were made, and `hang_ups` those that have ended. `failures`
    counts the handshakes that have failed since the last good one, and `refused` says that one of them was
    refused outright, as for a missing or unlisted key.
    """

    def __init__(self, stack: ExitStack, socket: Socket, endpoint: str, keys: Keys) -> None:
        self._socket, self._endpoint, self._keys = socket, endpoint, keys
        self.connected = self.refused = False
        self.handshakes = self.failures = 0
        self._dialled: Address | None = None
        self._found: Address | UsageError | None = None
        self._look_up(warn=True)
        self._lookup, self._looked_up_s = threading.Thread(), time.monotonic()
        self._abandoned_s, self._descriptor = math.inf, -1
        self._events = stack.enter_context(events(socket, ORDINARY | FAILED))
        socket.connect_timeout = CONNECT_TIMEOUT_MS
        if keys.key and endpoint.startswith("tcp://"):
            curve.as_client(socket, keys.key, keys.server_key)
        self._dial_if_needed()

    @property
    def hang_ups(self) -> int:
        return self.handshakes - self.connected

    def wait(self, patience_ms: int) -> None:
        """Waits that long at most for something to happen to the connection, and then tends it."""
        self._events.poll(patience_ms)
        self.tend()

    def tend(self) -> None:
        """Brings the attributes up to date, and mends the connection if it needs that. It never blocks."""
        for event, value in happened(self._events):
            self._note(event, value)
        if self.connected:
            _time_out_if_unanswered(self._descriptor)
            return
        self._dial_if_needed()
        # A name may appear or move at any time. A look-up can take seconds, so it gets a thread.
        if not self._lookup.is_alive() and time.monotonic() > self._looked_up_s + RETRY_S:
            self._lookup = threading.Thread(target=self._look_up, daemon=True)
            self._looked_up_s = time.monotonic()
            self._lookup.start()

    def knock(self) -> Answer:
        """Finds out what is at the endpoint, which ZeroMQ does not tell.

        It blocks for some seconds at most.
        """
        if not self._dialled:
            return Answer.SILENCE
        if not self._dialled.tcp:
            return Answer.NO_LISTENER
        try:
            with network.create_connection(self._dialled.tcp, KNOCK_S) as probe:
                return Answer.GREETING if probe.recv(1) == GREETING else Answer.SILENCE
        except OSError as error:
            return Answer.NO_LISTENER if isinstance(error, ConnectionRefusedError) else Answer.SILENCE

    def _note(self, event: int, value: int) -> None:
        # ZeroMQ announces a retry straight after a disconnection, unless it has given up for good. It does
        # that after a refusal, an oversized message or any other breach of its protocol.
        self._abandoned_s = time.monotonic() if event == zmq.EVENT_DISCONNECTED else math.inf
        if event == zmq.EVENT_CONNECTED:
            self._descriptor = value
        elif event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self.connected, self.refused, self.failures = True, False, 0
            self.handshakes += 1
        elif event == zmq.EVENT_DISCONNECTED:
            self.connected = False
        elif event & FAILED:
            self.failures += 1
            self.refused |= bool(event & REFUSED)

    def _look_up(self, warn: bool = False) -> None:
        try:
            self._found = resolve(self._endpoint, self._keys).to_connect_to()
        except NoAddressError as error:
            if warn:
                log.warning("%s (still trying)", error)
        except UsageError as error:
            self._found = error

    def _dial_if_needed(self) -> None:
        if isinstance(found := self._found, UsageError):
            raise found
        needed = found != self._dialled or time.monotonic() > self._abandoned_s + RETRY_S
        if not (found and needed) or self._socket.poll(0):  # Disconnecting would discard unread messages.
            return
        try:
            if self._dialled:
                self._socket.disconnect(self._dialled.url)
            self._socket.ipv6 = found.ipv6
            self._socket.connect(found.url)
        except zmq.ZMQError as error:
            problem = zmq.strerror(error.errno or 0).lower()
            raise UsageError(f"cannot connect to {self._endpoint}: {problem}") from None
        self._dialled, self._abandoned_s = found, math.inf


def _time_out_if_unanswered(descriptor: int) -> None:
    """Has Linux drop a TCP connection after `CUT_S` without an acknowledgement, so that ZeroMQ reconnects.

    Otherwise it waits up to two minutes between retransmissions. ZeroMQ's TCP_MAXRT sets the same timeout
    permanently, but then it also drops a receiver that is only slow, which loses and reorders messages.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # The connection is not TCP, or has just closed.
            borrowed = network.socket(fileno=descriptor)
            try:
                _, _, retransmissions, probes = borrowed.getsockopt(network.IPPROTO_TCP, network.TCP_INFO, 4)
                timeout_ms = 1000 * CUT_S if max(retransmissions, probes) > 1 else 0
                borrowed.setsockopt(network.IPPROTO_TCP, network.TCP_USER_TIMEOUT, timeout_ms)
            finally:
                borrowed.detach()
