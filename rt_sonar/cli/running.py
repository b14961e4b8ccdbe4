"""What the commands that run the pipeline share: getting ready, and showing the results."""

import dataclasses
import sys
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rt_sonar.cli import INTERRUPTED
from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.internal import Batch, Source
from rt_sonar.formats.config import read_config
from rt_sonar.formats.opening import STANDARD_INPUT
from rt_sonar.formats.pings import is_ping_file
from rt_sonar.model.model_file import shipped_models
from rt_sonar.outputs.outputs import Outputs, open_outputs
from rt_sonar.pipeline import Pipeline, settings_for_model
from rt_sonar.processes import wait_for_interrupt
from rt_sonar.settings import Settings, settings_from
from rt_sonar.sources.finding import find_inputs

NOT_LIVE = {"device": None, "stdin": None, "record": None}


def for_files(values: dict[str, Any]) -> tuple[Settings, Pipeline]:
    """Prepares a run on files.

    A station's settings may be used for that too: its device is then left alone.
    """
    settings = settings_for_model(values | NOT_LIVE)
    if not settings.files.inputs:
        raise UsageError("name at least one recording, folder, file of recorded trains or table")
    pipeline = Pipeline.prepare(settings.analysis, settings.needs_windows, settings.needs_background)
    paths = find_inputs(settings.files.inputs)
    pipeline = pipeline.for_files(paths)
    if _heard_figure(settings, pipeline, paths):
        pipeline = dataclasses.replace(pipeline, with_windows=True)
    if settings.exports.format == "audacity" and len(paths) > 1:
        raise UsageError("Audacity labels belong to one recording: give one file, or use --format raven")
    return replace(settings, files=replace(settings.files, inputs=tuple(map(str, paths)))), pipeline


def for_live(values: dict[str, Any]) -> tuple[Settings, Pipeline]:
    """Prepares a run on a device or a pipe."""
    if "model" not in values:
        choices = ", ".join(shipped_models())
        raise UsageError(f"live input needs --model: a file from `rt-sonar train`, none, or one of {choices}")
    settings = settings_for_model(values | {"inputs": None})
    if (live := settings.live_input).stdin == bool(live.device):
        raise UsageError("give either --device NAME (`rt-sonar devices` lists them) or --stdin")
    pipeline = Pipeline.prepare(settings.analysis, settings.needs_windows, settings.needs_background)
    pipeline.require_suited(Source(live.name, live.rate, live.channels))
    return settings, pipeline


def outputs_of(
    settings: Settings, config: str | None, append: bool = False
) -> AbstractContextManager[Outputs]:
    """A run's outputs, none of which may replace a file that it reads."""
    read = [*settings.files.inputs, *filter(None, [config])]
    return open_outputs(
        settings.exports, map(Path, read), settings.storage.db, append=append, live=settings.live
    )


def show(batches: Generator[Batch], settings: Settings, pipeline: Pipeline, config: str | None) -> int:
    """Writes the batches to every output, and returns the exit status."""
    paths, exports = list(map(Path, settings.files.inputs)), settings.exports
    with ExitStack() as stack:
        heard = None
        if figure := _heard_figure(settings, pipeline, paths):
            from rt_sonar.outputs.heard_in_run import drawing_heard

            heard = stack.enter_context(drawing_heard(figure, paths, pipeline.analysis, pipeline.ear))
            if figure == Path(exports.plot or ""):
                settings = replace(settings, exports=replace(exports, plot=None))
        outputs = stack.enter_context(outputs_of(settings, config))
        stack.enter_context(closing(batches))
        scrolling = exports.format == "json" and not exports.output and sys.stdout.isatty()
        if paths and sys.stderr.isatty() and STANDARD_INPUT not in paths and not scrolling:
            from rt_sonar.display.progress import with_progress

            batches = stack.enter_context(closing(with_progress(batches, paths * settings.files.repeat)))
        for batch in batches:
            outputs.write(batch.messages)
            if heard:
                heard.write(batch.messages)
    return int(outputs.failed)


def _heard_figure(settings: Settings, pipeline: Pipeline, paths: list[Path]) -> Path | None:
    """Where `--plot` draws what was heard: in the overview's place, or beside it."""
    if not (settings.exports.plot and paths):
        return None
    plot = Path(settings.exports.plot)
    if all(map(is_ping_file, paths)):
        return plot
    long = settings.analysis.pulse_length or (pipeline.ear and pipeline.ear.front_end.is_long)
    return plot.with_name(f"{plot.stem}-heard{plot.suffix}") if long else None


def launch(settings: Settings, pipeline: Pipeline, config: str | None, monitor: bool) -> int:
    """Runs the four nodes. Being stopped is how a live run ends, but leaves a replay unfinished.

    On a terminal, a replay's monitor stays when it has finished, as a short one is over before a page opens.
    """
    from rt_sonar.station.launcher import Launcher

    with monitored(settings, monitor) as settings:
        # The page needs the windows, even if no other output does.
        with_windows = pipeline.with_windows or settings.needs_windows
        launcher = Launcher(settings, dataclasses.replace(pipeline, with_windows=with_windows))
        status = show(launcher.batches(), settings, pipeline, config)
        if monitor and not (settings.live or launcher.interrupted) and sys.stderr.isatty():
            sys.stdout.flush()
            wait_for_interrupt(lambda: print("The monitor stays open until Ctrl-C.", file=sys.stderr))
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
        network = settings.network
        publish = network.publish or private_endpoints(Path(folder), ["monitor"])[0]
        keys, db, name = settings.keys.within_station, settings.storage.db, network.publish or "local"
        with serving([publish], keys, db, alerts=settings.alerts, own_station=name) as address:
            print(f"The monitor is at {address}", file=sys.stderr, flush=True)
            yield replace(settings, network=replace(network, publish=publish, wait_for=network.wait_for + 1))


def run_separate_node(name: str, config: str) -> int:
    """Runs one node of the station that the file `config` describes, and returns the exit status."""
    from rt_sonar.net.endpoints import exclusive
    from rt_sonar.processes import Watchdog
    from rt_sonar.station.node import run_node
    from rt_sonar.station.node_config import NodeConfig, station_folder

    values = read_config(Path(config))
    settings = settings_from(values | {"range": None, "click_channel": None})  # The model has a say in these.
    if settings.live or not settings.files.inputs:
        try:
            settings, pipeline = for_live(values)
        except InputError as error:  # The model is missing or unsuited, so restarting would not help.
            raise UsageError(str(error)) from None
        if settings.exports.windows or settings.exports.plot:
            raise UsageError(
                f"{config}: each restart of a node would replace the windows and the plot: "
                "set db instead, and make them with `rt-sonar export`"
            )
    elif name == "capture":  # It is the only node that needs the files.
        settings, pipeline = for_files(values)
    else:
        settings = settings_for_model(values | NOT_LIVE)
        pipeline = Pipeline.prepare(settings.analysis, settings.needs_windows, settings.needs_background)
    node, watchdog = NodeConfig(settings, pipeline, station_folder(settings.network)), Watchdog()
    if name != "decision":
        run_node(name, node, watchdog)
        return 0
    # Neither a restart nor a second station may wipe what the node has written so far.
    with exclusive(node.folder / "results"), outputs_of(settings, config, append=settings.live) as outputs:
        run_node(name, node, watchdog, lambda batch: outputs.write(batch.messages))
    return int(outputs.failed)
