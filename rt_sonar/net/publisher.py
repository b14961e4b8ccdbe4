"""The publishing socket. It waits for subscribers only before the start, and briefly after the end."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack

import zmq

from rt_sonar.events.messages import Closed, Decision, Echo, End, Gap, Message, Opened, Recap, Train, TrainKey
from rt_sonar.events.wire import TOPICS, Stamper, encode_message
from rt_sonar.net.endpoints import bound, events, happened, new_socket
from rt_sonar.settings import Keys

BACKLOG_BYTES = 32 << 20  # A subscriber that falls further behind than this misses messages.
FAREWELL_S = 2.0
LINGER_MS = 2000
TEND_EVERY_S = 0.05
RECAP_DECISIONS = 1000
SUBSCRIBE = b"\x01"  # A subscription is this byte and then its topic.
_MORE_AT_ONCE = int(zmq.SNDMORE | zmq.NOBLOCK)


class Publisher:
    """Publishes a run's messages.

    A subscriber that joins late gets the current source's `Opened` again, and a `Recap` if it asks for one.
    Its socket lives as long as `stack`. `echo_bytes` is about the size of an `echo` message.
    """

    def __init__(self, stack: ExitStack, endpoint: str, keys: Keys, run: str, echo_bytes: int) -> None:
        self._endpoint, self._stamper = endpoint, Stamper(run)
        self._socket = stack.enter_context(new_socket(zmq.XPUB, BACKLOG_BYTES // echo_bytes, max_bytes=4096))
        self._socket.xpub_verbose = self._socket.xpub_nodrop = True
        self._events = stack.enter_context(events(self._socket, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED))
        stack.enter_context(bound(self._socket, endpoint, keys))
        stack.callback(self._see_off)
        self._connections = self._subscriptions = 0
        self._overflowed, self._tended_s = False, 0.0
        self._opened: Opened | None = None
        self._end: End | None = None
        self._latest: deque[Decision] = deque(maxlen=RECAP_DECISIONS)
        self._unended: dict[TrainKey, Decision] = {}

    def wait_for(self, subscribers: int, go_on: Callable[[], bool]) -> None:
        """Waits until that many subscribers have joined, or `go_on` returns false."""
        hint_at = time.monotonic() + 2
        while self.tend() < subscribers and go_on():
            self._socket.poll(50)
            if time.monotonic() > hint_at:
                logging.getLogger(__name__).warning(
                    "waiting for %d to subscribe to %s", subscribers, self._endpoint
                )
                hint_at = float("inf")
        if subscribers:
            time.sleep(0.05)  # The last subscriber may still be subscribing to its other topics.
            self.tend()

    def tend(self) -> int:
        """Takes note of subscribers that have joined or left, and returns how many there are."""
        for event, _ in happened(self._events):
            self._connections += 1 if event == zmq.EVENT_ACCEPTED else -1
        joined, recap = 0, False
        while self._socket.poll(0):
            if (request := self._socket.recv()) == SUBSCRIBE + TOPICS[Recap]:
                recap = True
            else:
                joined += request.startswith(SUBSCRIBE)
        if joined and self._opened:
            self._send(self._stamper.stamp(self._opened))
        if recap:
            self._send(self._stamper.stamp(Recap([*self._latest], [*self._unended.values()])))
        # A subscriber sends one subscription for each topic, so the connections are the upper limit.
        self._subscriptions = min(self._subscriptions + joined, self._connections)
        return self._subscriptions

    def publish(self, messages: Iterable[Message]) -> None:
        if time.monotonic() > self._tended_s + TEND_EVERY_S:
            self._tended_s = time.monotonic()
            self.tend()
        for message in map(self._stamper.stamp, messages):
            if not isinstance(message, Echo):
                self._note(message)
            self._send(message)

    def _note(self, message: Message) -> None:
        """Keeps what a late subscriber must be told of a message that is about to be sent."""
        if isinstance(message, Opened | Closed | End):
            self._opened = None
            self.tend()  # Those who have joined by now need no repeat.
            self._opened = message if isinstance(message, Opened) else None
            self._end = message if isinstance(message, End) else None
        if isinstance(message, Decision):
            self.tend()  # A recap comes before the decisions that it lacks.
            self._latest.append(message)
            self._unended[message.key] = message
        elif isinstance(message, Train):
            self._unended.pop(message.key, None)
        elif isinstance(message, Gap | Closed):  # No train outlasts these, even if its own end was lost.
            self._unended.clear()

    def _send(self, message: Message) -> None:
        topic, body = encode_message(message)
        try:
            self._socket.send(topic, _MORE_AT_ONCE)
        except zmq.Again:
            # XPUB_NODROP was set only to learn that a backlog is full. From now on, ZeroMQ drops messages.
            self._socket.xpub_nodrop, self._overflowed = False, True
            self._socket.send(topic, _MORE_AT_ONCE)
        self._socket.send(body)

    def _see_off(self) -> None:
        """Gives subscribers time to hang up, since closing can cut off what they have not read yet.

        One that fell behind may have had `end` dropped too, and would wait for ever, so it is sent again.
        """
        if self._end:
            deadline = time.monotonic() + FAREWELL_S * (2 if self._overflowed else 1)
            while self.tend() and time.monotonic() < deadline:
                if not self._events.poll(250) and self._overflowed:
                    self._send(self._end)
            self._socket.linger = LINGER_MS
