"""Puts the tables and figures on one page that needs no other file, and writes the tables as CSV."""

import base64
import math
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from rt_sonar.display.wording import counted, percent, printable
from rt_sonar.errors import needs_extra
from rt_sonar.outputs.spreadsheet import csv_rows, safe_text
from rt_sonar.report.analyses import Card, settings_of
from rt_sonar.report.deployment import Deployment
from rt_sonar.report.figures import Figures
from rt_sonar.report.presence import Presence
from rt_sonar.report.sun import Position
from rt_sonar.report.tables import Table

with needs_extra("plot"):
    import jinja2
    from markdown_it import MarkdownIt

CSV_ROWS = 10_000  # that are turned into text at once
UNITS_S = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def page_of(
    presence: Presence, tables: dict[str, Table], cards: list[Card], position: Position | None, **facts: Any
) -> str:
    """The page's HTML. `facts` are its `title` and `encounter_gap_min`."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A card's links lead into the manual, which does not travel with the page.
    markdown = MarkdownIt(options_update={"html": False}).enable("table").disable("image")
    for rule in ("link_open", "link_close"):
        markdown.add_render_rule(rule, lambda *_: "")
    templates.filters |= {
        "counted": counted,
        "duration": _duration,
        "local": lambda time: _local(time, presence.zone),
        "longest": _longest,
        "markdown": markdown.render,
        "number": _number,
        "percent": lambda value: percent(None if math.isnan(value) else value / 100),
        "printable": printable,
        "rows": _rows,
    }
    deployment = presence.deployment
    figures = Figures(presence, tables["conditions"], position) if len(presence.minutes) else None
    return templates.get_template("page.html").render(
        presence=presence,
        deployment=deployment,
        tables=tables,
        figures=_drawn(figures) if figures else {},
        shown=figures.kinds if figures else [],
        cautions=list(cautions_of(deployment)),
        cards=cards,
        settings=settings_of(deployment.runs),
        position=position,
        version=version("rt-sonar"),
        today=datetime.now(UTC).date(),
        **facts,
    )


def cautions_of(deployment: Deployment) -> Iterator[str]:
    """Says what the report's figures leave out or mix."""
    sources = [source for run in deployment.runs for source in run.sources]
    if deployment.undated_sources or deployment.undated_trains:
        yield (
            f"Left out for want of a start time: {counted(deployment.undated_sources, 'recording')}, with "
            f"{counted(deployment.undated_trains.total(), 'train')}. Put the time in the files' names or "
            "give --start, and classify them again."
        )
    if errors := list(dict.fromkeys(source.error for source in sources if source.error)):
        yield f"{counted(len(errors), 'file')} could not be read to the end. The first: {errors[0]}"
    if unmeasured := int(np.isnan(deployment.trains["buzz"]).sum()):
        yield (
            f"Buzzes were not looked for in {counted(unmeasured, 'train')}, stored by an earlier release or "
            "cut off by a restart."
        )
    if len(models := Counter(Path(run.settings["model"]).stem for run in deployment.runs)) > 1:
        yield (
            f"Several models were used ({', '.join(models)}). The effort is that of all, though each can "
            "give only its own labels."
        )


def write_csv(table: Table, out: TextIO) -> None:
    add_rows = csv_rows(out, list(map(safe_text, table)))
    for first in range(0, len(next(iter(table.values()))), CSV_ROWS):
        add_rows(zip(*(_cells(column[first : first + CSV_ROWS]) for column in table.values()), strict=True))


def _cells(column: np.ndarray) -> list[Any]:
    if column.dtype.kind == "M":
        return list(np.datetime_as_string(column, timezone="UTC"))
    if column.dtype.kind == "i":
        return list(column.tolist())
    return [
        safe_text(cell) if isinstance(cell, str) else None if math.isnan(cell) else cell
        for cell in column.tolist()
    ]


def _drawn(figures: Figures) -> dict[str, str]:
    """Each figure as a data URL."""
    drawn = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        for name, draw in figures.by_name().items():
            draw(path := Path(folder, f"{name}.svg"))
            drawn[name] = f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return drawn


def _rows(table: Table, most: int | None = None) -> list[dict[str, Any]]:
    columns = [column[:most].tolist() for column in table.values()]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def _longest(table: Table, most: int, each: str | None = None) -> list[dict[str, Any]]:
    """The rows that last longest, in order of time: in all, or for `each` value of a column."""
    ranked = np.argsort(-table["duration_s"], kind="stable")
    groups = (
        [ranked[table[each][ranked] == value] for value in sorted(set(table[each]))] if each else [ranked]
    )
    chosen = np.concatenate([np.sort(group[:most]) for group in groups])
    return _rows({name: column[chosen] for name, column in table.items()})


def _number(value: float, places: int = 0) -> str:
    return "-" if math.isnan(value) else f"{value:,.{places}f}".replace("-", "−")


def _duration(seconds: float) -> str:
    """A length of time in its two largest units, such as `3 d 4 h`."""
    if seconds < 59.5:
        return f"{seconds:.3g} s"
    index = next(index for index, (_, unit_s) in enumerate(UNITS_S) if round(seconds) >= unit_s)
    (large, large_s), (small, small_s) = UNITS_S[index : index + 2]
    whole, rest = divmod(round(seconds / small_s), large_s // small_s)
    return f"{whole:,} {large} {rest} {small}" if rest else f"{whole:,} {large}"


def _local(utc: datetime, zone: tzinfo) -> str:
    return f"{utc.replace(tzinfo=UTC).astimezone(zone):%Y-%m-%d %H:%M:%S}"
