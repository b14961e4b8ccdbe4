"""`rt-sonar export`: a stored run, in any format."""

import logging
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rt_sonar.cli.options import EXPORTS, setting_options, settings_of
from rt_sonar.errors import UsageError

if TYPE_CHECKING:
    from rt_sonar.store.reader import Run

OUTCOMES = click.Choice(["decided", "undecided", "unknown"], case_sensitive=False)
run_option = click.option(
    "--run", metavar="ID", help="This run, even if it is outdated. [each recording's latest analysis]"
)


@click.command()
@click.argument("db", type=click.Path(path_type=Path))
@click.option("--runs", is_flag=True, help="List the runs instead.")
@run_option
@click.option("--since", metavar="TIME", help="Only trains decided from then on, such as 2024-06-01T14:00.")
@click.option("--until", metavar="TIME", help="Only trains decided before then.")
@click.option(
    "--label",
    "labels",
    metavar="LABEL",
    multiple=True,
    help="Only trains decided or reviewed as this; repeatable.",
)
@click.option("--outcome", "outcomes", type=OUTCOMES, multiple=True, help="Only this outcome; repeatable.")
@setting_options("timezone", *EXPORTS)
def export(
    db: Path,
    runs: bool,
    run: str | None,
    since: str | None,
    until: str | None,
    labels: tuple[str, ...],
    outcomes: tuple[str, ...],
    **options: Any,
) -> None:
    """Print what a log holds, even while a run writes it."""
    from rt_sonar.events.messages import UNKNOWN
    from rt_sonar.outputs.outputs import open_outputs
    from rt_sonar.store.history import TrainHistory

    settings = settings_of(options)
    exports = settings.exports
    since_s, until_s = times_of(since, until, settings.analysis.timezone)
    if exports.minutes and (since or until or labels or outcomes):
        raise UsageError("--minutes would count what is filtered out as silence: choose only by --run")
    if runs and (run or since or until or labels or outcomes or any(options.values())):
        raise UsageError("--runs lists every run, and takes no other option")
    with TrainHistory(db) as log:
        if runs:
            click.echo(_table_of(log.runs()))
            return
        reviewed = [label for (label,) in log.rows("SELECT DISTINCT label FROM reviews")]
        labels = _as_stored(labels, sorted({*log.labels(run), *reviewed} - {UNKNOWN}))
        details = exports.format in ("text", "json") or any((exports.echoes, exports.windows, exports.plot))
        batches = log.messages(run, since_s, until_s, labels, outcomes, details=details)
        first = next(batches, [])  # a wrong --run is refused before any output is touched
        with open_outputs(exports, [db]) as sink:
            for batch in chain([first], batches):
                sink.write(batch)


def times_of(since: str | None, until: str | None, timezone: str | None) -> tuple[float | None, float | None]:
    """The Unix times of `--since` and `--until`."""
    from rt_sonar.formats.start_times import parse_time

    since_s, until_s = (None if text is None else parse_time(text, timezone) for text in (since, until))
    if since_s is not None and until_s is not None and since_s >= until_s:
        raise UsageError(f"--since {since} is not before --until {until}: give the earlier time first")
    return since_s, until_s


def _as_stored(labels: tuple[str, ...], stored: list[str]) -> tuple[str, ...]:
    """Labels as they were typed, in the log's own letter case."""
    from rt_sonar.events.messages import UNKNOWN

    known = [*stored, UNKNOWN]
    spellings = {label.casefold(): label for label in known} | {label: label for label in known}
    found = tuple(spellings.get(label) or spellings.get(label.strip().casefold(), label) for label in labels)
    for label in sorted(set(found) - set(known)):
        logging.getLogger(__name__).warning(
            "no decision has the label %r; there are %s", label, ", ".join(known)
        )
    return found


def _table_of(runs: "list[Run]") -> str:
    from rt_sonar.display.text_table import text_table

    def to_seconds(utc: str | None) -> str:
        return f"{utc[:19]}Z" if utc else "not ended"

    rows = []
    for run in runs:
        times, counts = map(to_seconds, (run.started_utc, run.ended_utc)), (run.sources, run.current)
        rows.append((run.id, *times, run.decisions, *counts, run.first_source or ""))
    return text_table(("run", "started", "ended", "decisions", "sources", "current", "first source"), rows)
