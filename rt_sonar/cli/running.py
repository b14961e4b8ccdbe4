"""What the commands that run the pipeline share: getting ready, and showing the results."""

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rt_sonar.cli import INTERRUPTED
from rt_sonar.errors import UsageError
from rt_sonar.events.internal import Result, Source
from rt_sonar.formats.opening import STANDARD_INPUT
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import shipped_models
from rt_sonar.outputs.outputs import open_outputs
from rt_sonar.pipeline import prepare
from rt_sonar.settings import Settings, settings_from
from rt_sonar.sources.registry import find_inputs
from rt_sonar.stages.segmenter.plan import SegmenterPlan

NOT_LIVE = {"device": None, "stdin": None, "record": None}


def for_files(values: dict[str, Any]) -> tuple[Settings, Model | None]:
    """A station's file may be used for recordings too: its device is then left alone."""
    settings = settings_from(values | NOT_LIVE)
    if not settings.inputs:
        raise UsageError("name at least one recording, folder, file of recorded trains or table")
    model = prepare(settings)
    paths = find_inputs(settings.inputs, settings.start)
    if settings.format == "audacity" and len(paths) > 1:
        raise UsageError("Audacity labels belong to one recording: give one file, or use --format raven")
    return replace(settings, inputs=tuple(map(str, paths))), model


def for_live(values: dict[str, Any]) -> tuple[Settings, Model | None]:
    if "model" not in values:
        choices = ", ".join(shipped_models())
        raise UsageError(f"live input needs --model: a file from `rt-sonar train`, none, or one of {choices}")
    settings = settings_from(values | {"inputs": None})
    settings.require_one_live_input()
    model = prepare(settings)
    SegmenterPlan.to(Source(settings.device or "stdin", settings.rate, settings.channels), settings, model)
    return settings, model


def show(batches: Generator[list[Result]], settings: Settings, config: str | None) -> int:
    """Writes the results to every output, and returns the exit status."""
    paths = list(map(Path, settings.inputs))
    read = [*paths, Path(config)] if config else paths
    with open_outputs(settings, read) as outputs, ExitStack() as stack:
        stack.enter_context(closing(batches))
        scrolling = settings.format == "json" and not settings.output and sys.stdout.isatty()
        if paths and sys.stderr.isatty() and STANDARD_INPUT not in paths and not scrolling:
            from rt_sonar.display.progress import with_progress

            batches = stack.enter_context(closing(with_progress(batches, paths)))
        for results in batches:
            outputs.write(results)
    return int(outputs.failed)


def launch(settings: Settings, model: Model | None, config: str | None, monitor: bool) -> int:
    """Runs the four nodes. Being stopped is how a live run ends, but leaves a replay unfinished."""
    from rt_sonar.station.launcher import Launcher

    with monitored(settings, monitor) as settings:
        launcher = Launcher(settings, model)
        status = show(launcher.results(), settings, config)
    return INTERRUPTED if launcher.interrupted and not settings.live else status


@contextmanager
def monitored(settings: Settings, wanted: bool) -> Iterator[Settings]:
    """Serves the page meanwhile, if wanted. Gives the settings with the page counted in as a subscriber."""
    if not wanted:
        yield settings
        return
    import tempfile

    from rt_sonar.monitor.server import serving
    from rt_sonar.net.endpoints import private_endpoints

    with tempfile.TemporaryDirectory(prefix="rt-sonar-") as folder:
        publish = settings.publish or private_endpoints(Path(folder), ["monitor"])[0]
        settings = replace(settings, publish=publish, wait_for=settings.wait_for + 1)
        with serving([publish], replace(settings, server_key=None)) as address:
            print(f"The monitor is at {address}", file=sys.stderr, flush=True)
            yield settings
