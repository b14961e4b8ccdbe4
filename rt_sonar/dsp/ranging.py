"""Active sonar: tells outgoing clicks from echoes, and pairs each click with its echo."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

FAR_LOUDER = 10.0  # in power: a pulse this far under a recent one is not an outgoing click
LEAST_CLICK_SNR_DB = 20.0  # on a channel that clicks share with echoes
MEMORY_S = 0.1


@dataclass
class _Clicker:
    """What has been heard of the clicks on one channel."""

    loudest: deque[tuple[int, float]] = field(default_factory=deque)  # recent pulses, in falling power
    click: int | None = None
    in_range: list[np.void] = field(default_factory=list)


class Ranging:
    """Takes pulses in time order and returns, for each click, the strongest pulse in range on each channel.

    An echo belongs to the latest click. `click_column` is the channel that hears the clicks; None means
    that each channel hears its own. `overlap` is how many samples apart two channels may hear one click.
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
        self._nearest, self._farthest = (
            max(overlap, range_m[0] / metres_a_sample),
            range_m[1] / metres_a_sample,
        )
        self._memory = MEMORY_S * rate_hz + 2 * self._farthest
        self._clickers: dict[int, _Clicker] = {}
        self.clicks = 0

    def push(self, pulses: np.ndarray | None, settled: int) -> tuple[np.ndarray | None, int]:
        """The echoes of the clicks whose range has passed, and the sample before which no more will come."""
        echoes: list[np.void] = []
        for pulse in pulses if pulses is not None else ():
            sample, column = int(pulse["sample"]), int(pulse["channel"])
            hearer = column if self._click_column is None else self._click_column
            clicker = self._clickers.setdefault(hearer, _Clicker())
            if column == hearer and self._is_click(clicker, sample, pulse):
                clicker.in_range = [
                    echo for echo in clicker.in_range if echo["sample"] < sample - self._overlap
                ]
                echoes += self._close(clicker)
                clicker.click = sample
                self.clicks += 1
            elif column != self._click_column:
                self._consider(clicker, sample, pulse)
        for clicker in self._clickers.values():
            if clicker.click is not None and settled > clicker.click + self._farthest + self._overlap:
                echoes += self._close(clicker)
        waiting = [
            int(clicker.in_range[0]["sample"]) for clicker in self._clickers.values() if clicker.in_range
        ]
        return np.array(echoes, echoes[0].dtype) if echoes else None, min([settled, *waiting])

    def _is_click(self, clicker: _Clicker, sample: int, pulse: np.void) -> bool:
        loudest, power = clicker.loudest, float(pulse["power"])
        while loudest and loudest[0][0] < sample - self._memory:
            loudest.popleft()
        while loudest and loudest[-1][1] <= power:
            loudest.pop()
        loudest.append((sample, power))
        clear = self._click_column is not None or pulse["snr_db"] >= LEAST_CLICK_SNR_DB
        return bool(clear and power * FAR_LOUDER > loudest[0][1])

    def _consider(self, clicker: _Clicker, sample: int, pulse: np.void) -> None:
        if clicker.click is not None and self._nearest <= sample - clicker.click <= self._farthest:
            pulse["range_m"] = (sample - clicker.click) * self._metres_a_sample
            clicker.in_range.append(pulse)

    @staticmethod
    def _close(clicker: _Clicker) -> list[np.void]:
        by_power = sorted(clicker.in_range, key=lambda echo: float(echo["power"]))
        clicker.click, clicker.in_range = None, []
        return list({int(echo["channel"]): echo for echo in by_power}.values())
