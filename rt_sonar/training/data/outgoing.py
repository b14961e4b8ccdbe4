"""Keeps account of the pings in a continuous recording, so that those without an echo can be counted."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rt_sonar.evaluation.hearing import Counts
from rt_sonar.events.internal import Block, Item
from rt_sonar.formats.labels import Selection
from rt_sonar.stages.segmenter.plan import SegmenterPlan


class OutgoingPings:
    """The pings that the segmenter has heard in one recording, and whether each gave an echo."""

    def __init__(self) -> None:
        self._pauses = [(0, 0)]  # each sample at which the recorder resumed, and all that it had left out
        self._pings: list[tuple[int, int, set[int]]] = []

    def __bool__(self) -> bool:
        return bool(self._pings)

    def follow(self, item: Item) -> None:
        """Notes the recorder's pauses, of which label files know nothing."""
        if isinstance(item, Block) and item.paused != self._pauses[-1][1]:
            self._pauses.append((item.sample, item.paused))

    def note(self, sample: int, channel: int, echoed_on: set[int]) -> None:
        _, paused = self._pauses[max(1, bisect_right(self._pauses, sample, key=lambda pause: pause[0])) - 1]
        self._pings.append((sample - paused, channel, echoed_on))

    def counts(self, selections: Sequence[Selection], plan: SegmenterPlan) -> Counts:
        """Each label's pings, and those without an echo. A ping counts once on each channel that listens.

        It belongs to a label if its echo could lie within one of that label's selections.
        """
        assert plan.gate
        nearest_s, farthest_s = np.divide(plan.gate, plan.rate_hz)
        listened = sorted(
            (frame / plan.rate_hz, channel, channel not in echoed_on)
            for frame, own, echoed_on in self._pings
            for channel in (plan.hydrophones if plan.analysis.click_channel else [own])
        )
        times_s, channels, silent = map(np.array, zip(*listened, strict=True))
        marks: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(listened), bool))
        for each in selections:
            span = slice(*np.searchsorted(times_s, [each.begin_s - farthest_s, each.end_s - nearest_s]))
            marks[each.label][span] |= channels[span] == each.channel if each.channel else True
        return {label: (int(own.sum()), int(silent[own].sum())) for label, own in marks.items()}
