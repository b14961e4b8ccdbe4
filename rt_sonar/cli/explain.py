"""`rt-sonar explain`: what a model's hidden units respond to."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import SEGMENTER, format_option, given, plot_option, setting_options
from rt_sonar.errors import UsageError


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--unit",
    type=click.IntRange(1),
    metavar="N",
    help="The hidden unit to analyse, from 1. By default the one that sways the outputs most.",
)
@format_option
@plot_option
@setting_options(*SEGMENTER, "click_rate")
def explain(data: tuple[str, ...], unit: int | None, form: str, plot: Path | None, **options: Any) -> None:
    """Show what a model's hidden units respond to.

    MODEL is a shipped model or a model file. DATA is anything that train takes, or one envelope table without
    labels.
    """
    from rt_sonar.display.repeats import counting_repeats
    from rt_sonar.papers.explain.echoes import echoes_for
    from rt_sonar.papers.explain.report import as_json, as_text
    from rt_sonar.papers.explain.weight_analysis import analyse
    from rt_sonar.pipeline import Pipeline, settings_for_model
    from rt_sonar.training.data.loading import LabelledFiles

    settings = settings_for_model(given(options)).analysis
    if not (model := Pipeline.prepare(settings).model):
        raise UsageError("none has no hidden units to explain: name a model")
    files = LabelledFiles(data, settings)
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.papers.explain.figures import FIGURES

        draw = drawing_into(plot, FIGURES, inputs=[Path(settings.model), *files.paths])
    with counting_repeats():
        responses, cues = echoes_for(model, files, settings)
    analysis = analyse(model, responses, unit, cues)
    click.echo(as_json(analysis) if form == "json" else as_text(analysis))
    if plot:
        draw(analysis)
