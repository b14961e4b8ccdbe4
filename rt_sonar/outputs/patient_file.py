"""A text file that outlasts a full disk, for runs that must not stop."""

import errno
import io
import logging
import os
from contextlib import suppress

from rt_sonar.errors import SonarError

BACKLOG_BYTES = 16 << 20

log = logging.getLogger(__name__)


class PatientFile(io.TextIOBase):
    """Keeps in memory what cannot be written yet, and tries again at each `flush`.

    Each `write` must be whole lines, and the file then never ends in part of one. What does not fit in the
    backlog is dropped, and `close` raises SonarError if any line was not written.
    """

    def __init__(self, file: io.FileIO, name: str) -> None:
        self._file, self._name = file, name
        self._backlog = bytearray()
        self._problem: str | None = None
        self._dropped = 0

    def seekable(self) -> bool:
        return self._file.seekable()

    def tell(self) -> int:
        return self._file.tell() + len(self._backlog)

    def write(self, text: str) -> int:
        if self._problem and len(self._backlog) > BACKLOG_BYTES:
            if text and not self._dropped:
                log.warning("%s: the backlog is full, so new lines are dropped", self._name)
            self._dropped += text.count("\n")
        else:
            self._backlog += text.encode(errors="backslashreplace")
        return len(text)

    def flush(self) -> None:
        written = 0
        try:
            while written < len(self._backlog):
                written += self._file.write(self._backlog[written : written + (1 << 16)])
        except BrokenPipeError:
            raise
        except OSError as error:
            whole = self._backlog.rfind(b"\n", 0, written) + 1
            if whole < written:
                with suppress(OSError):
                    self._file.truncate(self._file.seek(whole - written, os.SEEK_CUR))
                    written = whole
            if not self._problem:
                self._problem = write_problem(error)
                log.warning(
                    "%s: %s (until that is mended, its lines wait in memory)", self._name, self._problem
                )
        else:
            if self._problem:
                log.warning("%s: writing has resumed", self._name)
            self._problem = None
        finally:
            del self._backlog[:written]

    def close(self) -> None:
        if self.closed:
            return
        with self._file:
            super().close()
        if missing := self._dropped + self._backlog.count(b"\n"):
            problem = self._problem or "it could not be written for too long"
            raise SonarError(f"{self._name}: {problem}, so {missing:,} of its lines are missing")


def write_problem(error: OSError) -> str:
    """Says in users' words why a write failed."""
    return "the disk is full" if error.errno == errno.ENOSPC else str(error.strerror).lower()
