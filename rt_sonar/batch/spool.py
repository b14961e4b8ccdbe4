"""The work on one file, in a form that can be sent to another process or machine."""

import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from msgspec import msgpack

from rt_sonar.events.internal import Result
from rt_sonar.model.model import Model
from rt_sonar.pipeline import analyse, read_items
from rt_sonar.settings import Settings

_HEADER = 4  # bytes that give an entry's length
_decode = msgpack.Decoder(list[Result] | str).decode


@dataclass(frozen=True)
class FileJob:
    settings: Settings
    model: Model | None

    def results(self, path: Path) -> Iterator[list[Result]]:
        items = read_items(path, self.settings, self.model)
        return analyse(items, self.settings, self.model, self.settings.needs_windows)

    def spool(self, path: Path, file: BinaryIO) -> None:
        """Writes the results, and the warnings that come up, for `unspool`."""
        spool = _Spool(file)
        logging.getLogger("rt_sonar").addHandler(spool)
        try:
            for results in self.results(path):
                spool.write(results)
        finally:
            logging.getLogger("rt_sonar").removeHandler(spool)


def unspool(file: BinaryIO) -> Iterator[list[Result]]:
    """The results written so far. Call it again for more."""
    while len(header := file.read(_HEADER)) == _HEADER:
        if len(content := file.read(size := int.from_bytes(header))) < size:
            header += content
            break
        if isinstance(entry := _decode(content), str):
            logging.getLogger(__name__).warning("%s", entry)
        else:
            yield entry
    file.seek(-len(header), os.SEEK_CUR)


class _Spool(logging.Handler):
    """Takes only this thread's warnings: a cluster's worker may do several files at once."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file, self._thread = file, threading.get_ident()

    def write(self, entry: list[Result] | str) -> None:
        content = msgpack.encode(entry)
        self._file.write(len(content).to_bytes(_HEADER) + content)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.write(record.getMessage())
