"""`live`, `node` and `keys`: listening to a hydrophone, from one command or as separate services."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import (
    ALERTS,
    RUN,
    config_option,
    given,
    is_monitored,
    monitor_option,
    setting_options,
)
from rt_sonar.settings import NODES, LiveInput


@click.command()
@setting_options(*LiveInput.__struct_fields__, "record", "record_budget", *RUN, without_default="model")
@config_option
@monitor_option
@setting_options(*ALERTS)
def live(monitor: bool, **options: Any) -> int:
    """Listen to a hydrophone. --model has no default here."""
    from rt_sonar.cli.running import for_live, launch

    return launch(*for_live(given(options)), options["config"], is_monitored(monitor, options))


@click.command()
@click.argument("name", type=click.Choice(NODES))
@click.option(
    "--config", metavar="FILE", help="The station's settings, the same for all four nodes.", required=True
)
def node(name: str, config: str) -> int:
    """Run one of the four nodes, for systemd or on another host."""
    from rt_sonar.cli.running import run_separate_node

    return run_separate_node(name, config)


@click.command()
@click.argument("name", type=click.Path(dir_okay=False, path_type=Path))
def keys(name: Path) -> None:
    """Make keys for endpoints beyond loopback. They are NAME.key and NAME.key_secret."""
    from rt_sonar.net.curve import make_keys

    public, secret = make_keys(name)
    click.echo(
        f"{public}  is public: give it to the other side\n{secret}  is secret: keep it here, for --key"
    )
