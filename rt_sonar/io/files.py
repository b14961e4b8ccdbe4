"""Writing files without harming what is already there."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rt_sonar.errors import UsageError


def require_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise UsageError(f"{path}: there is no folder {path.parent}; make it first")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is complete."""
    require_folder(path)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Outputs must differ from every input and from each other, under whatever name."""

    def identity(path: Path) -> object:
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()

    written: dict[object, Path] = {}
    for path in outputs:
        if written.setdefault(identity(path), path) is not path:
            raise UsageError(f"{path} is named for two outputs: give each its own file")
    for path in inputs if written else ():
        if identity(path) in written:
            raise UsageError(f"{path} is an input and would be overwritten: choose another output file")
