"""The segmenter's work on continuous sound: detect, pair with clicks, measure, and last group into trains."""

import logging
from itertools import compress

import numpy as np
from msgspec.structs import replace

from rt_sonar.bearings.array_detector import ArrayDetector
from rt_sonar.bearings.continuity import Continuity
from rt_sonar.bearings.crowding import Crowding
from rt_sonar.dsp.detector import Detector
from rt_sonar.dsp.long_detector import LongDetector
from rt_sonar.dsp.pulses import FOREVER, InTimeOrder, Pulses, Step, count, joined, taken
from rt_sonar.dsp.ranging import Ranging
from rt_sonar.events.internal import Block, Clicks, Item, batch_size, full_scale
from rt_sonar.events.messages import Gap, Status
from rt_sonar.stages.segmenter.background import BackgroundMeter
from rt_sonar.stages.segmenter.batches import Batches
from rt_sonar.stages.segmenter.empty_band import EmptyBandCheck
from rt_sonar.stages.segmenter.grouping import Grouper
from rt_sonar.stages.segmenter.handover import Handover
from rt_sonar.stages.segmenter.health import Health
from rt_sonar.stages.segmenter.ledger import GapLedger, SourceClock
from rt_sonar.stages.segmenter.measuring import Measuring
from rt_sonar.stages.segmenter.non_finite import NonFiniteGuard
from rt_sonar.stages.segmenter.plan import SegmenterPlan

HEARTBEAT_S = 0.25  # in quiet, an empty batch follows this much sound, so that later stages see no hole
MOST_GATHERED_S = 120  # of a file whose pulses wait for a full batch


