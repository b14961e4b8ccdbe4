"""Opens every output that the settings ask for, and writes to them as one."""

import errno
import io
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.events.internal import Sink
from rt_sonar.events.messages import PAUSED, Closed, End, Gap, Message
from rt_sonar.formats.audio import AUDIO_SUFFIXES
from rt_sonar.formats.overwriting import Content, Output, refuse_overwriting
from rt_sonar.formats.writing import FIGURE_SUFFIXES, seal
from rt_sonar.outputs.json_lines import JsonLines
from rt_sonar.outputs.minutes import PositiveMinutes
from rt_sonar.outputs.missed_ends import MissedEnds
from rt_sonar.outputs.patient_file import PatientFile, write_problem
from rt_sonar.outputs.raven import AudacityLabels, RavenTable
from rt_sonar.outputs.spreadsheet import EchoCsv, TrainCsv
from rt_sonar.outputs.text import TextReport, describe_gap
from rt_sonar.outputs.windows_file import WindowsFile
from rt_sonar.settings import Exports

log = logging.getLogger(__name__)

FORMATS: dict[str, Callable[[TextIO], Sink]] = {
    "text": TextReport,
    "json": JsonLines,
    "csv": TrainCsv,
    "raven": RavenTable,
    "audacity": AudacityLabels,
}
TABLES: dict[str, Callable[[TextIO], Sink]] = {"echoes": EchoCsv, "minutes": PositiveMinutes}
SUFFIXES = {"windows": (".npz",), "plot": FIGURE_SUFFIXES}


