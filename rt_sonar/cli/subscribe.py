"""`subscribe`: prints a published stream."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import CLIENT_KEYS, EXPORTS, setting_options, settings_of
from rt_sonar.errors import UsageError


@click.command()
@click.argument("endpoint")
@setting_options(*EXPORTS)
@click.option(
    "--db", metavar="FILE", help="The station's log: print its decisions first, then only live decisions."
)
@click.option("--since", metavar="TIME", help="With --db, where to start. [the log's start]")
@setting_options("timezone", *CLIENT_KEYS)
def subscribe(endpoint: str, db: str | None, since: str | None, **options: Any) -> int:
    """Print what a station publishes at ENDPOINT, until its end."""
    from rt_sonar.formats.start_times import parse_time
    from rt_sonar.net.subscriber import Subscription
    from rt_sonar.outputs.outputs import open_outputs
    from rt_sonar.store.catching_up import stored_then_live

    if since and not db:
        raise UsageError("--since needs the station's log: add --db FILE")
    settings = settings_of(options)
    if db and settings.exports.minutes:
        raise UsageError(f"decisions alone do not show the minutes listened: use `rt-sonar export {db}`")
    with Subscription(endpoint, settings.keys, ("decision", "end") if db else ("",)) as subscription:
        batches = subscription.batches()
        if db:
            since_s = parse_time(since, settings.analysis.timezone) if since else 0
            batches = stored_then_live(batches, Path(db), since_s)
        with open_outputs(settings.exports, [Path(db)] if db else [], ends_come=not db, live=True) as outputs:
            for messages in batches:
                outputs.write(messages)
    return int(subscription.malformed > 0)
