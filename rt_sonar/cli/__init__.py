"""The command line. A command imports what it needs when it runs, so that `--help` stays quick."""

import io
import logging
import os
import signal
import sys
from importlib import import_module

import click

from rt_sonar.errors import SonarError, describe

COMMANDS = {
    "demo": "demo",
    "classify": "analyse",
    "replay": "analyse",
    "live": "station",
    "node": "station",
    "keys": "station",
    "devices": "devices",
    "subscribe": "subscribe",
    "monitor": "monitor",
    "export": "export",
    "report": "report",
    "train": "training",
    "evaluate": "evaluate",
    "models": "training",
    "explain": "explain",
    "paper": "paper",
    "simulate": "simulate",
}
INTERRUPTED = 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"rt_sonar.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="rt-sonar")
def group() -> None:
    """Listens to a hydrophone and says, echo by echo, what the sonar is pointed at."""


def run() -> None:
    """Runs the command that the process was started with."""
    logging.basicConfig(format="rt-sonar: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.exit(status_of())


def status_of(arguments: list[str] | None = None) -> int:
    """Runs a command, and turns whatever users can cause into one line and an exit status."""
    try:
        status = group.main(arguments, prog_name="rt-sonar", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        status = INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails again
        status = 1
    except (SonarError, OSError) as error:
        logging.error("%s", describe(error))
        status = getattr(error, "status", 1)
    return status or 0
