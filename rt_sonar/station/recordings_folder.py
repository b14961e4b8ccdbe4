"""Keeps the folder of `--record` within its budget."""

import logging
import re
import shutil
from collections import deque
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import soundfile

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.events.messages import Decision, Echo
from rt_sonar.store.corrections import is_reviewed

OWN_NAME = re.compile(r"(\d{8}T\d{6}\.\d{6}Z)_ch(\d+)_train(\d+)\.wav")
FULL_BYTES = 4 << 20  # With less room than this, a failure is put down to a full disk.


def recording_name(start: datetime, echo: Echo) -> str:
    return f"{start:%Y%m%dT%H%M%S.%f}Z_ch{echo.channel}_train{echo.train}.wav"


def comment_on(decision: Decision) -> str:
    """The verdict as a recording's own comment keeps it, such as `decided saline`."""
    return f"{decision.outcome} {decision.label or ''}".strip()


class RecordingsFolder:
    """Removes the oldest recordings to stay in budget, and touches no file that it did not name.

    Decided trains go after all others, and those that are reviewed in the log `db` go last of all.
    """

    def __init__(self, path: Path, budget_bytes: float, db: str | None) -> None:
        if path.is_file():
            raise UsageError(f"{path} is a file: give --record a folder, which gets a file for each train")
        path.mkdir(parents=True, exist_ok=True)
        self.path, self._budget_bytes, self._db = path, budget_bytes, db
        # Each holds files and their sizes, oldest first.
        self._undecided, self._decided, self._reviewed = (deque[tuple[Path, int]]() for _ in range(3))
        self._bytes, self._failing = 0, False
        for file in sorted(file for file in path.iterdir() if OWN_NAME.fullmatch(file.name)):
            self._keep(file)

    def reserve(self, size: int) -> None:
        """Makes room for so many more bytes."""
        self._bytes += size
        while self._bytes > self._budget_bytes and (
            files := self._undecided or self._decided or self._reviewed
        ):
            oldest, freed = files.popleft()
            if files is not self._reviewed and self._is_reviewed(oldest):
                self._reviewed.append((oldest, freed))
            else:
                oldest.unlink(missing_ok=True)
                self._bytes -= freed

    def add(self, file: Path, reserved: int, empty: bool, whole: bool) -> None:
        """Takes a finished recording, for which `reserved` bytes were reserved."""
        self._bytes -= reserved
        self._failing &= not whole
        with suppress(OSError):  # It was never made, or has been moved.
            file.unlink() if empty else self._keep(file)
        self.reserve(0)

    def report(self, failure: Exception) -> None:
        """Warns that writing has failed, once until a recording is whole again."""
        cause = f"check the folder ({failure})"
        with suppress(OSError):
            cause = "the disk is full" if shutil.disk_usage(self.path).free < FULL_BYTES else cause
        if not self._failing:
            logging.getLogger(__name__).warning("%s: recordings are being lost: %s", self.path, cause)
        self._failing = True

    def _keep(self, file: Path) -> None:
        size, decided = file.stat().st_size, False
        with suppress(soundfile.LibsndfileError), soundfile.SoundFile(file) as sound:
            decided = sound.comment.startswith("decided")
        (self._decided if decided else self._undecided).append((file, size))
        self._bytes += size

    def _is_reviewed(self, file: Path) -> bool:
        with suppress(SonarError):  # The log may be on another host.
            if self._db and (name := OWN_NAME.fullmatch(file.name)):
                unix_s = datetime.fromisoformat(name[1]).timestamp()
                return is_reviewed(Path(self._db), int(name[2]), int(name[3]), unix_s)
        return False
