"""`subscribe`: prints a published stream."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import client_options, output_options, setting, settings_of
from rt_sonar.errors import UsageError


@click.command()
@click.argument("endpoint")
@output_options
@setting("--db", "FILE", "The station's log: print its decisions first, then only live decisions.")
@setting("--since", "TIME", "With --db, where to start. [the log's start]")
@setting("--timezone", "ZONE", "Of --since. [UTC]")
@client_options
def subscribe(endpoint: str, db: str | None, since: str | None, **options: Any) -> int:
    """Print what a station publishes at ENDPOINT, until its end."""
    from rt_sonar.formats.start_times import parse_time
    from rt_sonar.net.subscriber import Subscription
    from rt_sonar.outputs.outputs import open_outputs
    from rt_sonar.store.catching_up import stored_then_live, without_waiting

    if since and not db:
        raise UsageError("--since needs the station's log: add --db FILE")
    settings = settings_of(options)
    with Subscription(endpoint, settings, ("decision", "end") if db else ("",)) as subscription:
        batches = subscription.batches()
        if db:
            since_s = parse_time(since, settings.timezone) if since else 0
            batches = stored_then_live(batches, Path(db), since_s)
        with open_outputs(settings, [Path(db)] if db else []) as outputs:
            for messages in batches:
                outputs.write(without_waiting(messages, settings.format) if db else messages)
    return int(subscription.malformed > 0)
