"""The options that commands share. Each is a setting of the same name, and is checked as one."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from rt_sonar.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])


def _group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def setting(flags: str, metavar: str, text: str, **how: Any) -> Callable[[Command], Command]:
    return click.option(*flags.split(), metavar=metavar, help=text, **how)


def model_options(command: Command) -> Command:
    return _group(
        setting("--model", "NAME|FILE", "A shipped model, a model file, or none to segment only. [bottles]"),
        setting("--criterion", "X", "The confidence ratio that decides a train. [0.96]"),
    )(command)


def segmenter_options(command: Command) -> Command:
    return _group(
        setting("--band", "LOW_HZ:HIGH_HZ", "Where to listen for echoes. [the model's]"),
        setting("--threshold", "DB", "An echo's energy over the noise. [about one false echo an hour]"),
        setting("--channel", "N", "Analyse this channel, from 1; repeatable. [all]", multiple=True),
        setting("--train-gap", "S", "The pause that ends a train. [0.5]"),
        setting("--train-limit", "S", "Cut a train after this long. [5]"),
        setting("--range", "MIN:MAX", "Active sonar: keep one echo a click, from this many metres away."),
        setting("--click-channel", "N", "Where outgoing clicks are heard. [the echoes' own channel]"),
        setting("--sound-speed", "M/S", "For --range. [1500]"),
    )(command)


def recorder_options(command: Command) -> Command:
    return _group(
        setting("--sensitivity", "DB", "The hydrophone's, in dB re 1 V/µPa: gives levels in dB re 1 µPa."),
        setting("--gain", "DB", "All gain between hydrophone and converter. [0]"),
        setting("--adc-vpp", "V", "The converter's range, peak to peak. [2]"),
        setting("--timezone", "ZONE", "Of times in file names and --start, such as Europe/Oslo. [UTC]"),
        setting("--start", "TIME", "When the input starts, if its name does not say."),
    )(command)


def output_options(command: Command) -> Command:
    formats = click.Choice(["text", "json", "csv", "raven", "audacity"], case_sensitive=False)
    return _group(
        click.option("--format", type=formats, help="Of the results. [text]"),
        setting("-o --output", "FILE", "Write the results here. [standard output]"),
        setting("--echoes", "FILE", "Also write every echo's measures, as CSV."),
        setting("--windows", "FILE", "Also write the echoes' windows, as recorded trains (.npz)."),
        setting("--minutes", "FILE", "Also write detection-positive minutes by hour, as CSV."),
        setting("--plot", "FILE", "Also draw an overview (.png, .pdf or .svg)."),
    )(command)


def key_options(command: Command) -> Command:
    return _group(
        setting("--key", "FILE", "This side's secret key, for endpoints beyond loopback."),
        click.option("--insecure", is_flag=True, help="Go beyond loopback with no keys."),
    )(command)


def client_options(command: Command) -> Command:
    return _group(key_options, setting("--server-key", "FILE", "The station's public key."))(command)


def config_option(command: Command) -> Command:
    return setting("--config", "FILE", "TOML with the same settings; the command line wins.")(command)


def run_options(command: Command) -> Command:
    """All that `classify`, `replay` and `live` have in common."""
    return _group(
        model_options,
        segmenter_options,
        recorder_options,
        output_options,
        setting("--db", "FILE", "Also store the run in this SQLite log."),
        setting("--db-budget", "MB", "Past this size the log drops old windows, never decisions. [10000]"),
        setting("--publish", "ENDPOINT", "Publish every message, for instance on tcp://127.0.0.1:5556."),
        setting("--wait-for", "N", "Start once this many subscribers have joined."),
        key_options,
        setting("--clients", "FOLDER", "The public keys of the subscribers to admit."),
        config_option,
    )(command)


def monitor_option(command: Command) -> Command:
    text = "Also serve the web page, and print its address."
    return click.option("--monitor", is_flag=True, help=text)(command)


# For the commands that print one report, rather than a run's results.
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="Of the report. [text]",
)
plot_option = click.option(
    "--plot", type=click.Path(file_okay=False, path_type=Path), metavar="FOLDER", help="Also draw figures."
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The settings in the file that --config names, overridden by the options that were typed."""
    from rt_sonar.formats.config import read_config

    typed = {name: value for name, value in options.items() if value not in (None, (), False)}
    return (read_config(Path(typed.pop("config"))) if "config" in typed else {}) | typed


def settings_of(options: dict[str, Any]) -> "Settings":
    from rt_sonar.settings import settings_from

    return settings_from(given(options))
