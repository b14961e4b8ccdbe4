"""`live`, `node` and `keys`: listening to a hydrophone, from one command or as separate services."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import given, monitor_option, run_options, setting


@click.command()
@setting("--device", "NAME", "The sound device, as `rt-sonar devices` names it.")
@click.option("--stdin", is_flag=True, help="Take raw interleaved samples from standard input.")
@setting("--rate", "HZ", "Of the input. [500000]")
@setting("--channels", "N", "Of the input. [1]")
@setting("--encoding", "s16le|s24le|s32le|f32le", "Of the input. [s16le]")
@setting("--backend", "portaudio|alsa", "How to reach the device. [whichever can give the rate]")
@setting("--duration", "S", "Stop after this long. [at Ctrl-C]")
@setting("--record", "FOLDER", "Save the sound around each train.")
@setting("--record-budget", "MB", "Past this size the oldest recordings are removed. [10000]")
@run_options
@monitor_option
def live(monitor: bool, **options: Any) -> int:
    """Listen to a hydrophone. --model has no default here."""
    from rt_sonar.cli.running import for_live, launch

    return launch(*for_live(given(options)), options["config"], monitor)


@click.command()
@click.argument("name", type=click.Choice(["capture", "segmenter", "cochlea", "decision"]))
@setting("--config", "FILE", "The station's settings, the same for all four nodes.", required=True)
def node(name: str, config: str) -> int:
    """Run one of the four nodes, for systemd or on another host."""
    from rt_sonar.cli.running import NOT_LIVE, for_files, for_live
    from rt_sonar.errors import InputError, UsageError
    from rt_sonar.net.endpoints import exclusive
    from rt_sonar.outputs.outputs import open_outputs
    from rt_sonar.pipeline import prepare
    from rt_sonar.processes import Watchdog
    from rt_sonar.settings import settings_from
    from rt_sonar.station.node import run_node
    from rt_sonar.station.node_config import NodeConfig, station_folder

    values = given({"config": config})
    settings = settings_from(values)
    if settings.live or not settings.inputs:
        try:
            settings, model = for_live(values)
        except InputError as error:  # a model that is missing or unsuited: restarting would not help
            raise UsageError(str(error)) from None
        if settings.windows or settings.plot:
            raise UsageError(
                f"{config}: each restart of a node would replace the windows and the plot: "
                "set db instead, and make them with `rt-sonar export`"
            )
    elif name == "capture":  # the only node that need have the files
        settings, model = for_files(values)
    else:
        settings, model = settings_from(values | NOT_LIVE), prepare(settings)
    job, watchdog = NodeConfig(settings, model, station_folder(settings)), Watchdog()
    if name != "decision":
        run_node(name, job, watchdog)
        return 0
    # Neither a restart nor a second station may wipe what the node has written so far.
    read = [Path(config), *map(Path, settings.inputs)]
    with exclusive(job.folder / "results"), open_outputs(settings, read, append=settings.live) as outputs:
        run_node(name, job, watchdog, outputs.write)
    return int(outputs.failed)


@click.command()
@click.argument("name", type=click.Path(dir_okay=False, path_type=Path))
def keys(name: Path) -> None:
    """Make keys for endpoints beyond loopback. They are NAME.key and NAME.key_secret."""
    from rt_sonar.net.curve import make_keys

    public, secret = make_keys(name)
    click.echo(
        f"{public}  is public: give it to the other side\n{secret}  is secret: keep it here, for --key"
    )
