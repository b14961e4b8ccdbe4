"""Tells sound that was resampled from a lower rate, whose upper frequencies hold nothing of the sea."""

from statistics import fmean

import numpy as np

from rt_sonar.dsp.arrays import decibels

USUAL_RATES_HZ = (8000, 16_000, 22_050, 32_000, 44_100, 48_000, 88_200, 96_000, 192_000, 250_000)
SPECTRUM = 1024  # samples in each of the spectra
NEEDED = 16 * SPECTRUM
CLIFF_DB = 20
NOTCH_DB = 15
NOTCH_SIDES = (0.3, 0.18)  # distances from the notch, in rates. Sound resampled twice has only near images.
LEAST_STEPS = 100
ON_THE_BEAT = 0.6  # Steps that are rounded to whole samples keep their beat this well, at the least.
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

    def notch_db(at_hz: int, apart: float) -> float:
        sides = (between((side - 0.05) * at_hz, (side + 0.05) * at_hz) for side in (1 - apart, 1 + apart))
        return min(map(fmean, sides)) - between(at_hz, at_hz)[0]

    cliffs_db: dict[int, float] = {}
    notched: list[int] = []
    for old_hz in (usual for usual in USUAL_RATES_HZ if rate_hz / 64 < usual < top_hz / 0.58):
        # Of two rates that are near each other, the right one has the steeper edge.
        edge_db = fmean(between(0.42 * old_hz, 0.46 * old_hz)) - fmean(between(0.55 * old_hz, 0.58 * old_hz))
        if min(between(0.35 * old_hz, 0.42 * old_hz)) - max(between(0.58 * old_hz, top_hz)) > CLIFF_DB:
            cliffs_db[old_hz] = edge_db
        elif any(notch_db(old_hz, n) > NOTCH_DB for n in NOTCH_SIDES if (1.05 + n) * old_hz < rate_hz / 2):
            notched.append(old_hz)
    if notched:
        return min(notched)  # Interpolation leaves notches at the rate's multiples too.
    return max(cliffs_db, key=cliffs_db.__getitem__) if cliffs_db else _held_from(samples, rate_hz)


def _held_from(samples: np.ndarray, rate_hz: int) -> int | None:
    """The rate of sound whose samples were repeated, so that its value steps only on that rate's beat."""
    steps = np.flatnonzero(samples[1:] != samples[:-1])
    for old_hz in USUAL_RATES_HZ:
        fits = LEAST_STEPS <= len(steps) <= len(samples) * old_hz / rate_hz + 1 and 2 * old_hz <= rate_hz
        if fits and abs(np.exp(2j * np.pi * old_hz / rate_hz * steps).mean()) > ON_THE_BEAT:
            return old_hz
    return None


def are_images(cuts: np.ndarray, rate_hz: int, old_hz: int, band_hz: tuple[float, float]) -> np.ndarray:
    """Whether each row of pulses × samples is only what a pulse below the band leaves in it.

    It is if it has less power in the band than in those lower frequencies that upsampling from `old_hz`
    mirrors into the band. Still lower ones do not count, so a ship's noise cannot hide a true click.
    """
    length = cuts.shape[1]
    powers = np.abs(np.fft.rfft((cuts - cuts.mean(axis=1, keepdims=True)) * np.hanning(length))) ** 2
    mirrored, low, high = (round(hz / rate_hz * length) for hz in (max(0, old_hz - band_hz[1]), *band_hz))
    louder: np.ndarray = powers[:, mirrored:low].sum(axis=1) > powers[:, low : high + 1].sum(axis=1)
    return louder
