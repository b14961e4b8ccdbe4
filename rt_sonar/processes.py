"""Signals, child processes, and telling systemd that a node is ready and alive."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

BEAT_EVERY_S = 1.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
INTERRUPTING = STOP_SIGNALS if sys.platform == "win32" else (*STOP_SIGNALS, signal.SIGHUP)


class Watchdog:
    """Tells systemd that a node is alive, and sets `stop` on SIGTERM or Ctrl-C.

    Call `beat` from the node's own loop, so that the beats stop if it hangs.
    """

    def __init__(self, stoppable: bool = True) -> None:
        self.stop = threading.Event()
        self._stopped_at = float("inf")
        self._beaten_at = 0.0
        self.ready: Callable[[], None] = lambda: _notify("READY=1")
        for number in STOP_SIGNALS:
            signal.signal(number, self._on_signal if stoppable else signal.SIG_IGN)

    def stopping_for(self, seconds: float) -> bool:
        """Whether the node was told to stop more than that long ago."""
        return time.monotonic() > self._stopped_at + seconds

    def beat(self) -> None:
        if time.monotonic() > self._beaten_at + BEAT_EVERY_S:
            self._beaten_at = time.monotonic()
            _notify("WATCHDOG=1")

    def still_starting(self) -> None:
        """Keeps systemd from giving up on a start that is waiting by design."""
        _notify("EXTEND_TIMEOUT_USEC=10000000")

    def _on_signal(self, *_: object) -> None:
        if self._stopped_at == float("inf"):
            self._stopped_at = time.monotonic()
            # A thread sets it, as this handler may have interrupted a wait that holds the event's lock.
            threading.Thread(target=self.stop.set).start()


def _notify(state: str) -> None:
    """Sends systemd a state, as sd_notify(3) does. An address that starts with `@` is an abstract socket."""
    if sys.platform != "win32" and (address := os.environ.get("NOTIFY_SOCKET")):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


@contextmanager
def handling(number: signal.Signals, handler: Any) -> Iterator[None]:
    """Handles a signal with `handler` meanwhile."""
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def keeping_interrupts() -> Iterator[None]:
    """Blocks Ctrl-C meanwhile. Processes started inside never get it, and this one gets it afterwards."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def wait_for_interrupt(announce: Callable[[], None]) -> None:
    """Calls `announce`, and returns at the first Ctrl-C or SIGTERM from then on."""
    with suppress(KeyboardInterrupt):
        announce()
        while True:
            time.sleep(3600)  # which Ctrl-C interrupts on Windows too


@contextmanager
def deferring_signals() -> Iterator[None]:
    """Puts off the KeyboardInterrupt of Ctrl-C, and of the signals that are handled like it, to the end."""
    caught: list[int] = []

    def interrupt() -> None:
        if caught:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        stack.callback(interrupt)
        for number in INTERRUPTING if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is signal.default_int_handler:
                stack.enter_context(handling(number, lambda number, _: caught.append(number)))
        yield


def end_with(parent: int, tidy: Callable[[], None]) -> None:
    """Ends this process if its parent dies, whatever the main thread is blocked in."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        tidy()
        os._exit(1)

    if os.name == "posix":  # On Windows a process keeps its dead parent's id.
        threading.Thread(target=watch, daemon=True).start()
