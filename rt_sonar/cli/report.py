"""`rt-sonar report`: a deployment's report, from its log."""

import logging
from pathlib import Path

import click

from rt_sonar.cli.export import run_option, times_of
from rt_sonar.errors import UsageError

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(short_help="Write a deployment's report.")
@click.argument("db", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", "page", type=FILE, required=True, metavar="FILE.html", help="The page to write."
)
@click.option(
    "--tables",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Also write its tables here, as CSV.",
)
@click.option("--title", metavar="TEXT", help="The page's title. [the log's name]")
@click.option("--position", metavar="LAT,LON", help="In degrees, such as 56.1,-2.5: adds sunrise and sunset.")
@click.option(
    "--encounter-gap",
    type=click.FloatRange(0.001, 1e6),
    default=10.0,
    metavar="MINUTES",
    help="The longest pause inside an encounter. [10]",
)
@click.option("--since", metavar="TIME", help="Leave out what came before, such as the time on deck.")
@click.option("--until", metavar="TIME", help="Leave out what came from then on.")
@run_option
@click.option(
    "--timezone", metavar="ZONE", help="Of the report's days and times, and of those typed here. [UTC]"
)
def report(
    db: Path,
    page: Path,
    folder: Path | None,
    title: str | None,
    position: str | None,
    encounter_gap: float,
    since: str | None,
    until: str | None,
    run: str | None,
    timezone: str | None,
) -> None:
    """Write one page on when each label was heard, for how long anyone listened, and how far to trust it."""
    from rt_sonar.formats.overwriting import Output, refuse_overwriting
    from rt_sonar.formats.start_times import zone
    from rt_sonar.formats.writing import replacing
    from rt_sonar.report.analyses import cards_of
    from rt_sonar.report.deployment import read_deployment
    from rt_sonar.report.page import cautions_of, page_of, write_csv
    from rt_sonar.report.presence import Presence
    from rt_sonar.report.sun import Position
    from rt_sonar.report.tables import tables_of
    from rt_sonar.store.reader import LogReader

    if page.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{page}: the report's name must end in .html; a browser prints it as PDF")
    if not encounter_gap > 0:
        raise UsageError("--encounter-gap must be a number of minutes")
    place, local = None if position is None else Position.parse(position), zone(timezone)
    refuse_overwriting([Output(page, "report")], [db])
    with LogReader(db) as log:
        deployment = read_deployment(log, run, *times_of(since, until, timezone))
        cards = cards_of(log, deployment.runs)
    presence = Presence(deployment, local)
    tables = tables_of(presence, encounter_gap, place)
    files = {folder / f"{name}.csv": table for name, table in tables.items()} if folder else {}
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        refuse_overwriting([Output(path, "report") for path in files], [db])
    html = page_of(presence, tables, cards, place, title=title or db.stem, encounter_gap_min=encounter_gap)
    with replacing(page, "report") as partial:
        partial.write_text(html, "utf-8", "replace")
    for path, table in files.items():
        with replacing(path, "report") as partial, partial.open("w", encoding="utf-8", newline="") as out:
            write_csv(table, out)
    for caution in cautions_of(deployment):
        logging.getLogger(__name__).warning("%s", caution)
    click.echo(f"Wrote {click.format_filename(page)}")
