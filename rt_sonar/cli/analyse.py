"""`classify` and `replay`: the same stages over files, in one process or in four."""

from typing import Any

import click

from rt_sonar.cli.options import (
    ALERTS,
    OF_FILES,
    RUN,
    config_option,
    given,
    is_monitored,
    monitor_option,
    setting_options,
)


@click.command()
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@setting_options(*RUN, *OF_FILES, "jobs", "cluster")
@config_option
def classify(**options: Any) -> int:
    """Classify recordings at full speed.

    INPUT is an audio file, a file of clicks from PAMGuard (.pgdf) or a SoundTrap (.bcl), a folder of these,
    recorded trains (.npz), pings (.npz, .npy, .mat, CSV), or an envelope table; - reads table rows from
    standard input.
    """
    from rt_sonar.batch.classify import classify_files
    from rt_sonar.cli.running import for_files, show

    settings, pipeline = for_files(given(options))
    return show(classify_files(settings, pipeline), settings, pipeline, options["config"])


@click.command()
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@setting_options("speed", "repeat", *RUN, *OF_FILES)
@config_option
@monitor_option
@setting_options(*ALERTS)
def replay(monitor: bool, **options: Any) -> int:
    """Play recordings through the four nodes, as if they were live.

    It takes the same inputs as classify, and gives the same results.
    """
    from rt_sonar.cli.running import for_files, launch

    return launch(*for_files(given(options)), options["config"], is_monitored(monitor, options))
