"""How a deployment was analysed: each model's card, and each set of settings."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from rt_sonar.evaluation.validation import describe
from rt_sonar.events.messages import Opened
from rt_sonar.model.model_file import card, load_model, shipped_models
from rt_sonar.report.deployment import ReportedRun
from rt_sonar.settings import DECLARED, Analysis
from rt_sonar.store.reader import LogReader


class Card(NamedTuple):
    """A model's description: Markdown for a shipped model, and plain text for a user's."""

    model: str
    text: str
    is_markdown: bool = False


def cards_of(log: LogReader, runs: list[ReportedRun]) -> list[Card]:
    found: dict[tuple[str, str | None], Card] = {}
    for run in runs:
        name = run.settings["model"]
        ((digest,),) = log.rows("SELECT model_digest FROM runs WHERE id = ?", [run.id])
        if name.lower() != "none" and (name, digest) not in found:
            found[name, digest] = _card(log, name, digest)
    return list(dict.fromkeys(found.values()))


def _card(log: LogReader, name: str, digest: str | None) -> Card:
    if name in shipped_models():
        return Card(name, card(name), is_markdown=True)
    if not digest:
        return Card(
            Path(name).stem, "The log holds no copy of this model. rt-sonar models FILE describes it."
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        path.write_bytes(log.rows("SELECT content FROM models WHERE digest = ?", [digest])[0][0])
        return Card(Path(name).stem, f"{describe(load_model(str(path)))}\n\nSHA-256 of its file: {digest}")


def settings_of(runs: list[ReportedRun]) -> list[tuple[int, dict[str, str]]]:
    """Each set of analysis settings that was used, after the number of recordings that it was used for."""
    found: Counter[tuple[tuple[str, str], ...]] = Counter()
    for run in runs:
        typed = {name: run.settings.get(name) for name in Analysis.__struct_fields__}
        found.update(_as_used(typed, opened) for source in run.sources if (opened := source.opened()).kind)
    return [(count, dict(settings)) for settings, count in found.most_common()]


def _as_used(typed: dict[str, Any], opened: Opened) -> tuple[tuple[str, str], ...]:
    """One source's settings as options. Where they were left to the model, the source has their values."""
    used = {
        "model": opened.model or "none",
        "band": opened.low_hz and f"{opened.low_hz:.0f}:{opened.high_hz:.0f}",
        "criterion": opened.criterion,
        "train_gap": opened.train_gap_s,
        "train_limit": opened.train_limit_s,
    }
    options = [
        (f"--{name.replace('_', '-')}", _spelled(value))
        for name, value in (typed | used).items()
        if value not in (None, [], False) and (name in used or value != DECLARED[name].default)
    ]
    return *options, ("sample rate", f"{opened.rate_hz} Hz" if opened.rate_hz else "none")


def _spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return ("; " if isinstance(value[0], list) else ", ").join(map(_spelled, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)
