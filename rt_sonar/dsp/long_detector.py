"""Finds echoes that last for milliseconds in an unbroken stream of samples.

The detector says roughly where each pulse is. The sound around it is then searched as a ping's record would
be, so a model that was trained on records gets the same windows from a stream. With active sonar the
detector's pulses are the outgoing ones, and each record runs on to the farthest range.
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rt_sonar.dsp.arrays import decibels
from rt_sonar.dsp.detector import Detector
from rt_sonar.dsp.echo_finder import EchoFinder, Found, cut_around
from rt_sonar.dsp.pulses import FOREVER, InTimeOrder, Pulse, Pulses, joined, one_by_one
from rt_sonar.dsp.ranging import FAR_WEAKER_ON_A_SHARED_CHANNEL, LEAST_CLICK_SNR_DB, OnPing
from rt_sonar.dsp.trigger import SPAN
from rt_sonar.events.internal import CLIPPING, full_scale

NEXT_PING = 0.7  # of a ping's power: a weaker pulse that comes while it is listened for is its echo
LEFT_OF_A_SPIKE = 0.5  # A pulse that keeps less of its power once spikes are removed was one.


@dataclass
class Listening:
    """How an active sonar listens: `gate` is the span of samples after each ping in which its echo lies.

    Pings are heard on `click_channel`, or else on each echo's own. A pulse that is far weaker than another
    within `recent` samples is no ping. The counts are of pings, and of the echoes found after them.
    """

    gate: tuple[float, float]
    click_channel: int | None
    recent: float
    metres_a_sample: float | None
    on_ping: OnPing | None = None
    clicks: int = field(default=0, init=False)
    echoes: int = field(default=0, init=False)


class _Record(NamedTuple):
    """One channel's sound from sample `start`, and what was found in it. `power` is in the stream's units."""

    channel: int
    start: int
    raw: np.ndarray
    cleaned: np.ndarray
    found: Found
    power: float


class LongDetector:
    """Takes blocks and gives pulses as `Detector` does, but cut as `cut` asks, and perhaps with `range_m`."""

    def __init__(
        self,
        detector: Detector,
        finder: EchoFinder,
        channels: tuple[int, ...],
        cut: tuple[int, int],
        start: int,
        listening: Listening | None,
    ) -> None:
        self._detector, self._finder, self._cut, self._listening = detector, finder, cut, listening
        self.noise = self._detector.noise
        self._channels, self._in_order = channels, InTimeOrder()
        self._slack = SPAN * finder.trigger.frame  # how far the detector's place may be from a pulse's peak
        self._before = finder.reach + cut[0] + self._slack
        self._after = round(listening.gate[1] if listening else 0) + cut[1] + self._slack
        self._blocks: deque[np.ndarray] = deque()
        self._kept = start  # the first sample of those blocks
        self._waiting: deque[Pulse] = deque()  # for the rest of their records
        self._pings: defaultdict[int, deque[Pulse]] = defaultdict(deque)  # the recent ones of each channel
        self._taken_until: dict[int, int] = {}  # where each channel's last echo ended
        self.settled = start - self._before

    @property
    def noise_powers(self) -> np.ndarray | None:
        return self._detector.noise_powers

    def push(self, samples: np.ndarray) -> Pulses:
        self._blocks.append(samples)
        pulses = self._detector.push(samples)
        return self._advance(pulses, self._detector.settled)

    def finish(self) -> Pulses:
        return self._advance(self._detector.finish(), FOREVER)

    def _advance(self, pulses: Pulses, settled: int) -> Pulses:
        """Searches the records that are whole, and forgets the sound that no later one needs."""
        pulses, settled = self._in_order.push(pulses, settled)
        self._waiting += filter(self._begins_a_record, one_by_one(pulses))
        echoes: list[Pulses] = []
        while self._waiting and self._waiting[0].sample + self._after < settled:
            if len(self._blocks) > 1:
                self._blocks = deque([np.concatenate(self._blocks)])
            pulse = self._waiting.popleft()
            echoes += self._echoes_of(pulse, self._listening) if self._listening else [self._heard(pulse)]
        self.settled = (self._waiting[0].sample if self._waiting else settled) - self._before
        while self._blocks and self._kept + len(self._blocks[0]) <= self.settled:
            self._kept += len(self._blocks.popleft())
        if self._blocks and self._kept < self.settled:
            self._blocks[0], self._kept = self._blocks[0][self.settled - self._kept :], self.settled
        return joined(echoes)

    def _begins_a_record(self, pulse: Pulse) -> bool:
        """Whether a pulse is an outgoing one. In passive listening every pulse has a record."""
        if not (listening := self._listening):
            return True
        if listening.click_channel not in (None, pulse.channel) or pulse.snr_db < LEAST_CLICK_SNR_DB:
            return False
        pings = self._pings[pulse.channel]
        while pings and pings[0].sample < pulse.sample - listening.recent:
            pings.popleft()
        for ping in pings:
            listened_for = pulse.sample - ping.sample <= listening.gate[1]
            if pulse.power < ping.power * (NEXT_PING if listened_for else 1 / FAR_WEAKER_ON_A_SHARED_CHANNEL):
                return False
        pings.append(pulse)
        return True

    def _heard(self, pulse: Pulse) -> Pulses:
        """A pulse of passive listening, unless it was a spike."""
        start, stop = max(self._kept, pulse.sample - self._before), pulse.sample + self._after
        earliest = max(pulse.sample - self._finder.reach, self._taken_until.get(pulse.channel, 0))
        gate = min(earliest, pulse.sample - self._slack) - start, pulse.sample + self._slack - start
        record = self._search(pulse.channel, start, stop, gate)
        if record.power < LEFT_OF_A_SPIKE * pulse.power:
            return {}
        self._taken_until[pulse.channel] = pulse.sample + self._finder.reach
        return self._echo(record, pulse.snr_db)

    def _echoes_of(self, ping: Pulse, listening: Listening) -> list[Pulses]:
        """A ping's echo on each channel that has one. A record stops short of the next ping."""
        start = max(self._kept, ping.sample - self._before)
        around = ping.sample - max(listening.gate[0], self._slack) - start, ping.sample + self._slack - start
        outgoing = self._search(ping.channel, start, ping.sample + 2 * self._slack, around)
        if outgoing.power < LEFT_OF_A_SPIKE * ping.power:
            return []
        sent = start + int(outgoing.found.onsets[0])
        rise = ping.sample - sent
        following = (other.sample for other in self._waiting if other.channel == ping.channel)
        stop = min(ping.sample + self._after, next(following, FOREVER) - 3 * max(rise, 0))
        shared = listening.click_channel is None
        gate = max(listening.gate[0], 2 * rise * shared), listening.gate[1]
        echoes = []
        for channel in [ping.channel] if shared else sorted({*self._channels} - {ping.channel}):
            record = self._search(channel, sent, max(stop, sent + self._slack), gate)
            heard, onsets, powers, noises = record.found
            if not heard[0]:
                continue
            if shared:  # The detector knows the noise far better than one record shows it.
                echoes.append(self._echo(record, ping.snr_db + 10 * math.log10(record.power / ping.power)))
            else:
                echoes.append(self._echo(record, decibels(2 * powers / noises)[0]))
            if listening.metres_a_sample:
                echoes[-1]["range_m"] = (onsets * listening.metres_a_sample).round(4)
        listening.clicks += 1
        listening.echoes += len(echoes)
        if listening.on_ping:
            listening.on_ping(sent, ping.channel, {echo["channel"].item() for echo in echoes})
        return echoes

    def _search(self, channel: int, start: int, stop: int, gate: tuple[float, float]) -> _Record:
        """Looks for an echo in one record, from whose start the gate counts."""
        sound = self._blocks[0]
        raw = sound[None, start - self._kept : stop - self._kept, self._channels.index(channel)]
        raw = raw / np.float32(full_scale(sound))
        cleaned = self._finder.cleaned(raw)
        found = self._finder.find(cleaned, gate)
        return _Record(channel, start, raw, cleaned, found, found.powers[0] * full_scale(sound) ** 2)

    def _echo(self, record: _Record, snr_db: float) -> Pulses:
        onsets = record.found.onsets
        return {
            "sample": record.start + onsets,
            "channel": np.array([record.channel]),
            "power": np.array([record.power]),
            "snr_db": np.array([snr_db]).round(1),
            "clipped": abs(cut_around(record.raw, onsets, self._cut)).max(axis=1) >= CLIPPING,
            "cut": cut_around(record.cleaned, onsets, self._cut),
        }
