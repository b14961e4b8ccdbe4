"""Active sonar: tells outgoing clicks from echoes, and pairs each click with its echo."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

# A pulse this many times weaker than the loudest recent one is no outgoing click.
FAR_WEAKER_ON_A_SHARED_CHANNEL = 20.0
FAR_WEAKER_ON_A_CLICK_CHANNEL = 100.0
RECENT_S = 0.1
LEAST_CLICK_SNR_DB = 20.0  # on a shared channel
BOUNCE_S = 0.005  # a weaker pulse so soon after a click is that click again, off the surface or a wall
BOUNCE_WEAKER = 1.5
ECHO_WEAKER = 10.0  # on a shared channel, a pulse nearer its click's power is a bounce too


@dataclass
class _Click:
    sample: int
    power: float
    in_range: list[np.void] = field(default_factory=list)


@dataclass
class _Clicker:
    """What has been heard of the clicks on one channel."""

    loudest: deque[tuple[int, float]] = field(default_factory=deque)  # recent pulses, in falling power
    listening: deque[_Click] = field(default_factory=deque)  # clicks whose range has not passed yet


class Ranging:
    """Takes pulses in time order and returns, for each click, the strongest pulse in range on each channel.

    A pulse in range of several clicks belongs to the latest. `click_column` is the channel that hears the
    clicks; None means that each hears its own. Two channels may hear one click `overlap` samples apart.
    """

    def __init__(
        self,
        range_m: tuple[float, float],
        metres_a_sample: float,
        rate_hz: int,
        click_column: int | None,
        overlap: int,
    ) -> None:
        self._metres_a_sample, self._click_column, self._overlap = metres_a_sample, click_column, overlap
        self._nearest, self._farthest = (metres / metres_a_sample for metres in range_m)
        self._recent = RECENT_S * rate_hz + 2 * self._farthest
        self._bounce = min(BOUNCE_S * rate_hz, self._farthest)
        self._clickers: defaultdict[int, _Clicker] = defaultdict(_Clicker)
        self.clicks = self.echoes = 0

    def push(self, pulses: np.ndarray | None, settled: int) -> tuple[np.ndarray | None, int]:
        """The echoes of the clicks whose range has passed, and the sample before which no more will come."""
        echoes: list[np.void] = []
        for pulse in pulses if pulses is not None else ():
            sample, column = int(pulse["sample"]), int(pulse["channel"])
            hearer = column if self._click_column is None else self._click_column
            clicker = self._clickers[hearer]
            echoes += self._passed(clicker, sample)
            if column == hearer and self._is_click(clicker, sample, pulse):
                self._add_click(clicker, _Click(sample, float(pulse["power"])))
            elif column != self._click_column:
                self._consider(clicker, sample, pulse)
        earliest = settled
        for clicker in self._clickers.values():
            echoes += self._passed(clicker, settled)
            waiting = (int(click.in_range[0]["sample"]) for click in clicker.listening if click.in_range)
            earliest = min(earliest, next(waiting, earliest))
        self.echoes += len(echoes)
        return np.array(echoes, echoes[0].dtype) if echoes else None, earliest

    def _is_click(self, clicker: _Clicker, sample: int, pulse: np.void) -> bool:
        loudest, power = clicker.loudest, float(pulse["power"])
        while loudest and loudest[0][0] < sample - self._recent:
            loudest.popleft()
        while loudest and loudest[-1][1] <= power:
            loudest.pop()
        loudest.append((sample, power))
        last = clicker.listening[-1] if clicker.listening else None
        if last and sample - last.sample <= self._bounce and power * BOUNCE_WEAKER < last.power:
            return False
        if self._click_column is not None:
            return power * FAR_WEAKER_ON_A_CLICK_CHANNEL > loudest[0][1]
        return (
            power * FAR_WEAKER_ON_A_SHARED_CHANNEL > loudest[0][1] and pulse["snr_db"] >= LEAST_CLICK_SNR_DB
        )

    def _add_click(self, clicker: _Clicker, click: _Click) -> None:
        for earlier in clicker.listening:  # another channel may have heard this click a moment sooner
            while earlier.in_range and earlier.in_range[-1]["sample"] >= click.sample - self._overlap:
                earlier.in_range.pop()
        clicker.listening.append(click)
        self.clicks += 1

    def _consider(self, clicker: _Clicker, sample: int, pulse: np.void) -> None:
        for click in reversed(clicker.listening):
            delay = sample - click.sample
            if delay <= self._overlap or delay > self._farthest:
                return
            if delay >= self._nearest:
                if self._click_column is not None or pulse["power"] * ECHO_WEAKER < click.power:
                    pulse["range_m"] = delay * self._metres_a_sample
                    click.in_range.append(pulse)
                return

    def _passed(self, clicker: _Clicker, sample: int) -> list[np.void]:
        """The echoes of the clicks that no pulse from `sample` on can change."""
        echoes: list[np.void] = []
        while clicker.listening and sample > clicker.listening[0].sample + self._farthest + self._overlap:
            by_power = sorted(clicker.listening.popleft().in_range, key=lambda echo: float(echo["power"]))
            echoes += {int(echo["channel"]): echo for echo in by_power}.values()
        return echoes
