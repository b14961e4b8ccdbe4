"""`rt-sonar evaluate`: scores a model on labelled data."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import segmenter_options, setting


@click.command()
@click.argument("data", nargs=-1, required=True, metavar="DATA...")
@setting("--model", "NAME|FILE", "A shipped model or a model file.", required=True)
@setting("--criterion", "X", "The confidence ratio that decides a train. [0.96]")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option(
    "--plot", type=click.Path(file_okay=False, path_type=Path), metavar="FOLDER", help="Also draws figures."
)
@segmenter_options
def evaluate(data: tuple[str, ...], form: str, plot: Path | None, **options: Any) -> None:
    """Score a model on labelled data."""
    raise click.ClickException("evaluate does not score yet")
