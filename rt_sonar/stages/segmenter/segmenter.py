"""The second stage: sound or clips in, batches of measured echoes out."""

from dataclasses import replace

from rt_sonar.dsp.ranging import OnPing
from rt_sonar.events.internal import Block, Captured, Clicks, Clips, Item
from rt_sonar.events.messages import Closed, End, Gap, iso_utc
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.batches import no_echoes, opened_of
from rt_sonar.stages.segmenter.click_segmenter import ClickSegmenter
from rt_sonar.stages.segmenter.clip_segmenter import ClipSegmenter
from rt_sonar.stages.segmenter.leg_segmenter import LegSegmenter
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.stages.segmenter.sound_segmenter import SoundSegmenter


class Segmenter:
    """Segments one source after another, each with a segmenter of its own."""

    def __init__(
        self,
        analysis: Analysis,
        ear: Ear | None,
        status_every_s: float | None = None,
        with_background: bool = False,
        on_ping: OnPing | None = None,
    ) -> None:
        self._with_background, self._on_ping = with_background, on_ping
        self._analysis, self._ear, self._status_every_s = analysis, ear, status_every_s
        self._current: SoundSegmenter | LegSegmenter | ClipSegmenter | None = None
        self._live_trains = 0  # numbered so far: a live source that starts over must not reuse a number

    def push(self, item: Item) -> list[Item]:
        match item, self._current:
            case Block() | Clicks() as block, SoundSegmenter() | LegSegmenter() as current if current.takes(
                block
            ):
                return current.push(block)
            case Clips() as clips, ClipSegmenter() as current if current.takes(clips):
                return [current.push(clips)]
            case Clicks(source=source) as empty, _ if not source.rate_hz:
                return [no_echoes(opened_of(source, None, iso_utc(empty.origin_unix_s)), 0)]
            case Block() | Clicks() | Clips() as first, _:
                items = self._finish()
                self._current = self._begin(first)
                return items + self.push(first)
            case Gap() as gap, SoundSegmenter() as current:
                return current.lose(gap)
            case Closed() as closed, LegSegmenter() as current if joint := current.close(closed):
                return self._finish() if joint.is_last else []
            case Closed() | End(), _:
                return [*self._finish(), item]
        return [item]

    def _begin(self, first: Captured) -> SoundSegmenter | LegSegmenter | ClipSegmenter:
        plan = SegmenterPlan.of(first.source, self._analysis, self._ear) if first.source.rate_hz else None
        if isinstance(first, Clips):
            return ClipSegmenter(plan, first)
        assert plan
        plan = replace(plan, on_ping=self._on_ping)
        if first.source.joint:
            return LegSegmenter(plan, first, self._status_every_s, self._with_background)
        if isinstance(first, Clicks):
            return ClickSegmenter(plan, first.sample, 0, None, with_background=False)
        return SoundSegmenter(
            plan, first.sample, self._live_trains, self._status_every_s, self._with_background
        )

    def _finish(self) -> list[Item]:
        current, self._current = self._current, None
        if isinstance(current, LegSegmenter):
            return current.finish()
        if not isinstance(current, SoundSegmenter):
            return []
        items = current.finish()
        self._live_trains = current.grouper.numbered if current.source.live else 0
        return items
