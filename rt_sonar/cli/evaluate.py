"""`rt-sonar evaluate`: scores a model on labelled data."""

import logging
from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import SEGMENTER, format_option, given, plot_option, setting_options
from rt_sonar.errors import UsageError


@click.command(short_help="Score a model on labelled data.")
@click.argument("data", nargs=-1, required=True)
@click.option("--model", metavar="NAME|FILE", help="A shipped model or a model file.", required=True)
@format_option
@plot_option
@setting_options("criterion", *SEGMENTER, "click_rate")
def evaluate(data: tuple[str, ...], form: str, plot: Path | None, **options: Any) -> None:
    """Set a model's decisions against the truth, train by train and in sum.

    DATA is labelled data of any kind that train takes. A label that the model lacks marks a stranger, which
    is right only if it is not decided. Recordings are heard whole, as by classify, so the report also counts
    missed trains and false decisions.
    """
    from rt_sonar.display.repeats import counting_repeats
    from rt_sonar.evaluation.report import as_json, as_text
    from rt_sonar.pipeline import Pipeline, settings_for_model
    from rt_sonar.training.data.loading import LabelledFiles

    settings = settings_for_model(given(options)).analysis
    if not (model := Pipeline.prepare(settings).model):
        raise UsageError("--model none decides nothing, so there is nothing to score: name a model")
    files = LabelledFiles(data, settings)
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.evaluation.figures import FIGURES

        draw = drawing_into(plot, FIGURES, inputs=[*files.paths, Path(settings.model)])
    with counting_repeats():
        evaluation = files.evaluated(settings, model)
    click.echo((as_json if form == "json" else as_text)(evaluation))
    if plot and len(evaluation.ratios):
        draw(evaluation)
    elif plot:
        logging.getLogger(__name__).warning("%s: no figure was drawn, as no train was heard", plot)
