"""Every output that the settings ask for, as one sink."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from rt_sonar.flow import Closed, Result, Sink
from rt_sonar.io.files import refuse_overwriting
from rt_sonar.messages import Gap
from rt_sonar.reports.text import describe_gap
from rt_sonar.settings import Settings

FORMATS = {
    "text": "text.TextReport",
    "json": "json_lines.JsonLines",
    "csv": "spreadsheet.TrainCsv",
    "raven": "raven.RavenTable",
    "audacity": "raven.AudacityLabels",
}
TABLES = {"echoes": "spreadsheet.EchoCsv", "minutes": "minutes.PositiveMinutes"}
FILES = {"windows": "windows.WindowsFile", "plot": "overview.OverviewPlot"}


class Outputs:
    """Also names each unreadable input on standard error, and each gap if the format has no place for it."""

    def __init__(self, sinks: list[Sink], streams: list[TextIO], shows_gaps: bool) -> None:
        self._sinks, self._streams, self._shows_gaps = sinks, streams, shows_gaps
        self.failed = False

    def write(self, results: Sequence[Result]) -> None:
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


@contextmanager
def open_outputs(settings: Settings, inputs: Sequence[Path], append: bool = False) -> Iterator[Outputs]:
    """Opens nothing until all is known to be in order: no output is an input, and no library is missing."""
    named = {
        name: Path(path) for name in ("output", *TABLES, *FILES, "db") if (path := getattr(settings, name))
    }
    if str(named.get("output")) == "-":
        del named["output"]
    read = [
        Path(path)
        for path in (settings.model, settings.key, settings.server_key)
        if path and Path(path).is_file()
    ]
    refuse_overwriting([*inputs, *read], named.values())
    places = {"output": FORMATS[settings.format]} | {
        name: sink for name, sink in (TABLES | FILES).items() if name in named
    }
    makers = {name: _imported(place) for name, place in places.items()}
    with ExitStack() as stack:
        sinks, streams = [], []
        for name, make in reversed(makers.items()):
            target: Path | TextIO = named.get(name, sys.stdout)
            if isinstance(target, Path) and name not in FILES:
                target = stack.enter_context(
                    target.open("a" if append else "w", encoding="utf-8", newline="")
                )
            if not isinstance(target, Path):
                streams.append(target)
            sinks.append(make(target))
            stack.callback(sinks[-1].close)
        yield Outputs(sinks, streams, shows_gaps=settings.format in ("text", "json"))


def _imported(place: str) -> Callable[[Any], Sink]:
    module, name = place.split(".")
    maker: Callable[[Any], Sink] = getattr(import_module(f"rt_sonar.reports.{module}"), name)
    return maker
