"""The one guard that keeps an output from replacing a log, a model, a recording or a person's labels."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from rt_sonar.errors import InputError, UsageError
from rt_sonar.formats.npz import read_arrays
from rt_sonar.formats.opening import resolved
from rt_sonar.formats.writing import is_sealed, require_folder


class Content(StrEnum):
    """The kinds of file that cannot simply be made again, as an error message names them."""

    LOG = "a log or another database"
    MODEL = "a model"
    ARRAYS = "recorded trains or other data"
    RECORDING = "a recording"
    LABELS = "labels"
    TABLE = "a table of echoes"
    KEY = "a key"


OPENING_BYTES = 1 << 16
SQLITE_COMPANION = re.compile(r"-(wal|shm|journal)$")
# Each is looked for in a file's opening bytes, without the NULs that UTF-16 puts between letters.
SIGNATURES = {
    Content.LOG: rb"\ASQLite format 3",
    Content.ARRAYS: rb"\A(PK\x03\x04|\x93NUMPY|MATLAB \d)",
    Content.RECORDING: rb"\A(RIF[FX]|riff|RF64|BW64|FORM|fLaC|ID3|(?s:.{,8})PAMGUARDDATA)",
    Content.TABLE: rb"(?<![-+.\deE])([-+.\deE]++[\t ;,\"]++){59}",
    Content.LABELS: rb"(?im)begin time|^(\xef\xbb\xbf|\xff\xfe)?(\d[\d.,]{,30}([\t;,]|\r?$)){2}",
    Content.KEY: rb"ZeroMQ CURVE",
}


class Output(NamedTuple):
    """A file that is about to be written.

    It may replace any file that the same `writer` sealed and that is unchanged since. `own_kind` is the
    content that it exists to update, as `train` does a model and `--db` a log.
    """

    path: Path
    writer: str
    own_kind: Content | None = None


def refuse_overwriting(outputs: Iterable[Output], inputs: Iterable[Path] = ()) -> None:
    """Raises UsageError if an output has no folder, is an input or another output, or would destroy data."""
    outputs = list(outputs)
    claimed: dict[object, Output] = {}
    for output in outputs:
        require_folder(output.path)
        if output.path.is_dir():
            raise UsageError(f"{output.path} is a folder: name a file")
        for path in _with_companions(output):
            if claimed.setdefault(_identity(path), output) is not output:
                raise UsageError(f"{path} is named for two outputs: give each its own file")
    for path in inputs if claimed else ():
        if _identity(path) in claimed:
            raise UsageError(f"{path} is an input and would be overwritten: choose another output file")
    for path, writer, own_kind in outputs:
        database = Path(SQLITE_COMPANION.sub("", str(resolved(path))))
        if database != resolved(path) and content_of(database) == Content.LOG:
            raise UsageError(f"{path} is a part of the log {database.name}: choose another name")
        if (content := content_of(path)) not in (None, own_kind) and not is_sealed(path, writer):
            raise UsageError(
                f"{path} holds {content}, which would be lost: choose another name, or delete it"
            )


def content_of(path: Path) -> Content | None:
    """What a file holds, told from its first bytes. None if it is missing, or of no kind that is guarded."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        opening = file.read(OPENING_BYTES).replace(b"\0", b"")
    found = next((content for content, pattern in SIGNATURES.items() if re.search(pattern, opening)), None)
    return Content.MODEL if found == Content.ARRAYS and _has_model_header(path) else found


def _has_model_header(path: Path) -> bool:
    try:
        return bool(read_arrays(path, keys=frozenset({"header"})))
    except InputError:
        return False


def _with_companions(output: Output) -> list[Path]:
    """The output's file and, for a log, the files that SQLite keeps beside it."""
    endings = ("-wal", "-shm", "-journal") if output.own_kind == Content.LOG else ()
    return [output.path, *(Path(f"{resolved(output.path)}{ending}") for ending in endings)]


def _identity(path: Path) -> object:
    """The same for every name and link of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else resolved(path)
