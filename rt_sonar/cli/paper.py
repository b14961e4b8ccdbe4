"""`rt-sonar paper`: reruns a paper's experiments."""

from pathlib import Path

import click

from rt_sonar.cli.options import format_option, plot_option, seed_option
from rt_sonar.cli.roitblat import roitblat

PAPERS_SIZES = (0, 2, 3, 6, 12, 24)


@click.group()
def paper() -> None:
    """Rerun a paper's experiments, beside its published figures."""


@paper.command("gorman-sejnowski")
@click.argument("data", type=click.Path(allow_dash=True, path_type=Path))
@click.option(
    "--hidden",
    type=click.IntRange(0, 256),
    multiple=True,
    default=PAPERS_SIZES,
    show_default=True,
    metavar="N",
    help="Hidden units; repeat it to compare sizes.",
)
@seed_option("Draws the folds and the first weights.")
@format_option
@plot_option
def gorman_sejnowski(data: Path, hidden: tuple[int, ...], seed: int, form: str, plot: Path | None) -> None:
    """Cylinder or rock, 1988: both series of networks, and their rivals.

    DATA is a labelled envelope table, or the folder with sonar.all-data, sonar.mines and sonar.rocks from
    the UCI repository's "Connectionist Bench (Sonar, Mines vs. Rocks)". Table 2 needs the folder.
    """
    from rt_sonar.papers.gorman_sejnowski.experiments import rerun
    from rt_sonar.papers.gorman_sejnowski.returns import read_returns
    from rt_sonar.papers.gorman_sejnowski.report import as_json, as_text

    returns = read_returns(data)
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.papers.gorman_sejnowski.figures import FIGURES

        draw = drawing_into(plot, FIGURES, inputs=[data])
    results = rerun(returns, sorted(set(hidden)), seed)
    click.echo(as_json(results) if form == "json" else as_text(results))
    if plot:
        draw(results)


paper.add_command(roitblat)
