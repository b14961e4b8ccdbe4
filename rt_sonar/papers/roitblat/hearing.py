"""The 1993 paper's two hearing tests, the audiogram and the frequency limens, for any filter bank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rt_sonar.model.cochlea import Cochlea

TRIALS = 10_000
NOISE = 0.01  # the most power that noise puts in a bin, where the tone puts 1
BEST_DB = 0.5  # under the best tone: the band of best hearing
HEARD_DB = 6  # under the best tone: the range of hearing, outside which there is no limen
# The paper gives no rule for limens. This turn of the response, in radians, is the one at which its bank has
# the dolphin's 800 Hz at 100 kHz. So the limens' shape is a result, and their level is not.
NOTICEABLE = 0.022
MIDDLE_HZ = (10e3, 100e3)  # where the limens' exponent is fitted


class PairedBins(Cochlea, frozen=True):
    """What the cochlea replaced: `count` averages of two adjacent FFT bins, from `low_hz` up."""

    @property
    def centres_hz(self) -> np.ndarray:
        centres_hz: np.ndarray = np.fft.rfftfreq(self.length, 1 / self.rate_hz) @ self.bank
        return centres_hz

    @cached_property
    def bank(self) -> np.ndarray:
        pairs = (np.arange(self.length // 2 + 1) - round(self.low_hz / self.rate_hz * self.length)) // 2
        weights: np.ndarray = (pairs[:, None] == np.arange(self.count)) / 2
        return weights


PAIRED_BINS = PairedBins(rate_hz=500_000, count=30, low_hz=31_000, high_hz=150_000, sigma_hz=1953.125)


@dataclass(frozen=True)
class HearingTests:
    """The curves have a value for each of `tones_hz`. A limen is NaN outside the range of hearing."""

    tones_hz: list[float]
    sensitivity_db: list[float]
    limens_hz: list[float]
    best_hz: tuple[float, float]
    heard_hz: tuple[float, float]
    limen_exponent: float


def examine(cochlea: Cochlea, rng: np.random.Generator) -> HearingTests:
    tones_hz, responses = tone_responses(cochlea)
    distances = audiogram(responses, rng)
    sensitivity_db = 10 * np.log10(distances / distances.max())
    limens_hz = limens(tones_hz, np.where(sensitivity_db[:, None] >= -HEARD_DB, responses, np.nan))
    middle = np.isfinite(limens_hz) & (tones_hz >= MIDDLE_HZ[0]) & (tones_hz <= MIDDLE_HZ[1])
    exponent = np.nan
    if middle.sum() > 2:
        exponent = np.polyfit(np.log(tones_hz[middle]), np.log(limens_hz[middle]), 1)[0]

    def within(level_db: float) -> tuple[float, float]:
        band_hz = tones_hz[sensitivity_db >= -level_db]
        return float(band_hz[0]), float(band_hz[-1])

    curves = tones_hz.tolist(), sensitivity_db.tolist(), limens_hz.tolist()
    return HearingTests(*curves, within(BEST_DB), within(HEARD_DB), float(exponent))


def tone_responses(cochlea: Cochlea) -> tuple[np.ndarray, np.ndarray]:
    """The FFT bins' frequencies, and the response to unit power at each, as bins × filters.

    Tones go through the front end itself, as a time gate widens every filter.
    """
    length = cochlea.length
    bins = np.arange(1, length // 2)
    phases = 2 * np.pi * np.outer(bins, np.arange(length)) / length
    powers = cochlea.respond(np.cos(phases)) + cochlea.respond(np.sin(phases))
    return bins * cochlea.rate_hz / length, powers.astype(np.float64) * 2 / length**2


def audiogram(responses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each bin, the mean distance between the response to noise, and to fresh noise with a tone."""
    alone, with_tone = rng.uniform(0, NOISE, (2, TRIALS, len(responses)))
    apart = (with_tone - alone) @ responses
    squares = (apart**2).sum(axis=1, keepdims=True) + 2 * apart @ responses.T + (responses**2).sum(axis=1)
    distances: np.ndarray = np.sqrt(squares).mean(axis=0)
    return distances


def limens(tones_hz: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """The change of frequency that turns the response by `NOTICEABLE`, whatever its level.

    The rate of turning is taken between the bins on either side.
    """
    directions = responses / np.linalg.norm(responses, axis=1, keepdims=True)
    turns = np.arccos(np.minimum((directions[2:] * directions[:-2]).sum(axis=1), 1))
    inner = NOTICEABLE * (tones_hz[2:] - tones_hz[:-2]) / np.where(turns > 0, turns, np.nan)
    return np.pad(inner, 1, constant_values=np.nan)
