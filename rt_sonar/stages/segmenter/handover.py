"""Shares out the pulses where two legs of a stretch meet, so that each is reported by exactly one."""

import numpy as np

from rt_sonar.dsp.pulses import FOREVER, Pulses, count, joined, taken
from rt_sonar.events.internal import STRAY, Joint
from rt_sonar.stages.segmenter.grouping import Grouper
from rt_sonar.stages.segmenter.plan import SegmenterPlan


class Handover:
    """The last step before grouping, in a leg of files that adjoin.

    A leg reports the trains that start in it. The next leg may be analysed on another machine, and cannot ask
    which of its pulses those trains took. So this leg does what the next will do: it groups the pulses around
    their meeting afresh, from the same sample. Of the pulses past the meeting, it then keeps just those that
    the next leg will leave out, as parts of trains that started earlier.
    """

    def __init__(self, plan: SegmenterPlan, joint: Joint) -> None:
        self._plan, self._margins = plan, plan.margins
        self._tracked_from = joint.first - self._margins.before
        self._stop = joint.stop if joint.goes_on else FOREVER
        self._shared: list[Pulses] = []

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        if pulses and pulses["sample"][-1] >= self._stop - self._margins.before:
            self._shared.append(taken(pulses, pulses["sample"] >= self._stop - self._margins.before))
        if pulses and not self._tracked_from <= pulses["sample"][0] <= pulses["sample"][-1] < self._stop:
            pulses = taken(pulses, (pulses["sample"] >= self._tracked_from) & (pulses["sample"] < self._stop))
        if settled < FOREVER:
            return pulses, min(settled, self._stop)
        return joined([pulses, self._left_by_next_leg()]), settled

    def _left_by_next_leg(self) -> Pulses:
        shared, self._shared = joined(self._shared), []
        if not shared:
            return {}
        grouper = Grouper(self._plan, self._margins.heard_from(self._stop), 0)
        grouped, _ = grouper.push(shared | {"row": np.arange(count(shared))}, FOREVER)
        earlier = grouped["sample"] < self._stop
        begun = grouped["train"][earlier & (grouped["position"] != STRAY)]
        return taken(shared, np.sort(grouped["row"][~earlier & np.isin(grouped["train"], begun)]))
