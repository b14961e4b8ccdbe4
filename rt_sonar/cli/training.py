"""`rt-sonar train` and `rt-sonar models`."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rt_sonar.cli.options import SEGMENTER, plot_option, seed_option, setting_options, settings_of
from rt_sonar.cli.spans import CHIRP
from rt_sonar.errors import UsageError

if TYPE_CHECKING:
    from rt_sonar.training.hyperparameters import Recipe


@click.command(short_help="Train a model on labelled data.")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="The model file to write, such as mine.npz.",
)
@click.option(
    "--recipe",
    type=click.Choice(["default", "paper"], case_sensitive=False),
    default="default",
    help="paper is the 1993 design for echoes, and the 1988 rule for envelopes. [default]",
)
@seed_option("Repeats a model.")
@click.option("--chirp", "sweep", type=CHIRP, help="The recordings hold returns of this linear sweep.")
@plot_option
@setting_options(*SEGMENTER, "click_rate")
def train(
    data: tuple[str, ...],
    output: Path,
    recipe: "Recipe",
    seed: int,
    sweep: tuple[float, float, float] | None,
    plot: Path | None,
    **options: Any,
) -> None:
    """Train and calibrate a model, and say how good it is.

    DATA is any of: a folder with one folder of recordings or pings a label; recordings with Raven or
    Audacity labels, beside them or named too; recorded trains or pings with labels; envelope tables; a log
    with reviewed trains; PAMGuard's binary store, with the database that holds its events.
    """
    from rt_sonar.display.repeats import counting_repeats
    from rt_sonar.evaluation.hearing import hearing_of
    from rt_sonar.evaluation.validation import describe, validation_of
    from rt_sonar.formats.overwriting import Content, Output, content_of, refuse_overwriting
    from rt_sonar.model.model_file import save_model
    from rt_sonar.training import recipes
    from rt_sonar.training.data.loading import LabelledFiles

    settings = settings_of(options).analysis
    files = LabelledFiles(data, settings)
    refuse_overwriting([Output(output, "train", Content.MODEL)], files.paths)
    if not os.access(output.parent, os.W_OK):
        raise UsageError(f"{output}: {output.parent} is not a folder that can be written to: choose another")
    if output.exists() and not (output.is_file() and (not output.stat().st_size or content_of(output))):
        raise UsageError(f"{output}: is there already and is not a model: choose another name, or delete it")
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.outputs.heard import draw_heard

        draw = drawing_into(plot, {"heard": draw_heard}, inputs=[*files.paths, output])
    with counting_repeats():
        model = recipes.train(files, settings, recipe, seed, sweep, draw if plot else None)
    save_model(model, output)
    click.echo(f"Wrote {click.format_filename(output)}\n{describe(model)}")
    validation = validation_of(model)
    assert validation
    for caution in (*hearing_of(model).cautions(), *validation.cautions()):
        logging.getLogger(__name__).warning("%s", caution)


@click.command(short_help="List the shipped models, or describe one.")
@click.argument("name", required=False, metavar="[NAME|FILE]")
def models(name: str | None) -> None:
    """List the shipped models. Given one's name, print its card; given a model file, describe it."""
    from rt_sonar.evaluation.validation import describe
    from rt_sonar.model.model_file import card, load_model, shipped_models

    if name:
        click.echo(card(name).rstrip() if name in shipped_models() else describe(load_model(name)))
        return
    for model in map(load_model, shipped_models()):
        click.echo(f"{model.name}: {', '.join(model.labels)}\n    {model.provenance.get('about', '')}")
    click.echo("\nrt-sonar models NAME prints a model's card: its data, its figures and its limits.")
