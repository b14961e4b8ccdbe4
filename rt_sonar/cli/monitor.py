"""`monitor`: the web page, on its own."""

import logging
from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import ALERTS, CLIENT_KEYS, config_option, setting_options, settings_of
from rt_sonar.errors import UsageError
from rt_sonar.processes import wait_for_interrupt
from rt_sonar.settings import Alerts

log = logging.getLogger(__name__)


@click.command()
@click.argument("endpoints", nargs=-1, metavar="[ENDPOINT]...")
@click.option("--db", metavar="FILE", help="The station's log, for past trains, reviews and the logbook.")
@click.option(
    "--port", metavar="N", help="Of the page. [8556, or any free one]", type=click.IntRange(0, 65535)
)
@click.option(
    "--host",
    metavar="HOST",
    help="Where to serve; 0.0.0.0 for every network. [127.0.0.1]",
    default="127.0.0.1",
)
@click.option(
    "--criterion", metavar="X", help="Of a station of release 0.1.0, which does not state its own. [0.96]"
)
@setting_options(*ALERTS, *CLIENT_KEYS)
@config_option
def monitor(endpoints: tuple[str, ...], host: str, port: int | None, **options: Any) -> None:
    """Serve the operator's web page. It shows the stations publishing at each ENDPOINT, until Ctrl-C.

    Beyond loopback the page needs a token. It is taken from RT_SONAR_TOKEN, or made anew, and is part of the
    address that is printed.
    """
    from rt_sonar.monitor.server import serving
    from rt_sonar.store.reader import LogReader

    settings = settings_of(options)
    db = settings.storage.db
    if db and Path(db).exists():
        LogReader(Path(db)).close()  # refuses what is not a log
    elif db:
        log.warning("%s: there is no such log yet: waiting for it", db)
    stations = list(endpoints or filter(None, [settings.network.publish]))
    if files := [name for name in stations if "://" not in name and Path(name).is_file()]:
        raise UsageError(
            f"{files[0]} is a file, and not an endpoint: give a log as --db, or settings as --config"
        )
    if not stations and settings.alerts != Alerts():
        log.warning("nothing can raise an alert or an alarm: give the ENDPOINT where a station publishes")
    criterion = settings.analysis.criterion
    with serving(stations, settings.keys, db, criterion, host, port, settings.alerts) as address:
        wait_for_interrupt(lambda: click.echo(f"The monitor is at {address}"))
