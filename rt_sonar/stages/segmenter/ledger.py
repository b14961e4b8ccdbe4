"""Accounts for every sample of a source, and tells the time of each."""

import numpy as np

from rt_sonar.dsp.pulses import Pulses
from rt_sonar.events.internal import Block, Clicks, Source
from rt_sonar.events.messages import PAUSED, Gap, iso_utc

LOST_ON_THE_WAY = "lost on the way from capture"


class SourceClock:
    """Turns samples into times. As a step, it adds the columns `time_s` and `unix_s`.

    A file's clock is set by its first block. A live source's follows every block, since a converter drifts.
    Stored clicks keep their own stamps.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._origin_unix_s: float | None = None

    def follow(self, block: Block | Clicks) -> None:
        if isinstance(block, Clicks):
            self._origin_unix_s = block.origin_unix_s
        elif block.unix_s is not None and (block.source.live or self._origin_unix_s is None):
            self._origin_unix_s = block.unix_s_at(0)

    def utc(self, sample: int) -> str | None:
        return None if self._origin_unix_s is None else iso_utc(self._origin_unix_s + sample / self._rate_hz)

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        if pulses:
            time_s = pulses["sample"] / self._rate_hz
            origin_s = np.nan if self._origin_unix_s is None else self._origin_unix_s
            pulses = {"time_s": time_s, "unix_s": origin_s + time_s} | pulses
        return pulses, settled


class GapLedger:
    """Makes sure that each missing sample is reported in exactly one gap. `next` is the sample now due."""

    def __init__(self, source: Source, clock: SourceClock, start: int) -> None:
        self._name, self._clock = source.name, clock
        self.next = start
        self._unexplained = 0  # the samples skipped, less those that gaps have announced

    def skip_to(self, sample: int) -> None:
        self._unexplained += sample - self.next
        self.next = sample

    def announce(self, gap: Gap) -> Gap:
        """Books a gap, less any part that was heard: a restarted capture knows its place only roughly."""
        accounted = self.next - max(0, self._unexplained)
        if gap.sample is not None and gap.lost_samples and gap.sample < accounted:
            gap = self._gap(accounted, max(0, gap.sample + gap.lost_samples - accounted), gap.reason)
        self._unexplained -= gap.lost_samples or 0
        return gap

    def resume(self, paused: bool) -> Gap | None:
        """Closes the books as sound comes again. Returns a gap for what was skipped but never announced."""
        lost, self._unexplained = self._unexplained, 0
        return self._gap(self.next - lost, lost, PAUSED if paused else LOST_ON_THE_WAY) if lost > 0 else None

    def _gap(self, sample: int, lost: int, reason: str) -> Gap:
        return Gap(self._name, sample, self._clock.utc(sample), lost, reason)
