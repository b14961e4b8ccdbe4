"""Raw samples from standard input."""

import logging
import math
import os
import select
import stat
import sys
import time

from rt_sonar.errors import InputError, UsageError
from rt_sonar.sources.live.stream import WAIT_S

STDIN = 0
RETRY_S = 0.001
STEADY_S = 0.25  # A live pipe has given all its backlog once it has gained no more for this long.
GAIN_S = 0.05
MOST_BACKLOG_S = 10.0
MOST_BACKLOG_BYTES = 1 << 26


class Pipe:
    """Reads standard input in whole frames, and never ahead, so a writer that is too fast has to wait."""

    def __init__(self, frame_bytes: int) -> None:
        if os.isatty(STDIN):
            raise UsageError("--stdin reads raw samples, but nothing is piped in: try PROGRAM | rt-sonar ...")
        self._frame_bytes = frame_bytes
        self._is_pipe = stat.S_ISFIFO(os.fstat(STDIN).st_mode)
        self._partial = b""
        self._at_start = True

    def read(self, frames: int) -> bytes | None:
        """Returns up to that many frames, nothing if none came in `WAIT_S`, or None at the end."""
        size = frames * self._frame_bytes - len(self._partial)
        if sys.platform != "win32":  # There, select() takes only sockets.
            if not select.select([STDIN], [], [], WAIT_S)[0]:
                return b""
            if self._is_pipe and not self._partial:
                if whole := _whole_frames_waiting(self._frame_bytes):
                    size = min(size, whole)
                elif not _writer_has_left():
                    return b""
        if not (fresh := os.read(STDIN, size)):
            if self._partial:
                logging.getLogger(__name__).warning(
                    "stdin ended %d bytes into a frame of %d, which were left out: "
                    "check --channels and --encoding",
                    len(self._partial),
                    self._frame_bytes,
                )
            self._partial = b""
            return None
        if self._at_start and fresh[:4] in (b"RIFF", b"RF64") and fresh[8:12] == b"WAVE":
            raise InputError("stdin holds a WAV file, not raw samples: send them without a header (-t raw)")
        self._at_start = False
        raw = self._partial + fresh
        whole = len(raw) - len(raw) % self._frame_bytes
        self._partial = raw[whole:]
        return raw[:whole]


class PipeStart:
    """Holds a pipe's first sound until it shows whether the writer keeps to real time.

    A live writer first gives the backlog from while this program started, which is then timed as one block.
    A writer that goes on gaining on the clock is playing a recording, so its arrivals say nothing of time.
    """

    def __init__(self, bytes_per_s: int) -> None:
        self._bytes_per_s = bytes_per_s
        self.held = bytearray()
        self.is_live = True
        self._lead_s = self._gained_s = -math.inf  # the sound's lead over the clock, and when it last grew

    def hold(self, raw: bytes, now_s: float) -> bool:
        """Adds what a read gave, and tells whether to go on holding."""
        self.held += raw
        if not self.held:
            return True
        if (lead_s := len(self.held) / self._bytes_per_s - now_s) > self._lead_s + GAIN_S:
            self._lead_s, self._gained_s = lead_s, now_s
        self.is_live = len(self.held) < min(MOST_BACKLOG_S * self._bytes_per_s, MOST_BACKLOG_BYTES)
        return self.is_live and now_s - self._gained_s < STEADY_S


if sys.platform != "win32":
    import fcntl
    import termios

    def _whole_frames_waiting(frame_bytes: int) -> int:
        """Returns the bytes in the pipe that make whole frames.

        Part of a frame is left in the pipe, so that a restarted node does not start reading in mid-frame.
        """
        deadline_s = time.monotonic() + WAIT_S
        while True:
            waiting = int.from_bytes(fcntl.ioctl(STDIN, termios.FIONREAD, bytes(4)), sys.byteorder)
            if not 0 < waiting < frame_bytes or time.monotonic() > deadline_s:
                return waiting - waiting % frame_bytes
            time.sleep(RETRY_S)

    def _writer_has_left() -> bool:
        poller = select.poll()
        poller.register(STDIN)
        return any(event & select.POLLHUP for _, event in poller.poll(0))
