"""The segmenter's work on one audio source: screening, detecting, pairing, grouping and measuring."""

import logging

import numpy as np
from msgspec.structs import replace

from rt_sonar.dsp.detector import Detector
from rt_sonar.dsp.measures import measure
from rt_sonar.events.internal import BATCH, Block, Echoes, Item, full_scale
from rt_sonar.events.messages import Gap, Train, iso_utc
from rt_sonar.stages.segmenter.grouping import Trains
from rt_sonar.stages.segmenter.health import Health
from rt_sonar.stages.segmenter.non_finite import NonFiniteGuard
from rt_sonar.stages.segmenter.plan import SegmenterPlan

HEARTBEAT_S = 0.25
FOREVER = 1 << 62


class _InOrder:
    """Holds pulses back until none can come before them, so that their order is free of the block size."""

    def __init__(self) -> None:
        self._held: np.ndarray | None = None

    def release(self, pulses: np.ndarray | None, settled: int) -> np.ndarray | None:
        if self._held is not None:
            pulses = self._held if pulses is None else np.concatenate([self._held, pulses])
        if pulses is None:
            return None
        pulses = pulses.take(np.lexsort((pulses["channel"], pulses["sample"])))
        ready = np.searchsorted(pulses["sample"], settled)
        self._held = pulses[ready:] if ready < len(pulses) else None
        return pulses[:ready] if ready else None


class SourceSegmenter:
    """Each unbroken stretch gets a new detector, so no splice is heard; trains go on."""

    def __init__(self, plan: SegmenterPlan, start: int, numbered: int, status_every_s: float | None) -> None:
        self._plan, self.source = plan, plan.source
        self._channels = np.array(plan.channels)
        self._screen, self._ranging = NonFiniteGuard(), plan.ranging()
        self.trains = Trains(plan, start, numbered)
        self._health = Health(plan, status_every_s, start) if status_every_s else None
        self._detector: Detector | None = None
        self._heard, self._paired = _InOrder(), _InOrder()
        self._next = self._sent = start
        self._unexplained = 0  # samples skipped, less those that gaps have announced

    def takes(self, block: Block) -> bool:
        return block.source == self.source and block.sample >= self._next

    def push(self, block: Block) -> list[Item]:
        if block.unix_s is not None and (block.source.live or self.trains.origin_unix_s is None):
            self.trains.origin_unix_s = block.unix_s_at(0)
        if len(self._channels) < block.source.channels:
            block = replace(block, samples=block.samples.take(self._channels - 1, axis=1))
        return self._take(self._screen.push(block))

    def lose(self, gap: Gap) -> list[Item]:
        items = self._take(self._screen.finish())
        accounted = self._next - max(0, self._unexplained)
        if gap.sample is not None and gap.lost_samples and gap.sample < accounted:
            # A restarted capture knows only roughly what it had sent.
            gap = self._gap(accounted, max(0, gap.sample + gap.lost_samples - accounted), gap.reason)
        return items + self._report(gap)

    def finish(self) -> list[Item]:
        items = self._take(self._screen.finish()) + self._splice(FOREVER)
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
            items += self._hear(part) if isinstance(part, Block) else self._report(part)
        return items

    def _report(self, gap: Gap) -> list[Item]:
        self._unexplained -= gap.lost_samples or 0
        if self._health:
            self._health.lose(gap)
        return [*self._splice(self._next), gap]

    def _hear(self, block: Block) -> list[Item]:
        items: list[Item] = []
        if block.sample > self._next:
            self._unexplained += block.sample - self._next
            self._next = block.sample
            items += self._splice(block.sample)
        if len(block.samples):
            if (lost := self._unexplained) > 0:
                items += self._report(self._gap(self._next - lost, lost, "lost on the way from capture"))
            self._unexplained = 0
            if not self._detector:
                self._detector = self._plan.detector(block.sample, full_scale(block.samples))
            self._next += len(block.samples)
            items += self._echoes(self._detector.push(block.samples), self._detector.settled)
        if health := self._health:
            health.hear(block.samples)
            if health.due(self._next):
                noise_powers = self._detector.noise_powers if self._detector else None
                items.append(health.status(self._next, self.trains.unix_s(self._next), noise_powers))
        return items

    def _gap(self, sample: int, lost: int, reason: str) -> Gap:
        return Gap(self.source.name, sample, iso_utc(self.trains.unix_s(sample)), lost, reason)

    def _splice(self, resumes: int) -> list[Item]:
        detector, self._detector = self._detector, None
        return self._echoes(detector.finish() if detector else None, resumes)

    def _echoes(self, pulses: np.ndarray | None, settled: int) -> list[Item]:
        pulses = self._heard.release(pulses, settled)
        if self._ranging:
            pulses, settled = self._ranging.push(pulses, settled)
            pulses = self._paired.release(pulses, settled)
        batches: list[Echoes] = []
        if pulses is not None:
            batches += map(self._batch, np.split(pulses, range(BATCH, len(pulses), BATCH)))
        ended = self.trains.ended_by(settled)
        if not batches and (ended or self._next - self._sent >= HEARTBEAT_S * self._plan.rate_hz):
            nothing = np.empty(0, np.int64)
            batches.append(self._accounted(nothing, nothing, nothing, nothing, []))
        if ended:
            batches[-1].ends.extend((len(batches[-1].train), train) for train in ended)
        return [*batches]

    def _batch(self, pulses: np.ndarray) -> Echoes:
        samples, channels = pulses["sample"], self._channels[pulses["channel"]]
        (numbers, positions, intervals), ends = self.trains.add(samples.tolist(), channels.tolist())
        if self._health:
            self._health.echoes += len(pulses)
        echoes = self._accounted(samples, channels, numbers, positions, ends)
        echoes.measures.update(
            snr_db=pulses["snr_db"].round(1),
            range_m=pulses["range_m"].round(4),
            clipped=pulses["clipped"],
            interval_s=np.where(positions > 0, intervals / self._plan.rate_hz, np.nan),
        )
        return with_windows(echoes, self._plan.windowing.from_cuts(pulses["cut"]), self._plan)

    def _accounted(
        self,
        samples: np.ndarray,
        channels: np.ndarray,
        numbers: np.ndarray,
        positions: np.ndarray,
        ends: list[tuple[int, Train]],
    ) -> Echoes:
        since, self._sent = self._sent, self._next
        time_s, origin_s = samples / self._plan.rate_hz, self.trains.origin_unix_s
        unix_s = time_s + (np.nan if origin_s is None else origin_s)
        return Echoes(self.source, since, self._sent, channels, numbers, positions, time_s, unix_s, ends)


def with_windows(echoes: Echoes, windows: np.ndarray, plan: SegmenterPlan) -> Echoes:
    """The echoes with their windows, and what is measured on those."""
    rate_hz = plan.windowing.rate_hz
    measures = echoes.measures | measure(windows, rate_hz, plan.band_hz)
    if (full_scale_db := plan.settings.full_scale_db_re_1upa) is not None:
        measures["peak_db_re_1upa"] = (measures["peak_dbfs"] + full_scale_db).round(2)
    return replace(echoes, windows=windows, window_rate_hz=rate_hz, measures=measures)
