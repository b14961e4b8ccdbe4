"""Tells sound that was resampled from a lower rate, whose upper frequencies hold nothing of the sea."""

from statistics import fmean

import numpy as np

from rt_sonar.dsp.arrays import decibels

USUAL_RATES_HZ = (8000, 16_000, 22_050, 32_000, 44_100, 48_000, 88_200, 96_000, 192_000, 250_000)
SPECTRUM = 1024  # samples in each of the spectra
NEEDED = 16 * SPECTRUM
CLIFF_DB = 20
NOTCH_DB = 15
TAPER = np.blackman(SPECTRUM).astype(np.float32)


def upsampled_from(samples: np.ndarray, rate_hz: int, top_hz: float) -> int | None:
    """The rate that `NEEDED` samples seem to come from, if that is too low to hold `top_hz`.

    A good resampler leaves a cliff at half that rate. Interpolation leaves images, with a notch at the rate.
    """
    frames = samples.reshape(-1, SPECTRUM).astype(np.float32)
    spectra = np.abs(np.fft.rfft((frames - frames.mean()) * TAPER, norm="forward")) ** 2
    quietest = np.sort(spectra, axis=0)[: len(spectra) * 3 // 4]  # without the clicks
    levels: list[float] = decibels(quietest.mean(axis=0)).tolist()

    def between(low_hz: float, high_hz: float) -> list[float]:
        return levels[round(low_hz / rate_hz * SPECTRUM) : round(high_hz / rate_hz * SPECTRUM) + 1]

    cliffs_db: dict[int, float] = {}
    notched: list[int] = []
    for old_hz in (usual for usual in USUAL_RATES_HZ if rate_hz / 64 < usual < top_hz / 0.58):
        # Of two rates that are near each other, the right one has the steeper edge.
        edge_db = fmean(between(0.42 * old_hz, 0.46 * old_hz)) - fmean(between(0.55 * old_hz, 0.58 * old_hz))
        if min(between(0.35 * old_hz, 0.42 * old_hz)) - max(between(0.58 * old_hz, top_hz)) > CLIFF_DB:
            cliffs_db[old_hz] = edge_db
        elif 1.4 * old_hz < rate_hz / 2:
            sides_db = (fmean(between(low * old_hz, (low + 0.1) * old_hz)) for low in (0.65, 1.3))
            if min(sides_db) - between(old_hz, old_hz)[0] > NOTCH_DB:
                notched.append(old_hz)
    # Interpolation leaves notches at the rate's multiples too.
    return min(notched) if notched else max(cliffs_db, key=cliffs_db.__getitem__, default=None)


def is_louder_below(cuts: np.ndarray, rate_hz: int, band_hz: tuple[float, float]) -> np.ndarray:
    """Whether each row of pulses × samples has more power below the band than in it.

    In upsampled sound, such a pulse is an image that interpolation left, or a leak through the trigger.
    """
    length = cuts.shape[1]
    powers = np.abs(np.fft.rfft((cuts - cuts.mean(axis=1, keepdims=True)) * np.hanning(length))) ** 2
    low, high = (round(edge_hz / rate_hz * length) for edge_hz in band_hz)
    louder: np.ndarray = powers[:, :low].sum(axis=1) > powers[:, low : high + 1].sum(axis=1)
    return louder
