"""`classify` and `replay`: the same stages over files, in one process or in four."""

from typing import Any

import click

from rt_sonar.cli.options import given, monitor_option, run_options, setting


@click.command()
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@run_options
@setting("--jobs", "N", "Files to work on at once. [one a core]")
@setting("--cluster", "ADDRESS", "Send the files to this Dask scheduler.")
def classify(**options: Any) -> int:
    """Classify recordings at full speed.

    INPUT is an audio file, a folder of them, recorded trains (.npz), or an envelope table; - reads table
    rows from standard input.
    """
    from rt_sonar.batch.classify import classify_files
    from rt_sonar.cli.running import for_files, show

    settings, model = for_files(given(options))
    return show(classify_files(settings, model), settings, options["config"])


@click.command()
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@setting("--speed", "X|max", "Times real time. [1]")
@run_options
@monitor_option
def replay(monitor: bool, **options: Any) -> int:
    """Play recordings through the four nodes, as if they were live.

    It takes the same inputs as classify, and gives the same results.
    """
    from rt_sonar.cli.running import for_files, launch

    return launch(*for_files(given(options)), options["config"], monitor)
