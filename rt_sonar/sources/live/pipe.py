"""Raw samples from standard input."""

import logging
import os
import select
import stat
import sys
import time

from rt_sonar.errors import InputError, UsageError
from rt_sonar.sources.live.stream import WAIT_S

STDIN = 0
RETRY_S = 0.001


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
            return None
        if self._at_start and fresh[:4] in (b"RIFF", b"RF64") and fresh[8:12] == b"WAVE":
            raise InputError("stdin holds a WAV file, not raw samples: send them without a header (-t raw)")
        self._at_start = False
        raw = self._partial + fresh
        whole = len(raw) - len(raw) % self._frame_bytes
        self._partial = raw[whole:]
        return raw[:whole]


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
