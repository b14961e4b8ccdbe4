"""The options that commands share. Most are made from the declarations of the settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from rt_sonar.errors import UsageError
from rt_sonar.formats.config import read_config
from rt_sonar.settings import DECLARED, Alerts, Analysis, Exports, Settings, settings_from

Command = TypeVar("Command", bound=Callable[..., Any])

SEGMENTER = (
    "band",
    "threshold",
    "channel",
    "train_gap",
    "train_limit",
    "range",
    "click_channel",
    "hydrophones",
    "sound_speed",
    "sample_rate",
)
EXPORTS = Exports.__struct_fields__
ALERTS = Alerts.__struct_fields__
CLIENT_KEYS = ("key", "server_key", "insecure")
OF_FILES = ("clock_offset", "name_pattern", "click_rate", "sample_rate")
# All that `classify`, `replay` and `live` have in common.
RUN = (
    *(name for name in Analysis.__struct_fields__ if name not in OF_FILES),
    *EXPORTS,
    "db",
    "db_budget",
    "publish",
    "wait_for",
    "key",
    "clients",
    "insecure",
)


def setting_options(*names: str, without_default: str = "") -> Callable[[Command], Command]:
    """Adds an option for each of these settings. `settings_of` checks their values."""

    def decorate(command: Command) -> Command:
        for name in reversed(names):
            declared = DECLARED[name]
            assert declared.help
            default = f"{declared.default:g}" if isinstance(declared.default, float) else declared.default
            command = click.option(
                *["-o"] * (name == "output"),
                f"--{name.replace('_', '-')}",
                metavar=declared.help.form,
                help=declared.help.text
                + (f" [{default}]" if declared.default and name != without_default else ""),
                is_flag=declared.default is False or None,
                multiple=declared.repeatable,
            )(command)
        return command

    return decorate


def seed_option(text: str) -> Callable[[Command], Command]:
    return click.option(
        "--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help=f"{text} [0]"
    )


config_option = click.option(
    "--config", metavar="FILE", help="TOML with the same settings; the command line wins."
)
monitor_option = click.option(
    "--monitor", is_flag=True, help="Also serve the web page, and print its address."
)
# For the commands that print one report, rather than a run's results.
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="Of the report. [text]",
)
plot_option = click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FOLDER|FILE",
    help="Also draw figures: as PNG in a folder, or named after a .pdf, .svg or .png file.",
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The settings in the file that --config names, overridden by the options that were typed."""
    typed = {name: value for name, value in options.items() if value not in (None, (), False)}
    return (read_config(Path(typed.pop("config"))) if "config" in typed else {}) | typed


def is_monitored(monitor: bool, options: dict[str, Any]) -> bool:
    """Returns `monitor`. Without it, typed alerts are refused, as nothing would raise them."""
    if not monitor and (typed := [name for name in ALERTS if options[name]]):
        raise UsageError(f"--{typed[0].replace('_', '-')} is the monitor's job: add --monitor")
    return monitor


def settings_of(options: dict[str, Any]) -> Settings:
    return settings_from(given(options))
