"""Every output that the settings ask for, as one sink."""

import errno
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO, cast

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.events.internal import Closed, Progress, Result, Sink
from rt_sonar.events.messages import End, Gap
from rt_sonar.formats.audio import AUDIO_SUFFIXES
from rt_sonar.formats.overwriting import Content, Output, refuse_overwriting
from rt_sonar.formats.writing import seal
from rt_sonar.outputs.text import describe_gap
from rt_sonar.settings import Settings

WRITER = "results"
FORMATS = {
    "text": "text.TextReport",
    "json": "json_lines.JsonLines",
    "csv": "spreadsheet.TrainCsv",
    "raven": "raven.RavenTable",
    "audacity": "raven.AudacityLabels",
}
TABLES = {"echoes": "spreadsheet.EchoCsv", "minutes": "minutes.PositiveMinutes"}
FILES = {"windows": "windows_file.WindowsFile", "plot": "overview.OverviewPlot"}


class Outputs:
    """Also names each unreadable input on standard error, and each gap if the format has no place for it.

    Files are opened with the first real result, so a run that never starts leaves earlier results alone.
    """

    def __init__(self, stack: ExitStack, settings: Settings, files: dict[str, Path], append: bool) -> None:
        self._stack, self._files, self._mode = stack, files, "a" if append else "w"
        self._shows_gaps = settings.format in ("text", "json")
        places = {name: place for name, place in (TABLES | FILES).items() if name in files}
        self._makers = {
            name: _imported(place) for name, place in (places | {"output": FORMATS[settings.format]}).items()
        }
        self._sinks: list[Sink] = []
        self._streams: list[TextIO] = []
        self.failed = False
        if not files:
            self._open()

    def write(self, results: Sequence[Result]) -> None:
        if not self._sinks and not all(map(_is_failure, results)):
            self._open()
        for sink in self._sinks:
            sink.write(results)
        for stream in self._streams:
            stream.flush()
        for result in results if not {Closed, Gap}.isdisjoint(map(type, results)) else ():
            if isinstance(result, Closed) and result.error:
                self.failed = True
                logging.getLogger(__name__).error("%s", result.error)
            elif isinstance(result, Gap) and not self._shows_gaps:
                logging.getLogger(__name__).warning("%s: %s", result.source, describe_gap(result))

    def _open(self) -> None:
        for name, make in self._makers.items():
            target: Path | TextIO = self._files.get(name, sys.stdout)
            if isinstance(target, Path):
                self._stack.callback(seal, target, WRITER)
            if isinstance(target, Path) and name not in FILES:
                target = cast(
                    TextIO, self._stack.enter_context(target.open(self._mode, encoding="utf-8", newline=""))
                )
            if not isinstance(target, Path):
                self._streams.append(target)
            self._sinks.append(make(target))
            self._stack.callback(self._sinks[-1].close)


@contextmanager
def open_outputs(settings: Settings, inputs: Sequence[Path], append: bool = False) -> Iterator[Outputs]:
    """Refuses at once if an output would overwrite an input, has no folder, or needs a missing library."""
    named = {name: getattr(settings, name) for name in ("output", *TABLES, *FILES)}
    files = {name: Path(path) for name, path in named.items() if path and (name, path) != ("output", "-")}
    written = [Output(path, WRITER, Content.LABELS if append else None) for path in files.values()]
    written += [Output(Path(settings.db), WRITER, Content.LOG)] if settings.db else []
    read = map(Path, filter(None, [settings.model, settings.key, settings.server_key]))
    refuse_overwriting(written, [*inputs, *filter(Path.is_file, read)])
    for name, path in files.items():
        if name != "windows" and path.suffix.lower() in {*AUDIO_SUFFIXES, ".npz"}:
            raise UsageError(
                f"{path} has the name of a recording, trains or a model: choose another for --{name}"
            )
    try:
        with ExitStack() as stack:
            outputs = Outputs(stack, settings, files, append)
            yield outputs
            if not outputs.failed:
                outputs.write([Progress(1)])  # no results at all still make a file
    except OSError as error:
        if error.errno != errno.ENOSPC or error.filename or not files:
            raise
        raise SonarError(
            f"the disk is full, so {' or '.join(map(str, files.values()))} is incomplete"
        ) from None


def _is_failure(result: Result) -> bool:
    if isinstance(result, End):
        return 0 < result.failed == result.sources
    return isinstance(result, Closed) and bool(result.error) and not result.frames


def _imported(place: str) -> Callable[[Any], Sink]:
    module, name = place.split(".")
    maker: Callable[[Any], Sink] = getattr(import_module(f"rt_sonar.outputs.{module}"), name)
    return maker
