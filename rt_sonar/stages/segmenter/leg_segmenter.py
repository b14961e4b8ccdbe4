"""The segmenter's work on files that adjoin: it hears them as one sound, and reports each as a source."""

import math

from msgspec.structs import replace

from rt_sonar.events.internal import Block, Clicks, Item, Joint
from rt_sonar.events.messages import Closed
from rt_sonar.stages.segmenter.click_segmenter import ClickSegmenter
from rt_sonar.stages.segmenter.parting import Parting
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.stages.segmenter.sound_segmenter import SoundSegmenter


class LegSegmenter:
    """Takes the items of one leg's files in their order, from `first` on."""

    def __init__(
        self, plan: SegmenterPlan, first: Block | Clicks, status_every_s: float | None, with_background: bool
    ) -> None:
        joint = first.source.joint
        assert joint
        self._source, self._joint, self._held = first.source, joint, plan.margins.held
        self._next = joint.offset + first.sample
        self._parting = Parting(plan)
        if isinstance(first, Clicks):
            self._segmenter: SoundSegmenter = ClickSegmenter(plan, self._next, 0, None, with_background=False)
        else:
            self._segmenter = SoundSegmenter(plan, self._next, 0, status_every_s, with_background)

    def takes(self, item: Block | Clicks) -> bool:
        """Whether the item goes on with this leg."""
        joint, own = item.source.joint, self._joint
        if not joint or (joint.first, joint.stop) != (own.first, own.stop):
            return False
        return joint.offset + min(item.sample, joint.frames) >= self._next

    def push(self, item: Block | Clicks) -> list[Item]:
        joint = item.source.joint
        assert joint
        items = self._segmenter.end_background() if joint != self._joint else []
        self._joint = joint
        start, self._next = joint.offset + item.sample, joint.offset + min(item.until, joint.frames)
        if isinstance(item, Block):
            self._parting.hear(item.source, item.sample, item.paused, item.unix_s_at(0))
            item = replace(item, source=self._source, sample=start)
        else:
            self._parting.hear(item.source, item.sample, 0, item.origin_unix_s)
            item = replace(item, until=self._next, start=joint.offset + item.start)
        items += self._segmenter.push(item)
        return self._parting.push(items, self._segmenter.settled - self._held)

    def close(self, closed: Closed) -> Joint | None:
        """Takes the end of the file being heard, to give once its trains have ended, and returns its joint.

        The end of any other source is not taken.
        """
        return self._parting.close(closed)

    def finish(self) -> list[Item]:
        return self._parting.push(self._segmenter.finish(), math.inf)
