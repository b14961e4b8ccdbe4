"""The link from one node to the next. The later node listens; a full link holds the earlier one back.

Over TCP both ends hold the station's own key. `clients` is for subscribers, who may listen but not send.
"""

import logging
import time
from collections import Counter
from contextlib import ExitStack

import zmq

from rt_sonar.errors import InputError, SonarError
from rt_sonar.events.internal import Captured, Echoes, Item
from rt_sonar.events.wire import MalformedError, decode_item
from rt_sonar.net.connection import Connection
from rt_sonar.net.endpoints import bound, events, happened, new_socket
from rt_sonar.pipeline import Pipeline
from rt_sonar.processes import Watchdog
from rt_sonar.settings import Settings
from rt_sonar.station.node_config import NodeConfig

log = logging.getLogger(__name__)

MAX_BYTES = 64 << 20
TICK_MS = 250
DEVICE_BACKLOG = 300  # blocks, which is about a second
WARN_AFTER_S = 5.0  # A node that starts or restarts is there sooner.
GIVE_UP_S = 6.0  # A node that is told to stop waits this long for the next one to take its messages.


def _backlog(settings: Settings) -> int:
    """Returns how many items a link holds.

    A device's blocks are tiny and cannot wait. Other input comes in large blocks, and can.
    """
    return DEVICE_BACKLOG if settings.live_input.device else 2


class Inbox:
    """Receives from the node before.

    A separately started node checks every item, because any program may have sent it.
    """

    def __init__(self, stack: ExitStack, config: NodeConfig, node: str) -> None:
        endpoint, settings, separate = config.endpoint(node), config.settings, not config.launcher
        self._endpoint, self._looked_at = endpoint, 0.0
        self._warnings: Counter[str] = Counter()
        self._socket = stack.enter_context(new_socket(zmq.PULL, _backlog(settings), MAX_BYTES))
        self._socket.rcvtimeo = TICK_MS
        self._pipeline, self._trusted = config.pipeline, not separate
        self._hang_ups = (
            stack.enter_context(events(self._socket, zmq.EVENT_DISCONNECTED)) if separate else None
        )
        stack.enter_context(bound(self._socket, endpoint, settings.keys.within_station))

    def receive(self) -> Item | None:
        """Returns the next item, or None if it was malformed or none came in a quarter of a second."""
        if self._hang_ups and time.monotonic() > self._looked_at + TICK_MS / 1000:
            self._looked_at = time.monotonic()
            if list(happened(self._hang_ups)):
                reasons = "it stopped, was cut off, has the wrong key, or sent a message over %s MiB"
                self._warn(f"a peer was disconnected: {reasons}", MAX_BYTES >> 20)
        try:
            item = decode_item(self._socket.recv(copy=False).buffer, self._trusted)
            if not self._trusted and isinstance(item, Captured | Echoes):
                require_same_analysis(item, self._pipeline)
        except zmq.Again:
            return None
        except MalformedError as error:
            self._warn("skipped a malformed message (%s): check who sends here", error)
            return None
        except InputError as error:
            self._warn("skipped a message (%s): give every node the same settings and model", error)
            return None
        return item

    def _warn(self, form: str, detail: object) -> None:
        self._warnings[form] += 1
        if (
            count := self._warnings[form]
        ).bit_count() == 1:  # It warns the 1st, 2nd, 4th, 8th time and so on.
            text = form % repr(str(detail))[1:-1]  # Escaping keeps a peer's text on one line.
            log.warning("%s: %s%s", self._endpoint, text, f" ({count} times now)" if count > 1 else "")


def require_same_analysis(item: Captured | Echoes, pipeline: Pipeline) -> None:
    """Raises InputError for an item that was made under other settings, or for another model."""
    if not isinstance(item, Echoes):
        return pipeline.require_suited(item.source)
    model, front_end = pipeline.model, pipeline.ear and pipeline.ear.front_end
    layout = None if item.windows is None else (item.windows.shape[1], item.window_rate_hz)
    if front_end and layout not in (None, (front_end.length, front_end.rate_hz)):
        raise InputError(f"its windows are not {front_end.length} samples at {front_end.rate_hz} Hz")
    if item.responses is not None and model and item.responses.shape[1] != model.response_size:
        raise InputError(
            f"its responses do not have the {model.response_size} values that {model.name} takes"
        )
    return None


class Outbox:
    """Sends to the next node. While there is nothing to send, call `tend` a few times a second."""

    def __init__(self, stack: ExitStack, endpoint: str, settings: Settings, watchdog: Watchdog) -> None:
        self._endpoint, self._watchdog = endpoint, watchdog
        self._socket = stack.enter_context(new_socket(zmq.PUSH, _backlog(settings), max_bytes=4096))
        self._socket.sndtimeo, self._socket.reconnect_ivl = TICK_MS, 20
        self._connection = Connection(stack, self._socket, endpoint, settings.keys.within_station)
        self._tended_s = self._up_s = time.monotonic()
        self._warned = False

    def tend(self) -> None:
        """Keeps the link up, and says when it has been down for a while and when it is back."""
        connection, now_s = self._connection, time.monotonic()
        if connection.connected and not self._warned and now_s < self._tended_s + TICK_MS / 1000:
            return
        self._tended_s = now_s
        connection.tend()
        if connection.connected:
            if self._warned:
                log.warning("%s: the link is up", self._endpoint)
            self._up_s, self._warned = now_s, False
        elif not self._warned and (connection.refused or now_s > self._up_s + WARN_AFTER_S):
            advice = "check the next node and the network"
            if connection.failures:
                advice = "give both nodes the same key" + (
                    "" if connection.refused else ", and check any tunnel"
                )
            log.warning("%s: the link is down: %s (still trying)", self._endpoint, advice)
            self._warned = True

    def offer(self, content: bytes, flags: int = zmq.NOBLOCK) -> bool:
        """Sends unless the link is full or down, and says whether it did.

        ZeroMQ would queue for a link that is down, but it discards that queue if a handshake is refused.
        """
        self.tend()
        if not self._connection.connected:
            return False
        try:
            self._socket.send(content, flags, copy=False)
        except zmq.Again:
            return False
        return True

    def send(self, content: bytes) -> None:
        """Sends, and waits for as long as the link is full or down."""
        while not self.offer(content, 0):
            if not self._connection.connected:
                self._connection.wait(TICK_MS)
            self._watchdog.beat()  # Waiting for the next node is not a hang.
            if self._watchdog.stopping_for(GIVE_UP_S):
                raise SonarError(f"stopped with messages unsent: nothing takes them at {self._endpoint}")

    def send_last(self, content: bytes) -> bool:
        """Sends the last item, waits for the receiver to hang up, and says whether it did.

        Closing the socket any sooner could lose items.
        """
        connection = self._connection
        connection.tend()
        self.send(content)
        earlier = connection.hang_ups
        while connection.hang_ups == earlier and not self._watchdog.stopping_for(GIVE_UP_S):
            self._watchdog.beat()
            connection.wait(TICK_MS)
        return connection.hang_ups > earlier
