"""Writing a file whole or not at all, and sealing it so that a later run may replace it."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rt_sonar.errors import UsageError

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
SECOND_NS = 10**9
TICK_NS = 100  # the finest time that NTFS keeps


def require_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise UsageError(f"{path}: there is no folder {path.parent}; make it first")


@contextmanager
def replacing(path: Path, writer: str | None = None) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` once it is complete, sealed by `writer`."""
    require_folder(path)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        if writer:
            seal(partial, writer)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def seal(path: Path, writer: str) -> None:
    """Marks a finished file as this writer's own work.

    An exported label track cannot be told from a person's by its content. So the mark is a checksum in the
    fraction of a second of the file's modification time, where saving the file again destroys it.
    """
    with suppress(OSError):  # An unsealed file is only guarded the more.
        if path.is_file():
            facts = path.stat()
            earlier_ns = (facts.st_mtime_ns - _checksum_ns(writer, facts.st_size)) % SECOND_NS
            os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns - earlier_ns))


def is_sealed(path: Path, writer: str) -> bool:
    """Whether this writer sealed the file, and nothing has changed it since."""
    facts = path.stat()
    return facts.st_mtime_ns % SECOND_NS == _checksum_ns(writer, facts.st_size)


def _checksum_ns(writer: str, size: int) -> int:
    return zlib.crc32(f"{writer} {size}".encode()) * TICK_NS % SECOND_NS
