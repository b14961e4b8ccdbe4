"""`rt-sonar paper`: reruns a paper's experiments."""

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
    from rt_sonar.papers.gorman_sejnowski.report import as_json, as_text
    from rt_sonar.papers.gorman_sejnowski.returns import read_returns

    returns = read_returns(data)
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.papers.gorman_sejnowski.figures import FIGURES

        draw = drawing_into(plot, FIGURES, inputs=[data])
    results = rerun(returns, sorted(set(hidden)), seed)
    click.echo(as_json(results) if form == "json" else as_text(results))
    if plot:
        draw(results)


@paper.command(short_help="The dolphin's cochlea and the integrator gateway, 1993.")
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
    from rt_sonar.papers.roitblat.experiments import load_at_500_khz, rerun, simulated
    from rt_sonar.papers.roitblat.report import as_json, as_text
    from rt_sonar.training.data.loading import LabelledFiles

    if not data and any(options.values()):
        raise UsageError("simulated echoes are already cut: give DATA, or leave out the segmenter's options")
    settings = settings_of(options).analysis
    files = LabelledFiles(data, settings)
    if plot:
        from rt_sonar.display.drawing import drawing_into
        from rt_sonar.papers.roitblat.figures import FIGURES

        draw = drawing_into(plot, FIGURES, inputs=files.paths)
    results = rerun(
        load_at_500_khz(files, settings) if data else simulated(seed), seed, is_simulated=not data
    )
    click.echo(as_json(results) if form == "json" else as_text(results))
    if plot:
        draw(results)
