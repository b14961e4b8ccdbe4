"""Ties a count of samples to one of the host's clocks."""

from collections import deque

WINDOW_S = 10.0


class SampleClock:
    """Says when a sample was taken, from when samples arrived.

    Samples arrive late by a varying delay and never early, so the promptest arrival is nearest the truth.
    Only the last `window_s` count, so it follows an ADC's drift and a step of the host's clock.
    Until the first arrival, `sample` is taken to lie at `time_s`.
    """

    def __init__(self, rate_hz: int, sample: int, time_s: float, window_s: float = WINDOW_S) -> None:
        self._rate_hz, self._window_s = rate_hz, window_s
        self._zero_s = time_s - sample / rate_hz
        # Each arrival's time, and the time of sample 0 that it implies. Both ascend: a sliding minimum.
        self._promptest: deque[tuple[float, float]] = deque()

    def arrived(self, until: int, time_s: float) -> None:
        """Notes that all samples before `until` had come by `time_s`."""
        zero_s, promptest = time_s - until / self._rate_hz, self._promptest
        while promptest and promptest[-1][1] >= zero_s:
            promptest.pop()
        promptest.append((time_s, zero_s))
        while promptest[0][0] < time_s - self._window_s:
            promptest.popleft()
        self._zero_s = promptest[0][1]

    def time_of(self, sample: int) -> float:
        return self._zero_s + sample / self._rate_hz

    def sample_at(self, time_s: float) -> int:
        return round((time_s - self._zero_s) * self._rate_hz)
