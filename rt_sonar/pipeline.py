"""The stages in their order, and the loop that runs them all in one process."""

import dataclasses
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from msgspec.structs import replace

from rt_sonar.errors import InputError
from rt_sonar.events.internal import Batch, Captured, Item, Margins, Source
from rt_sonar.events.messages import Closed
from rt_sonar.formats.named_times import compiled
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.formats.start_times import parse_time, zone
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import load_model
from rt_sonar.settings import NODES, Analysis, Settings, settings_from
from rt_sonar.settings.parsing import setting_name
from rt_sonar.sources.dating import with_start_resolved
from rt_sonar.sources.reader import closed_after
from rt_sonar.sources.registry import open_input
from rt_sonar.sources.stretches import Leg, Part, legs_of
from rt_sonar.stages.decision import Decider
from rt_sonar.stages.front_end_stage import FrontEndStage
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.stages.segmenter.segmenter import Segmenter


class Stage(Protocol):
    """Takes one item at a time, and returns what the next stage takes. It does no I/O."""

    def push(self, item: Item) -> list[Any]: ...


def settings_for_model(values: Mapping[str, Any]) -> Settings:
    """Checks settings as users write them, and adds those that the model keeps, unless they are given.

    A range of `none` listens passively with a model that was trained with a range.
    """
    given = {setting_name(name): value for name, value in values.items() if value is not None}
    passive = str(given.get("range", "")).lower() == "none"
    name = settings_from({"model": given.get("model")}).analysis.model
    ear = None if "model" not in given or name.lower() == "none" else load_model(name).ear
    kept = ear.kept() if ear else {}
    if passive:
        return settings_from(kept | {"click_channel": None} | given | {"range": None})
    return settings_from(kept | given)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """All that results depend on, in a form that can be sent to another process.

    Without a model it only segments. `with_windows` puts each echo's window and response in its message,
    and `with_background` adds the `Background` messages.
    """

    analysis: Analysis
    model: Model | None
    with_windows: bool = False
    with_background: bool = False

    @classmethod
    def prepare(cls, analysis: Analysis, with_windows: bool = False, with_background: bool = False) -> Self:
        """Loads the model, and checks the settings that would otherwise fail on every file."""
        zone(analysis.timezone)
        if analysis.name_pattern:
            compiled(analysis.name_pattern)
        if analysis.start:
            parse_time(analysis.start, analysis.timezone)
        return cls(
            analysis,
            None if analysis.model.lower() == "none" else load_model(analysis.model),
            with_windows,
            with_background,
        )

    def for_files(self, paths: Sequence[Path]) -> Self:
        """The pipeline with `start` applied to these files."""
        return dataclasses.replace(self, analysis=with_start_resolved(self.analysis, paths))

    @property
    def ear(self) -> Ear | None:
        return self.model.ear if self.model else None

    def require_suited(self, source: Source) -> None:
        """Raises InputError if the model and the settings cannot analyse this source."""
        model = self.model
        if source.kind == "envelopes":
            if not (model and model.takes_envelopes):
                hint = "; raw samples go to live --stdin" if source.name == name_of(STANDARD_INPUT) else ""
                raise InputError(
                    f"{source.name}: is read as an envelope table, which needs a model for envelopes, "
                    f"such as --model cylinder-rock{hint}"
                )
        elif model and not model.ear:
            raise InputError(
                f"{source.name}: the model {model.name} takes envelope tables, not sound: "
                "choose another with --model"
            )
        elif source.rate_hz:
            SegmenterPlan.of(source, self.analysis, self.ear)

    def legs(self, paths: Sequence[Path]) -> list[Leg]:
        """The files as units of work: each alone, or together with those that it adjoins."""
        return legs_of(paths, self.analysis, self._margins)

    def _margins(self, source: Source) -> Margins:
        self.require_suited(source)
        return SegmenterPlan.of(source, self.analysis, self.ear).margins

    def read(self, leg: Leg, span_s: float | None = None) -> Iterator[Captured | Closed]:
        """A leg's items. Each of its own files ends with a `Closed`, which carries any error in reading it.

        The last comes after the margin that is heard beyond that file.
        """
        closed = None
        for part in leg.parts:
            if closed and part.is_own:
                yield closed
            elif closed and closed.error:
                break
            ended = yield from self._read_part(part, span_s)
            closed = ended if part.is_own else closed
        assert closed
        yield closed

    def _read_part(self, part: Part, span_s: float | None) -> Generator[Captured, None, Closed]:
        closed = Closed(part.name)
        try:
            with open_input(part.path, self.analysis) as reader:
                self.require_suited(suited := reader.source)
                for item in part.items(reader, span_s):
                    if item.source != suited:
                        self.require_suited(suited := item.source)
                    yield item
                    closed = closed_after(item)
        except InputError as error:
            closed = replace(closed, error=str(error).replace(name_of(part.path), part.name))
        return closed

    def stage(self, node: str, status_every_s: float | None = None) -> Stage:
        """A new stage for one of the nodes that follow capture."""
        _keep_freed_memory()
        if node == "segmenter":
            return Segmenter(self.analysis, self.ear, status_every_s, self.with_background)
        if node == "cochlea":
            return FrontEndStage(self.ear)
        return Decider(self.analysis.criterion, self.model, self.with_windows)

    def analyse(self, items: Iterable[Item]) -> Iterator[Batch]:
        """Runs what capture gives through the other stages.

        Unless every echo's response is wanted, the cochlea is left out: the judge then works out the few
        responses that it needs.
        """
        flowing: Iterable[Any] = items
        for node in NODES[1:] if self.with_windows else ("segmenter", "decision"):
            flowing = chain.from_iterable(map(self.stage(node).push, flowing))
        return iter(flowing)


def _keep_freed_memory() -> None:
    """Stops glibc from returning each block's memory to the system, only to fault it in again for the next.

    It keeps freed memory once it has seen a larger array freed (mallopt(3), "dynamic mmap threshold").
    """
    with suppress(MemoryError):
        np.empty(30 << 20, np.uint8)
