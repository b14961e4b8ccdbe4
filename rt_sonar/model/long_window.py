"""The window of an echo that lasts for milliseconds, and the front end that keeps its shape in time."""

import math
from functools import cached_property, lru_cache
from typing import Annotated, ClassVar, Self

import numpy as np
from msgspec import Meta

from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.dsp.trigger import POINTS, Trigger
from rt_sonar.model.front_end import FrontEndBase, require_resolved
from rt_sonar.settings import LONGEST_PULSE_S, MAX_RATE_HZ, Rate

MAX_LENGTH = 1 << 19  # The longest window at the highest rate.
NARROWEST = 1 / 4000  # the narrowest and lowest band, as a share of the source's rate
LEAD = 0.1  # of an echo's length: the least that a window holds before its onset
POINTS_A_HERTZ = 3  # envelope points a second, for each hertz of the band
WINDOWS_AN_EPOCH = 4  # An echo must fill under half an epoch, or it would be taken for the noise.
MOST_SLOW_CYCLES = 64  # that are removed from a window as rumble
MOST_VALUES = 512  # in a response
RANGE_DB = 30  # A response shows what lies within about this much of its peak.
AT_ONCE = 1 << 20  # values of the filters' outputs

Seconds = Annotated[float, Meta(ge=0, le=1000)]
Hertz = Annotated[float, Meta(ge=1, le=MAX_RATE_HZ)]


class LongWindow(FrontEndBase, frozen=True, kw_only=True):
    """The front end of `--model none --pulse-length`: it cuts windows, and gives no response.

    If a model's training records began with the outgoing pulse, `listening_s` says when that has died away
    and when the records end. Echoes are then looked for only in between. A model that `needs_range` has
    learnt only from windows that were cut already, and so knows nothing of the outgoing pulse.
    """

    is_long: ClassVar[bool] = True

    rate_hz: Rate
    length: Annotated[int, Meta(ge=32, le=MAX_LENGTH)]
    onset: Annotated[int, Meta(ge=0)]
    listening_s: tuple[Seconds, Seconds] | None = None
    needs_range: bool = False

    @classmethod
    def lasting(cls, echo_s: float, rate_hz: int, rise_s: float = 0) -> Self:
        """The window that holds an echo of this length from its onset, and its rise to that."""
        after = min(echo_s, LONGEST_PULSE_S) * rate_hz
        onset = round(min(max(LEAD * after, rise_s * rate_hz), after))
        return cls(rate_hz=rate_hz, length=32 * math.ceil((onset + after) / 32), onset=onset)

    def trigger(self, rate_hz: int, band_hz: tuple[float, float]) -> Trigger:
        low_hz, high_hz = band_hz
        require_resolved(low_hz, high_hz, rate_hz, NARROWEST)
        step = max(1, round(rate_hz / (high_hz - low_hz) / POINTS_A_HERTZ))
        frames = math.ceil(self.length * rate_hz / self.rate_hz / (POINTS * step))
        return Trigger.for_band(
            low_hz / rate_hz, high_hz / rate_hz, step, max(7, frames), WINDOWS_AN_EPOCH * frames
        )

    def clean(self, windows: np.ndarray, low_hz: float) -> np.ndarray:
        return without_rumble(
            windows, self.rate_hz, min(low_hz, MOST_SLOW_CYCLES * self.rate_hz / self.length)
        )

    def describe(self) -> str:
        return f"echoes of {1000 * self.length / self.rate_hz:.3g} ms at {self.rate_hz} Hz"


@lru_cache(maxsize=4)
def taper(length: int) -> np.ndarray:
    """Fades both ends of a window, so that whatever it cuts through does not spread over the spectrum."""
    inside = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    gains: np.ndarray = np.sin(np.pi / 2 * np.clip(inside / (LEAD / 2 * length), 0, 1)) ** 2
    return gains


def compressed(powers: np.ndarray) -> np.ndarray:
    """The logarithm of each row's powers over a floor that lies `RANGE_DB` under its peak, as float32."""
    floors = powers.max(axis=1, keepdims=True) * 10 ** (-RANGE_DB / 10) + np.finfo(powers.dtype).tiny
    responses: np.ndarray = np.log1p(powers / floors).astype(np.float32)
    return responses


class Spectrogram(LongWindow, frozen=True, kw_only=True, dict=True, tag="spectrogram"):
    """The log power of `filters` Gaussian filters, evenly spaced over a band, in `frames` spans of time.

    With few filters and many frames it is each filter's envelope, and with one frame it is the spectrum. A
    response holds the lowest filter's frames first. It does not depend on the echo's level.
    """

    low_hz: Hertz
    high_hz: Hertz
    filters: Annotated[int, Meta(ge=1)]
    frames: Annotated[int, Meta(ge=1)]

    def __post_init__(self) -> None:
        if not self.low_hz < self.high_hz <= self.rate_hz / 2:
            raise ValueError("the filters must lie below half the rate")
        if self.filters * self.frames > MOST_VALUES or self.onset >= self.length:
            raise ValueError("the response is too large, or the onset lies outside the window")

    @property
    def centres_hz(self) -> np.ndarray:
        return np.linspace(self.low_hz, self.high_hz, 2 * self.filters + 1)[1::2].repeat(self.frames)

    @property
    def kind(self) -> str:
        return "spectrum" if self.frames == 1 else "envelope"

    def describe(self) -> str:
        filters = f"{self.filters} filter{'s' * (self.filters > 1)}"
        heard = (
            f"spectrum through {filters}"
            if self.frames == 1
            else f"envelope at {self.frames} times in {filters}"
        )
        return f"{super().describe()}, as their {heard}"

    def respond(self, windows: np.ndarray) -> np.ndarray:
        return compressed(self._mean_powers(windows))

    def powers(self, responses: np.ndarray) -> np.ndarray:
        powers: np.ndarray = np.expm1(responses)
        return powers

    def _mean_powers(self, windows: np.ndarray) -> np.ndarray:
        """Each filter's mean power in each frame, as echoes × values."""
        bins, weights, points = self._bank
        powers = np.empty((len(windows), self.filters * self.frames))
        at_once = max(1, AT_ONCE // max(self.filters * points, self.length))
        for start in range(0, len(windows), at_once):
            spectra = np.fft.rfft(windows[start : start + at_once] * taper(self.length))[:, bins] * weights
            outputs = np.fft.ifft(spectra, points) if self.frames > 1 else spectra
            squares = outputs.real**2 + outputs.imag**2
            powers[start : start + at_once] = squares.reshape(len(squares), powers.shape[1], -1).mean(axis=2)
        return powers

    @cached_property
    def _bank(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Each filter's bins and their weights, and the points at which its output is found."""
        bin_hz, centres_hz = self.rate_hz / self.length, self.centres_hz[:: self.frames, None]
        sigma_hz = max(0.4 * (self.high_hz - self.low_hz) / self.filters, 0.5 * bin_hz)
        reach = math.ceil(3 * sigma_hz / bin_hz)
        bins = np.rint(centres_hz / bin_hz).astype(int) + np.arange(-reach, reach + 1)
        weights = np.exp(-0.5 * ((bins * bin_hz - centres_hz) / sigma_hz) ** 2)
        weights *= (bins > 0) & (bins <= self.length // 2)
        return bins.clip(0, self.length // 2), weights, self.frames * math.ceil(bins.shape[1] / self.frames)
