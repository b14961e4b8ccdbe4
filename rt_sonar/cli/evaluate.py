"""`rt-sonar evaluate`: scores a model on labelled data."""

from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import format_option, plot_option, segmenter_options, setting, settings_of
from rt_sonar.errors import UsageError


@click.command(short_help="Score a model on labelled data.")
@click.argument("data", nargs=-1, required=True)
@setting("--model", "NAME|FILE", "A shipped model or a model file.", required=True)
@setting("--criterion", "X", "The confidence ratio that decides a train. [0.96]")
@format_option
@plot_option
@segmenter_options
def evaluate(data: tuple[str, ...], form: str, plot: Path | None, **options: Any) -> None:
    """Set a model's decisions against the truth, train by train and in sum.

    DATA is labelled data of any kind that train takes. A label that the model lacks marks a stranger, which
    is right only if it is not decided.
    """
    from rt_sonar.pipeline import prepare
    from rt_sonar.training.data_sets import LabelledFiles
    from rt_sonar.training.evaluation import Evaluation
    from rt_sonar.training.evaluation_report import as_json, as_text

    settings = settings_of(options)
    if not (model := prepare(settings)):
        raise UsageError("--model none decides nothing, so there is nothing to score: name a model")
    files = LabelledFiles(data)
    if plot:
        from rt_sonar.display.figures import drawing_into
        from rt_sonar.training.evaluation_figures import FIGURES

        draw = drawing_into(plot, FIGURES, inputs=[*files.paths, Path(settings.model)])
    evaluation = Evaluation.of(model, files.load(settings, model), settings.criterion)
    click.echo(as_json(evaluation) if form == "json" else as_text(evaluation))
    if plot:
        draw(evaluation)
