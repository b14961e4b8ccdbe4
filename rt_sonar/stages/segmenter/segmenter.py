"""The second stage: blocks of samples in, batches of measured echoes out."""

import numpy as np

from rt_sonar.events.internal import Block, Closed, Echoes, Item
from rt_sonar.events.messages import End, Gap
from rt_sonar.model.model import Hearing
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.stages.segmenter.source_segmenter import SourceSegmenter, with_windows


class Segmenter:
    """Segments one source after another. Recorded echoes are only cleaned and measured; tables pass."""

    def __init__(
        self, settings: Analysis, model: Hearing | None, status_every_s: float | None = None
    ) -> None:
        self._settings, self._model, self._status_every_s = settings, model, status_every_s
        self._stream: SourceSegmenter | None = None
        self._live_trains = 0  # numbered so far: a live source that starts over must not reuse any

    def push(self, item: Item) -> list[Item]:
        match item:
            case Block() if self._stream and self._stream.takes(item):
                return self._stream.push(item)
            case Block():
                items = self._finish()
                plan = SegmenterPlan.to(item.source, self._settings, self._model)
                self._stream = SourceSegmenter(plan, item.sample, self._live_trains, self._status_every_s)
                return items + self._stream.push(item)
            case Echoes(windows=np.ndarray() as recorded):
                plan = SegmenterPlan.to(item.source, self._settings, self._model)
                return [with_windows(item, plan.windowing.from_recorded(recorded), plan)]
            case Gap() if self._stream:
                return self._stream.lose(item)
            case Closed() | End():
                return [*self._finish(), item]
            case _:
                return [item]

    def _finish(self) -> list[Item]:
        stream, self._stream = self._stream, None
        if not stream:
            return []
        items = stream.finish()
        self._live_trains = stream.trains.numbered if stream.source.live else 0
        return items