class Outputs:
    """Writes to every output, and names unreadable inputs, and gaps that the format omits, on standard error.

    Files are opened with the first real message, so a run that never starts leaves earlier results alone.
    A `live` run goes on when the disk is full.
    """

    def __init__(
        self,
        stack: ExitStack,
        form: str,
        files: dict[str, Path],
        append: bool,
        ends_come: bool,
        live: bool,
        printed: str,
    ) -> None:
        self._live, self._printed = live, printed
        self._stack, self._form, self._files, self._mode = stack, form, files, "a" if append else "w"
        self._whole_files: dict[str, Callable[[Path], Sink]] = {"windows": WindowsFile}
        if "plot" in files:
            from rt_sonar.outputs.overview import OverviewPlot

            self._whole_files["plot"] = OverviewPlot
        self._missed_ends = MissedEnds(ends_come)
        self._sinks: list[Sink] = []
        self._streams: list[TextIO] = []
        self.failed = False
        if not files:
            self.open()

    def open(self) -> None:
        """Opens the outputs, unless they are open already."""
        if self._sinks:
            return
        for name, make in (TABLES | {"output": FORMATS[self._form]}).items():
            if name in self._files or name == self._printed:
                self._add(make(self._stream(name)))
        for name in self._whole_files.keys() & self._files.keys():
            self._add(self._whole_files[name](self._files[name]))
        self._stack.callback(lambda: self._write([], self._missed_ends.finish()))

    def write(self, messages: Sequence[Message]) -> None:
        if not all(map(_is_failure, messages)):
            self.open()
        only_json = self._form == "json" and len(self._sinks) == 1
        self._write(messages, () if only_json else list(self._missed_ends.complete(messages)))
        if not {Closed, Gap}.isdisjoint(map(type, messages)):
            self._report_troubles(messages)

    def _write(self, as_they_came: Sequence[Message], completed: Sequence[Message]) -> None:
        for sink in self._sinks:
            try:
                sink.write(as_they_came if isinstance(sink, JsonLines) else completed)
            except OSError as error:
                if not (self._live and isinstance(sink, WindowsFile)):
                    raise
                self._give_up_windows(sink, error)
        for stream in self._streams:
            stream.flush()

    def _give_up_windows(self, sink: WindowsFile, error: OSError) -> None:
        log.error("%s: %s, so the run goes on without it", self._files["windows"], write_problem(error))
        self._sinks = [other for other in self._sinks if other is not sink]
        self.failed = True
        with suppress(OSError):
            sink.close()

    def _report_troubles(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if isinstance(message, Closed) and message.error:
                self.failed = True
                log.error("%s", message.error)
            elif isinstance(message, Gap) and message.reason != PAUSED and self._form not in ("text", "json"):
                log.warning("%s: %s", message.source, describe_gap(message))

    def _stream(self, name: str) -> TextIO:
        stream: Any = sys.stdout
        if path := self._files.get(name):
            self._stack.callback(seal, path, name)
            if self._live:
                stream = self._stack.enter_context(PatientFile(io.FileIO(path, self._mode), str(path)))
            else:
                stream = self._stack.enter_context(path.open(self._mode, encoding="utf-8", newline=""))
        elif self._live and stream.seekable() and not stream.isatty():  # It is redirected to a file.
            redirected = io.FileIO(stream.fileno(), "w", closefd=False)
            stream = self._stack.enter_context(PatientFile(redirected, "standard output"))
        self._streams.append(stream)
        return self._streams[-1]

    def _add(self, sink: Sink) -> None:
        self._sinks.append(sink)
        self._stack.callback(sink.close)


@contextmanager
def open_outputs(
    exports: Exports,
    inputs: Iterable[Path],
    db: str | None = None,
    *,
    append: bool = False,
    ends_come: bool = True,
    live: bool = False,
) -> Iterator[Outputs]:
    """Gives the outputs, or refuses at once if one of them or the log `db` would overwrite what it must not.

    `ends_come` is false for a stream of decisions alone, and `live` is true for one that cannot be repeated.
    """
    named = {name: getattr(exports, name) for name in Exports.__struct_fields__ if name != "format"}
    files = {name: Path(path) for name, path in named.items() if path and path != "-"}
    printed = _printed(exports, db)
    written = [Output(path, name, Content.LABELS if append else None) for name, path in files.items()]
    refuse_overwriting([*written, Output(Path(db), "db", Content.LOG)] if db else written, inputs)
    for name, path in files.items():
        _check_suffix(name, path)
    try:
        with ExitStack() as stack:
            outputs = Outputs(stack, exports.format, files, append, ends_come, live, printed)
            yield outputs
            if not outputs.failed:
                outputs.open()  # A run with no messages at all still makes its files.
    except OSError as error:
        if error.errno != errno.ENOSPC or error.filename or not files:
            raise
        raise SonarError(
            f"the disk is full, so {' or '.join(map(str, files.values()))} is incomplete"
        ) from None


def _check_suffix(name: str, path: Path) -> None:
    suffix = path.suffix.lower()
    if name in SUFFIXES and suffix not in SUFFIXES[name]:
        raise UsageError(f"{path}: the name for --{name} must end in {' or '.join(SUFFIXES[name])}")
    if name not in SUFFIXES and suffix in {*AUDIO_SUFFIXES, ".npz"}:
        raise UsageError(
            f"{path} has the name of a recording, trains or a model: choose another for --{name}"
        )


def _printed(exports: Exports, db: str | None) -> str:
    """The output that goes to standard output. A table that is named `-` takes the place of the text."""
    named = {name: getattr(exports, name) for name in Exports.__struct_fields__} | {"db": db}
    printed = [name for name, path in named.items() if path == "-"]
    printed += ["output"] * (not exports.output and (exports.format != "text" or not printed))
    if unfit := {*printed} - {"output", *TABLES}:
        raise UsageError(f"--{min(unfit)} cannot go to standard output: name a file")
    if len(printed) > 1:
        raise UsageError(
            f"--{printed[0]} and --{printed[1]} would share standard output: name a file for one"
        )
    return printed[0] if printed else "output"


def _is_failure(message: Message) -> bool:
    """Whether the message only says that nothing could be read."""
    if isinstance(message, End):
        return 0 < message.failed == message.sources
    return isinstance(message, Closed) and bool(message.error) and not message.frames
