"""`monitor`: the web page, on its own."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import client_options, config_option, setting, settings_of


@click.command()
@click.argument("endpoints", nargs=-1, metavar="[ENDPOINT]...")
@setting("--db", "FILE", "The station's log, for past decisions and corrections.")
@setting("--port", "N", "Of the page. [8556, or any free one]", type=click.IntRange(0, 65535))
@setting("--host", "HOST", "Where to serve; 0.0.0.0 for every network. [127.0.0.1]", default="127.0.0.1")
@setting("--criterion", "X", "Where to draw the line: the station's criterion. [0.96]")
@client_options
@config_option
def monitor(endpoints: tuple[str, ...], host: str, port: int | None, **options: Any) -> None:
    """Serve the operator's web page. It shows the stations publishing at each ENDPOINT, until Ctrl-C.

    Beyond loopback the page needs a token. It is taken from RT_SONAR_TOKEN, or made anew, and is part of the
    address that is printed.
    """
    from rt_sonar.monitor.server import serving
    from rt_sonar.store.reader import LogReader

    settings = settings_of(options)
    if settings.db and Path(settings.db).exists():
        LogReader(Path(settings.db)).close()  # refuses what is not a log
    elif settings.db:
        logging.getLogger(__name__).warning("%s: there is no such log yet: waiting for it", settings.db)
    stations = list(endpoints or filter(None, [settings.publish]))
    with serving(stations, settings, host, port) as address, suppress(KeyboardInterrupt):
        click.echo(f"The monitor is at {address}")
        while True:
            time.sleep(3600)  # which Ctrl-C interrupts on Windows too
