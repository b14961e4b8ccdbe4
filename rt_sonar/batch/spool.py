"""Carries one leg's batches and warnings from a worker process or machine, through a file."""

import logging
import os
import threading
from collections.abc import Iterator
from typing import BinaryIO

from msgspec import msgpack

from rt_sonar.events.internal import Batch
from rt_sonar.pipeline import Pipeline
from rt_sonar.sources.stretches import Leg

_HEADER = 4  # bytes that give an entry's length
_decode = msgpack.Decoder(Batch | str).decode


def spool(pipeline: Pipeline, leg: Leg, file: BinaryIO) -> None:
    """Analyses a leg, and writes its batches and the warnings that come up to `file`."""
    handler = _Spool(file)
    logging.getLogger("rt_sonar").addHandler(handler)
    try:
        for batch in pipeline.analyse(pipeline.read(leg)):
            handler.write(batch)
    finally:
        logging.getLogger("rt_sonar").removeHandler(handler)


def unspool(file: BinaryIO) -> Iterator[Batch]:
    """Yields the batches that have been written so far, and logs the warnings. Call it again for more."""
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
    """Writes entries.

    It takes only its own thread's warnings, since a cluster's worker may do several files at once.
    """

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file, self._thread = file, threading.get_ident()

    def write(self, entry: Batch | str) -> None:
        content = msgpack.encode(entry)
        self._file.write(len(content).to_bytes(_HEADER) + content)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.write(record.getMessage())
