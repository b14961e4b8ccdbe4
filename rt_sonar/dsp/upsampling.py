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

    found: list[tuple[float, int]] = []
    for old_hz in (usual for usual in USUAL_RATES_HZ if rate_hz / 64 < usual < top_hz / 0.58):
        # Of two rates that are near each other, the right one has the steeper edge.
        edge_db = fmean(between(0.42 * old_hz, 0.46 * old_hz)) - fmean(between(0.55 * old_hz, 0.58 * old_hz))
        if min(between(0.35 * old_hz, 0.42 * old_hz)) - max(between(0.58 * old_hz, top_hz)) > CLIFF_DB:
            found.append((edge_db, old_hz))
        elif 1.4 * old_hz < rate_hz / 2:
            sides_db = (fmean(between(low * old_hz, (low + 0.1) * old_hz)) for low in (0.65, 1.3))
            if (notch_db := min(sides_db) - between(old_hz, old_hz)[0]) > NOTCH_DB:
                found.append((notch_db + 1e9 / old_hz, old_hz))  # It has notches at its multiples too.
    return max(found)[1] if found else None
