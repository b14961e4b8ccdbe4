"""`rt-sonar paper roitblat`."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import (
    SEGMENTER,
    format_option,
    plot_option,
    seed_option,
    setting_options,
    settings_of,
)
from rt_sonar.errors import UsageError


@click.command(short_help="The dolphin's cochlea and the integrator gateway, 1993.")
@click.argument("data", nargs=-1)
@seed_option("Draws the bottles, the held-out trains and the first weights.")
@format_option
@plot_option
@setting_options(*SEGMENTER)
def roitblat(data: tuple[str, ...], seed: int, form: str, plot: Path | None, **options: Any) -> None:
    """The dolphin's cochlea and the integrator gateway, 1993: hearing tests, Table 1 and matching-to-sample.

    It compares the paper's filters, the evenly spaced bins that they replaced, and rt-sonar's default.
    DATA is labelled trains or recordings, as train takes them. Without it, bottles are simulated.
    """
    from rt_sonar.papers.roitblat.experiments import heard, rerun, simulated
    from rt_sonar.papers.roitblat.report import as_json, as_text
    from rt_sonar.training.data.loading import LabelledFiles

    if not data and any(options.values()):
        raise UsageError("simulated echoes are already cut: give DATA, or leave out the segmenter's options")
    settings, files = settings_of(options).analysis, LabelledFiles(data)
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.papers.roitblat.figures import FIGURES

        draw = drawing_into(plot, FIGURES, inputs=files.paths)
    results = rerun(heard(files, settings) if data else simulated(seed), seed, is_simulated=not data)
    click.echo(as_json(results) if form == "json" else as_text(results))
    if plot:
        draw(results)
