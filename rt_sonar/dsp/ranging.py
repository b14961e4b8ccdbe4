"""Active sonar: tells outgoing clicks from echoes, and pairs each click with its echo."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rt_sonar.dsp.pulses import Pulse, Pulses, joined, one_by_one, taken

# A pulse this many times weaker than the loudest recent one is no outgoing click.
FAR_WEAKER_ON_A_SHARED_CHANNEL = 20.0
FAR_WEAKER_ON_A_CLICK_CHANNEL = 100.0
RECENT_S = 0.1
LEAST_CLICK_SNR_DB = 20.0  # on a shared channel
BOUNCE_S = 0.005  # a weaker pulse so soon after a click is that click again, off the surface or a wall
BOUNCE_WEAKER = 1.5
ECHO_WEAKER = 10.0  # on a shared channel, a pulse nearer its click's power is a bounce too

# It is told the sample and the channel of each outgoing pulse, and the channels that heard its echo.
OnPing = Callable[[int, int, set[int]], None]


class _Candidate(NamedTuple):
    """A pulse within range of a click. `columns` holds just that pulse, with its `range_m`."""

    pulse: Pulse
    columns: Pulses


@dataclass
class _Click:
    sample: int
    channel: int
    power: float
    in_range: list[_Candidate] = field(default_factory=list)


@dataclass
class _Clicker:
    """What has been heard of the clicks on one channel."""

    loudest: deque[tuple[int, float]] = field(default_factory=deque)  # recent pulses, in falling power
    listening: deque[_Click] = field(default_factory=deque)  # clicks whose range has not passed yet


class Ranging:
    """The step that keeps, for each outgoing click, the strongest pulse in range on each channel.

    A pulse in range of several clicks belongs to the latest. `click_channel` is the channel that hears the
    clicks; None means that each hears its own. Two channels may hear one click `overlap` samples apart.
    Echoes come out click by click, which is not quite time order.
    """

    def __init__(
        self,
        range_m: tuple[float, float],
        metres_a_sample: float,
        rate_hz: int,
        click_channel: int | None,
        overlap: int,
        on_ping: OnPing | None = None,
    ) -> None:
        self._metres_a_sample, self._click_channel, self._overlap = metres_a_sample, click_channel, overlap
        self._nearest, self._farthest = (metres / metres_a_sample for metres in range_m)
        self._recent = RECENT_S * rate_hz + 2 * self._farthest
        self._bounce = min(BOUNCE_S * rate_hz, self._farthest)
        self._clickers: defaultdict[int, _Clicker] = defaultdict(_Clicker)
        self._on_ping = on_ping
        self.clicks = self.echoes = 0

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        echoes: list[Pulses] = []
        for row, pulse in enumerate(one_by_one(pulses)):
            clicker = self._clickers[self._click_channel or pulse.channel]
            echoes += self._passed(clicker, pulse.sample)
            if self._click_channel in (None, pulse.channel) and self._is_click(clicker, pulse):
                self._add_click(clicker, _Click(pulse.sample, pulse.channel, pulse.power))
            elif pulse.channel != self._click_channel and (click := self._click_of(clicker, pulse)):
                range_m = np.array([round((pulse.sample - click.sample) * self._metres_a_sample, 4)])
                click.in_range.append(
                    _Candidate(pulse, taken(pulses, slice(row, row + 1)) | {"range_m": range_m})
                )
        earliest = settled
        for clicker in self._clickers.values():
            echoes += self._passed(clicker, settled)
            waiting = (click.in_range[0].pulse.sample for click in clicker.listening if click.in_range)
            earliest = min(earliest, next(waiting, earliest))
        self.echoes += len(echoes)
        return joined(echoes), earliest

    def _is_click(self, clicker: _Clicker, pulse: Pulse) -> bool:
        loudest, sample, power = clicker.loudest, pulse.sample, pulse.power
        while loudest and loudest[0][0] < sample - self._recent:
            loudest.popleft()
        while loudest and loudest[-1][1] <= power:
            loudest.pop()
        loudest.append((sample, power))
        last = clicker.listening[-1] if clicker.listening else None
        if last and sample - last.sample <= self._bounce and power * BOUNCE_WEAKER < last.power:
            return False
        if self._click_channel is not None:
            return power * FAR_WEAKER_ON_A_CLICK_CHANNEL > loudest[0][1]
        return power * FAR_WEAKER_ON_A_SHARED_CHANNEL > loudest[0][1] and pulse.snr_db >= LEAST_CLICK_SNR_DB

    def _add_click(self, clicker: _Clicker, click: _Click) -> None:
        for earlier in clicker.listening:  # another channel may have heard this click a moment sooner
            while earlier.in_range and earlier.in_range[-1].pulse.sample >= click.sample - self._overlap:
                earlier.in_range.pop()
        clicker.listening.append(click)
        self.clicks += 1

    def _click_of(self, clicker: _Clicker, pulse: Pulse) -> _Click | None:
        """The latest click that the pulse can be an echo of."""
        for click in reversed(clicker.listening):
            delay = pulse.sample - click.sample
            if delay <= self._overlap or delay > self._farthest:
                break
            if delay >= self._nearest:
                return click if self._click_channel or pulse.power * ECHO_WEAKER < click.power else None
        return None

    def _passed(self, clicker: _Clicker, sample: int) -> list[Pulses]:
        """The echoes of the clicks that no pulse from `sample` on can change."""
        echoes: list[Pulses] = []
        while clicker.listening and sample > clicker.listening[0].sample + self._farthest + self._overlap:
            click = clicker.listening.popleft()
            by_power = sorted(click.in_range, key=lambda echo: echo.pulse.power)
            strongest = {echo.pulse.channel: echo.columns for echo in by_power}
            echoes += strongest.values()
            if self._on_ping:
                self._on_ping(click.sample, click.channel, {*strongest})
        return echoes
