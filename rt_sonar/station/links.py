"""The link from one node to the next. The later node listens; a full link holds the earlier one back.

Over TCP both ends hold the station's own key. `clients` is for subscribers, who may listen but not send.
"""

import logging
import time
from collections import Counter
from contextlib import ExitStack

import zmq

from rt_sonar.errors import InputError, SonarError
from rt_sonar.events.internal import Block, Clips, Echoes, Item
from rt_sonar.events.wire import MalformedError, decode_item
from rt_sonar.net.endpoints import bound, connect, events, happened, new_socket
from rt_sonar.pipeline import Pipeline
from rt_sonar.processes import Watchdog
from rt_sonar.settings import Settings
from rt_sonar.station.node_config import NodeConfig

log = logging.getLogger(__name__)

MAX_BYTES = 64 << 20
TICK_MS = 250
GIVE_UP_S = 6.0  # after being told to stop


def _backlog(settings: Settings) -> int:
    """How many items a link holds.

    A device's blocks are tiny and cannot wait; other input comes in large blocks, and can.
    """
    return 300 if settings.live_input.device else 2


class Inbox:
    """Receives from the node before.

    A node that no launcher started checks all that comes, as anyone may send.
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
        """The next item, or None after a quiet quarter of a second."""
        if self._hang_ups and time.monotonic() > self._looked_at + TICK_MS / 1000:
            self._looked_at = time.monotonic()
            if list(happened(self._hang_ups)):
                reasons = f"it stopped, has the wrong key, or sent a message over {MAX_BYTES >> 20} MiB"
                self._warn("a peer was disconnected: %s", reasons)
        try:
            item = decode_item(self._socket.recv(copy=False).buffer, self._trusted)
            if not self._trusted and isinstance(item, Block | Clips | Echoes):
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
        if (count := self._warnings[form]).bit_count() == 1:  # ever more rarely
            text = form % repr(str(detail))[1:-1]  # a peer's words must not start a line of the journal
            log.warning("%s: %s%s", self._endpoint, text, f" ({count} times now)" if count > 1 else "")


def require_same_analysis(item: Block | Clips | Echoes, pipeline: Pipeline) -> None:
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
    """Sends to the next node."""

    def __init__(self, stack: ExitStack, endpoint: str, settings: Settings, watchdog: Watchdog) -> None:
        self._endpoint, self._watchdog = endpoint, watchdog
        self._socket = stack.enter_context(new_socket(zmq.PUSH, _backlog(settings), max_bytes=4096))
        self._socket.sndtimeo, self._socket.reconnect_ivl = TICK_MS, 20
        connect(self._socket, endpoint, settings.keys.within_station)

    def offer(self, content: bytes, flags: int = zmq.NOBLOCK) -> bool:
        """Sends unless the link is full, and says whether it did."""
        try:
            self._socket.send(content, flags, copy=False)
        except zmq.Again:
            return False
        return True

    def send(self, content: bytes) -> None:
        while not self.offer(content, 0):
            self._watchdog.beat()  # waiting for the next node is not a hang
            if self._watchdog.stopping_for(GIVE_UP_S):
                raise SonarError(f"stopped with messages unsent: nothing takes them at {self._endpoint}")

    def send_last(self, content: bytes) -> bool:
        """Sends the last item, and says whether the receiver then left.

        Closing any sooner could lose items.
        """
        with events(self._socket, zmq.EVENT_DISCONNECTED) as hang_ups:
            self.send(content)
            while not (left := hang_ups.poll(TICK_MS)) and not self._watchdog.stopping_for(GIVE_UP_S):
                self._watchdog.beat()
        return bool(left)
