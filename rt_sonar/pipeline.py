"""The stages in their order, and the way to run them all in one process."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from rt_sonar.events.internal import Closed, Item, Result
from rt_sonar.events.messages import Decision, Echo, End, Gap, Train
from rt_sonar.formats.start_times import parse_time, zone
from rt_sonar.model.model import Hearing, Model
from rt_sonar.model.model_file import load_model
from rt_sonar.settings import Analysis
from rt_sonar.sources.registry import read_input
from rt_sonar.stages.decision import Decider
from rt_sonar.stages.front_end_stage import FrontEndStage
from rt_sonar.stages.segmenter.segmenter import Segmenter


class Stage(Protocol):
    def push(self, item: Item) -> list[Any]: ...


def prepare(settings: Analysis) -> Model | None:
    """The model, once the settings that would otherwise fail on every file are known to be good."""
    zone(settings.timezone)
    if settings.start:
        parse_time(settings.start, settings.timezone)
    return None if settings.model.lower() == "none" else load_model(settings.model)


def stages(
    settings: Analysis, model: Model | None, with_windows: bool = False, status_every_s: float | None = None
) -> dict[str, Stage]:
    """The stages that follow capture, by the names of their nodes."""
    # glibc returns freed memory to the system, to fault it in again for the next block, unless it has seen
    # a larger array freed (mallopt(3), "dynamic mmap threshold"). This one is never touched.
    np.empty(30 << 20, np.uint8)
    return {
        "segmenter": Segmenter(settings, model, status_every_s),
        "cochlea": FrontEndStage(model),
        "decision": Decider(settings.criterion, model, with_windows),
    }


def analyse(
    items: Iterable[Item], settings: Analysis, model: Model | None, with_windows: bool = False
) -> Iterator[list[Result]]:
    """Runs what capture gives through the other stages, and yields the results in batches."""
    segmenter, cochlea, decision = stages(settings, model, with_windows).values()
    for item in items:
        for echoes in segmenter.push(item):
            for features in cochlea.push(echoes):
                yield decision.push(features)


def read_items(path: Path, settings: Analysis, model: Hearing | None) -> Iterator[Item]:
    return (item for _, item in read_input(path, settings, model))


class Tally:
    """Counts a run's results for its `end` message."""

    def __init__(self) -> None:
        self._kinds: Counter[type] = Counter()
        self._frames = self._failed = 0
        self._duration_s = 0.0

    def count(self, results: list[Result]) -> list[Result]:
        """The same results, with the counts filled in if the last one is the end."""
        before = self._kinds[Closed]
        self._kinds.update(map(type, results))
        for result in results if self._kinds[Closed] > before else ():
            if isinstance(result, Closed):
                self._frames += result.frames
                self._duration_s += result.duration_s or 0
                self._failed += result.error is not None
        if not (results and isinstance(results[-1], End)):
            return results
        sources, *counts = (self._kinds[kind] for kind in (Closed, Echo, Train, Decision, Gap))
        return [*results[:-1], End(self._frames, round(self._duration_s, 6), sources, self._failed, *counts)]
