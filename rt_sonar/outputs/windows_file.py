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
from rt_sonar.events.internal import WINDOW, Closed, Result
from rt_sonar.events.messages import Echo, Train
from rt_sonar.formats.writing import replacing, require_folder

COLUMNS = {"train": "<i8", "channel": "<i2", "time_s": "<f8", "source": "<i4", "source_train": "<i8"}
USUAL_RATE_HZ = 500_000  # for a file without windows

logger = logging.getLogger(__name__)


class WindowsFile:
    """Each array is spooled beside `path` until the run ends. There are no labels: a model's own would only
    teach the next model its mistakes."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".npz":
            raise UsageError(f"{path}: the name of a file of windows must end in .npz")
        require_folder(path)
        self._path = path
        with ExitStack() as stack:
            self._spools = {
                key: stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
                for key in ("windows", *COLUMNS)
            }
            self._cleanup = stack.pop_all()
        self._numbers = count()
        self._open: dict[tuple[str, int | None, int], int] = {}
        self._sources: dict[str, int] = {}
        self._rows = self._missing = 0
        self._rate_hz: int | None = None
        self._timed = True
        self._elapsed_s = self._latest_s = 0.0  # times run on through the files
        self._sound = False  # a run that failed at once, or in `write`, must not replace an earlier file

    def write(self, results: Sequence[Result]) -> None:
        if not results:
            return
        self._sound = False
        windows, rows = [], []
        for result in results:
            if isinstance(result, Echo):
                if result.window:
                    windows.append(result.window)
                    rows.append(self._row(result, len(result.window)))
                else:
                    self._missing += 1
            elif isinstance(result, Train):
                self._open.pop((result.source, result.channel, result.train), None)
            elif isinstance(result, Closed):
                self._open.clear()
                self._elapsed_s += result.duration_s or self._latest_s
                self._latest_s = 0.0
        table = np.array(rows, list(COLUMNS.items()))
        self._timed &= not np.isnan(table["time_s"]).any()
        self._spools["windows"].write(b"".join(windows))
        for key in COLUMNS:
            self._spools[key].write(table[key].tobytes())
        self._rows += len(rows)
        self._sound = True

    def _row(self, echo: Echo, size: int) -> tuple[int, int, float | None, int, int]:
        if size != 4 * WINDOW:
            raise UsageError(
                f"recorded trains hold windows of {WINDOW} samples, but this model's have {size // 4}: "
                "leave out --windows"
            )
        if echo.window_rate_hz != self._rate_hz:
            if self._rate_hz or not echo.window_rate_hz:
                raise UsageError(
                    f"{echo.source}: its windows have another sample rate than the {self._rate_hz} Hz of "
                    "earlier ones: export each rate to a file of its own"
                )
            self._rate_hz = echo.window_rate_hz
        key = echo.source, echo.channel, echo.train
        if key not in self._open:
            self._open[key] = next(self._numbers)
            self._sources.setdefault(echo.source, len(self._sources))
        self._latest_s = echo.time_s or 0.0
        time_s = None if echo.time_s is None else self._elapsed_s + echo.time_s
        return self._open[key], echo.channel or 1, time_s, self._sources[echo.source], echo.train

    def close(self) -> None:
        with self._cleanup:
            if self._sound:
                self._save()

    def _save(self) -> None:
        with replacing(self._path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for key, spool in self._spools.items():
                if key == "time_s" and not self._timed:
                    continue
                shape = (self._rows, WINDOW) if key == "windows" else (self._rows,)
                header = {"descr": COLUMNS.get(key, "<f4"), "fortran_order": False, "shape": shape}
                spool.seek(0)
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, header)
                    shutil.copyfileobj(spool, member)
            rate_hz, sources = np.array(self._rate_hz or USUAL_RATE_HZ), np.array(list(self._sources), str)
            for key, array in (("sample_rate_hz", rate_hz), ("sources", sources)):
                with archive.open(f"{key}.npy", "w") as member:
                    np.save(member, array)
        if self._missing:
            logger.warning(
                "%s: %d echoes are left out, as a log keeps only the windows that decisions used",
                self._path,
                self._missing,
            )
        elif not self._rows:
            logger.warning("%s: there were no echoes, so it holds no windows", self._path)
