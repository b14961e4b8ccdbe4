"""What every reader does first: name its file, and open it or say why not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from rt_sonar.errors import InputError

STANDARD_INPUT = Path("-")


def name_of(path: Path) -> str:
    """The path as text that any output can hold: bytes that are not UTF-8 become `\\xe9`."""
    return "stdin" if path == STANDARD_INPUT else os.fsencode(path).decode(errors="backslashreplace")


def resolved(path: Path) -> Path:
    """The path that its links lead to. Unlike `Path.resolve`, it does not fail on a loop of links."""
    return Path(os.path.realpath(path))


@contextmanager
def reading(path: Path) -> Iterator[BufferedReader]:
    """Opens a regular file. A failure to open or read it is an InputError."""
    try:
        if path.is_dir():
            os.scandir(path).close()  # a forbidden folder is better named as that
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise InputError(f"{name_of(path)}: is a folder, pipe or device: give a file")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise InputError(f"{name_of(path)}: {cause}: check the path, its permissions and the disk") from None
