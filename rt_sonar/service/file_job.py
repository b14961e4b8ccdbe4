"""The work on one file, in a form that can be sent to another process or machine."""

import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rt_sonar.flow import Result
from rt_sonar.io.wire import decode_results, encode
from rt_sonar.model import Model
from rt_sonar.pipeline import analyse, read_items
from rt_sonar.settings import Settings


@dataclass(frozen=True)
class FileJob:
    settings: Settings
    model: Model | None

    def results(self, path: Path) -> Iterator[list[Result]]:
        items = read_items(path, self.settings, self.model)
        return analyse(items, self.settings, self.model, self.settings.needs_windows)

    def spool(self, path: Path, file: BinaryIO) -> list[str]:
        """Writes the results for `unspool`, and returns the warnings that came up."""
        warnings = _Warnings()
        logging.getLogger("rt_sonar").addHandler(warnings)
        try:
            file.writelines(len(content).to_bytes(4) + content for content in map(encode, self.results(path)))
        finally:
            logging.getLogger("rt_sonar").removeHandler(warnings)
        return warnings.texts


def unspool(file: BinaryIO, warnings: list[str]) -> Iterator[list[Result]]:
    for text in warnings:
        logging.getLogger(__name__).warning("%s", text)
    with file:
        while size := int.from_bytes(file.read(4)):
            yield decode_results(file.read(size))


class _Warnings(logging.Handler):
    """Collects this thread's warnings: a cluster's worker does several files at once."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.texts.append(record.getMessage())
