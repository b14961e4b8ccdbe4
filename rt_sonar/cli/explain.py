"""`rt-sonar explain`: what a model's hidden units respond to."""

from pathlib import Path

import click

from rt_sonar.cli.options import format_option, plot_option


@click.command()
@click.argument("model")
@click.argument("data", type=click.Path(allow_dash=True, dir_okay=False, path_type=Path))
@click.option(
    "--unit",
    type=click.IntRange(1),
    metavar="N",
    help="The hidden unit to analyse, from 1. By default the one that sways the outputs most.",
)
@format_option
@plot_option
def explain(model: str, data: Path, unit: int | None, form: str, plot: Path | None) -> None:
    """Show what an envelope model's hidden units respond to.

    MODEL is a name such as cylinder-rock, or a model file. DATA is an envelope table, labelled or not.
    """
    from rt_sonar.formats.envelope_table import read_table
    from rt_sonar.model.model_file import load_model
    from rt_sonar.papers.explain.report import as_json, as_text
    from rt_sonar.papers.explain.weight_analysis import MOST_RETURNS, analyse

    analysis = analyse(load_model(model), read_table(data, MOST_RETURNS), unit)
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.papers.explain.figures import FIGURES

        drawing_into(plot, FIGURES, inputs=[Path(model), data])(analysis)
    click.echo(as_json(analysis) if form == "json" else as_text(analysis))
