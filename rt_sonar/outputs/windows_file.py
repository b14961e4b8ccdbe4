"""The segmented windows, as an `.npz` of recorded trains."""

import logging
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from rt_sonar.errors import UsageError
from rt_sonar.events.messages import Closed, Echo, Message, Opened, Train, TrainKey
from rt_sonar.formats.writing import replacing
from rt_sonar.model.front_end import CLICK_LENGTH

COLUMNS = {"train": "<i8", "channel": "<i2", "time_s": "<f8", "source": "<i4", "source_train": "<i8"}
USUAL_RATE_HZ = 500_000  # for a file without windows

logger = logging.getLogger(__name__)


class WindowsFile:
    """Spools each array beside `path`, and writes the file when the run ends.

    It holds no labels, since a model's own would only teach the next model its mistakes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with ExitStack() as stack:
            self._spools = {
                key: stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
                for key in ("windows", *COLUMNS)
            }
            self._cleanup = stack.pop_all()
        self._numbers = count()
        self._open: dict[TrainKey, int] = {}
        self._sources: dict[str, int] = {}
        self._rows = self._missing = self._strays = 0
        self._layout: tuple[int, int] | None = None  # the windows' rate and length
        self._timed = True
        self._offset_s = 0.0
        self._whole = False  # A run that failed at once, or in `write`, must not replace an earlier file.

    def write(self, messages: Sequence[Message]) -> None:
        if not messages:
            return
        self._whole = False
        windows, rows = [], []
        for message in messages:
            if isinstance(message, Echo):
                if message.train is None:
                    self._strays += 1
                elif message.window:
                    windows.append(message.window)
                    rows.append(self._row(message, len(message.window)))
                else:
                    self._missing += 1
            elif isinstance(message, Train):
                self._open.pop(message.key, None)
            elif isinstance(message, Opened):
                self._offset_s = message.offset_s
            elif isinstance(message, Closed):
                self._open.clear()
        table = np.array(rows, list(COLUMNS.items()))
        self._timed &= not np.isnan(table["time_s"]).any()
        self._spools["windows"].write(b"".join(windows))
        for key in COLUMNS:
            self._spools[key].write(table[key].tobytes())
        self._rows += len(rows)
        self._whole = True

    def _row(self, echo: Echo, size: int) -> tuple[int, int, float | None, int, int | None]:
        layout = echo.window_rate_hz or 0, size // 4
        self._layout = self._layout or layout
        if layout != self._layout:
            raise UsageError(
                f"{echo.source}: its windows are not {self._layout[1]} samples at {self._layout[0]} Hz, "
                "as earlier ones are: export each model and sample rate to a file of its own"
            )
        key = echo.key
        if key not in self._open:
            self._open[key] = next(self._numbers)
            self._sources.setdefault(echo.source, len(self._sources))
        time_s = None if echo.time_s is None else self._offset_s + echo.time_s
        return self._open[key], echo.channel or 1, time_s, self._sources[echo.source], echo.train

    def close(self) -> None:
        with self._cleanup:
            if self._whole:
                self._save()

    def _save(self) -> None:
        rate_hz, length = self._layout or (USUAL_RATE_HZ, CLICK_LENGTH)
        with replacing(self._path, "windows") as partial, zipfile.ZipFile(partial, "w") as archive:
            for key, spool in self._spools.items():
                if key == "time_s" and not self._timed:
                    continue
                shape = (self._rows, length) if key == "windows" else (self._rows,)
                header = {"descr": COLUMNS.get(key, "<f4"), "fortran_order": False, "shape": shape}
                spool.seek(0)
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, header)
                    shutil.copyfileobj(spool, member)
            for key, array in (
                ("sample_rate_hz", np.array(rate_hz)),
                ("sources", np.array(list(self._sources), str)),
            ):
                with archive.open(f"{key}.npy", "w") as member:
                    np.save(member, array)
        if self._strays:
            logger.warning("%s: it holds trains only, so %d strays are left out", self._path, self._strays)
        if self._missing:
            logger.warning(
                "%s: %d echoes are left out, as a log keeps only some windows of each train",
                self._path,
                self._missing,
            )
        elif not self._rows:
            logger.warning("%s: there were no trains, so it holds no windows", self._path)