class SoundSegmenter:
    """Segments one source.

    The sound after each gap gets a new detector, so the splice is not heard as a pulse.
    """

    def __init__(
        self,
        plan: SegmenterPlan,
        start: int,
        numbered: int,
        status_every_s: float | None,
        with_background: bool,
    ) -> None:
        self._plan, self.source, self._start = plan, plan.source, start
        self._guard, self._clock = NonFiniteGuard(), SourceClock(plan.rate_hz)
        self._empty_band = EmptyBandCheck(plan)
        self._ledger = GapLedger(plan.source, self._clock, start)
        self._health = Health(plan, status_every_s, start) if status_every_s else None
        self._background = BackgroundMeter(plan, self._empty_band) if with_background else None
        self._detector: Detector | ArrayDetector | LongDetector | None = None
        self._in_order, self._ranging = InTimeOrder(), plan.ranging()
        pairing: list[Step] = [self._ranging, InTimeOrder()] if isinstance(self._ranging, Ranging) else []
        self._array_check = plan.array_check()
        checking: list[Step] = []
        if self._array_check:
            checking = [Continuity(plan.rate_hz), self._array_check, Crowding(plan.rate_hz)]
        self._steps: list[Step] = [*pairing, *checking, Measuring(plan), self._clock]
        self._steps += [Handover(plan, plan.source.joint)] if plan.source.joint else []
        self.settled = start  # Every pulse before this sample has reached the grouper.
        self.grouper = Grouper(plan, start, numbered)
        self._batches: Batches | None = None  # made once the sound's start time is known
        self._gathered: list[Pulses] = []
        self._batch_size = batch_size(max(plan.front_end.length, plan.windowing.cut[1]))
        self._was_swamped = False

    def takes(self, block: Block | Clicks) -> bool:
        """Whether the block goes on with this source, rather than beginning another."""
        return block.source == self.source and block.sample >= self._ledger.next

    def push(self, block: Block | Clicks) -> list[Item]:
        assert isinstance(block, Block)
        self._clock.follow(block)
        if len(self._plan.channels) < block.source.channels:
            block = replace(block, samples=block.samples.take(np.array(self._plan.channels) - 1, axis=1))
        return self._take(self._guard.push(block))

    def lose(self, gap: Gap) -> list[Item]:
        return self._take([*self._guard.finish(), gap])

    def end_background(self) -> list[Item]:
        """Gives the background so far, without waiting for the end of its minute."""
        return [*self._background.finish()] if self._background else []

    def finish(self) -> list[Item]:
        items = self._take(self._guard.finish())
        if self._health and self._health.has_unreported_clipping():  # in the last part of a second
            items.append(self._status(self._health, self._ledger.next))
        items += self._splice(FOREVER) + self.end_background()
        if self._array_check:
            self._array_check.finish()
        if self._ranging and not self._ranging.echoes:
            logging.getLogger(__name__).warning(
                "%s: %d outgoing clicks were heard, and no echo in range: check --range and --click-channel",
                self.source.name,
                self._ranging.clicks,
            )
        return items

    def _take(self, parts: list[Block | Gap]) -> list[Item]:
        items: list[Item] = []
        for part in parts:
            items += (
                self._hear(part) if isinstance(part, Block) else self._report(self._ledger.announce(part))
            )
        return items

    def _report(self, gap: Gap) -> list[Item]:
        if self._health:
            self._health.lose(gap)
        return [*self._splice(self._ledger.next), gap]

    def _hear(self, block: Block) -> list[Item]:
        items: list[Item] = []
        if block.sample > self._ledger.next:
            self._ledger.skip_to(block.sample)
            items += self._splice(block.sample)
        if (len(block.samples) or block.paused) and (gap := self._ledger.resume(block.paused > 0)):
            items += self._report(gap)
        if len(block.samples):
            self._detector = self._detector or self._plan.detector(
                block.sample, full_scale(block.samples), self._ranging
            )
            self._ledger.next = block.until
            self._empty_band.hear(block.sample, block.samples)
            pulses = self._detector.push(block.samples)
            items += self._echoes(pulses, self._detector.settled, self._can_wait(block))
            items += self._background.hear(block) if self._background else []
        if health := self._health:
            health.hear(block.samples)
            if health.due(block.until):
                items.append(self._status(health, block.until))
        return items

    def _status(self, health: Health, sample: int) -> Status:
        noise_powers = self._detector.noise_powers if self._detector else None
        deaf = self._array_check.dead if self._array_check else []
        return health.status(sample, self._clock.utc(sample), noise_powers, self._swamped(), deaf)

    def _splice(self, resumes: int) -> list[Item]:
        """Ends the unbroken sound. No pulse will come before the sample at which it `resumes`."""
        detector, self._detector = self._detector, None
        return self._echoes(detector.finish() if detector else {}, resumes)

    def _can_wait(self, block: Block) -> bool:
        """Whether the block comes from a file at full speed, where fewer and fuller batches are quicker."""
        rate_hz, sent = self._plan.rate_hz, self._batches.sent if self._batches else -FOREVER
        at_full_speed = not self.source.live and len(block.samples) > HEARTBEAT_S * rate_hz
        crackling = bool(self._crackling())  # Whether it swamps the channel must be seen while it lasts.
        return at_full_speed and not crackling and block.until - sent < MOST_GATHERED_S * rate_hz

    def _echoes(self, pulses: Pulses, settled: int, can_wait: bool = False) -> list[Item]:
        """Sends the detector's pulses through the steps, a batch at a time."""
        pulses, settled = self._empty_band.push(*self._in_order.push(pulses, settled))
        self._gathered.append(pulses)
        if can_wait and sum(map(count, self._gathered)) <= self._batch_size:
            return []
        pulses, size = joined(self._gathered), self._batch_size
        items: list[Item] = []
        while count(pulses) > size:
            items += self._batch(taken(pulses, slice(size)), int(pulses["sample"][size]))
            pulses = taken(pulses, slice(size, None))
        self._gathered = [pulses] if can_wait else []
        return items if can_wait else items + self._batch(pulses, settled)

    def _batch(self, pulses: Pulses, settled: int) -> list[Item]:
        for step in self._steps:
            pulses, settled = step.push(pulses, settled)
        self.settled = settled
        heard = bool(pulses)
        pulses, ended = self.grouper.push(pulses, settled)
        if self._health:
            self._health.count(pulses)
        if heard and not self._was_swamped:
            self._warn_if_swamped()
        if not self._batches:
            self._batches = Batches(self.source, self._plan, self._clock.utc(0), self._start)
        elif not (
            pulses or ended or self._ledger.next - self._batches.sent >= HEARTBEAT_S * self._plan.rate_hz
        ):
            return []
        return [self._batches.pack(pulses, ended, self._ledger.next)]

    def _crackling(self) -> list[int]:
        return list(compress(self._plan.channels, self._detector.noise.crackling)) if self._detector else []

    def _swamped(self) -> list[int]:
        return self.grouper.swamped(self._crackling())

    def _warn_if_swamped(self) -> None:
        if channels := self._swamped():
            self._was_swamped = True
            logging.getLogger(__name__).warning(
                "%s: channel %d is swamped by stray pulses, and trains are missed while that lasts: "
                "a narrower --band or a higher --threshold may help",
                self.source.name,
                channels[0],
            )
