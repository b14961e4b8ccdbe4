"""Synthetic trains of things that are none of the targets, from which a model learns `unknown`."""

import numpy as np

from rt_sonar.events.internal import ENVELOPE
from rt_sonar.model.front_end import CLICK_LENGTH, FrontEnd
from rt_sonar.training.augment.draws import each_echo, log_uniform, ripples

CLICK, HIGHLIGHTS, TONE, BURST, NOTHING = KINDS = range(5)
SHARES = (0.32, 0.14, 0.3, 0.18, 0.06)
KNOCKS = 0.12  # the share that lies at the band's foot or below it, as most of the sea's transients do


def unknown_windows(
    rng: np.random.Generator, lengths: np.ndarray, window: FrontEnd, band: tuple[float, float]
) -> np.ndarray:
    """Clicks, echoes of several highlights, tones and sweeps, bursts of noise, and nothing at all.

    They are free of noise, with peaks near 1. `band` is in cycles a sample.
    """
    trains, echoes, stretch = len(lengths), int(lengths.sum()), window.length / CLICK_LENGTH
    kinds = rng.choice(KINDS, trains, p=SHARES)
    kind = np.repeat(kinds, lengths)

    def sometimes(chance: float, values: np.ndarray) -> np.ndarray:
        return each_echo(values * (rng.random(trains) < chance), lengths)

    def wobbling(values: np.ndarray) -> np.ndarray:
        wobble = each_echo(rng.uniform(0, 0.1, trains) * (kinds != TONE), lengths)
        factors: np.ndarray = np.exp(wobble * rng.standard_normal((echoes, 1), np.float32))
        factors *= each_echo(values, lengths)
        return factors

    centres = rng.uniform(0.6 * band[0], min(1.15 * band[1], 0.48), trains)
    # Tones and clicks in the thick of the band are the ones that could pass for a target.
    central = rng.random(trains) < 0.5
    centres[central] = rng.triangular(band[0], np.mean(band), band[1], central.sum())
    knocks = rng.random(trains) < KNOCKS
    centres[knocks] = rng.uniform(0.5, 1.1, knocks.sum()) * band[0]
    cycles = log_uniform(rng, 0.3, 2.5, trains) * np.where(rng.random(trains) < 0.65, 1, 4)
    centre, width = wobbling(centres), wobbling(cycles / centres)
    sweep = sometimes(0.3, rng.normal(0, 0.001, trains) * centres)
    lasting = each_echo(log_uniform(rng, 20, 400 * stretch, trains) * np.isin(kinds, (TONE, BURST)), lengths)
    phase = rng.random((echoes, 1), np.float32)

    def pulse(t: np.ndarray, rows: np.ndarray, carrier: np.ndarray | None = None) -> np.ndarray:
        if carrier is None:
            carrier = np.cos(2 * np.pi * ((centre[rows] + sweep[rows] * t) * t + phase[rows]))
        outside = (t - t.clip(0, lasting[rows])) / width[rows]
        waves: np.ndarray = carrier * np.exp(-np.minimum(outside * outside, 30))
        return waves

    t = np.arange(window.length, dtype=np.float32) - window.onset
    windows: np.ndarray = np.zeros((echoes, window.length), np.float32)
    tonal, several, bursts = kind < BURST, kind == HIGHLIGHTS, kind == BURST
    late = sometimes(0.5, rng.random(trains)) * width  # a slow pulse is found before its peak
    windows[tonal] = pulse(t - late[tonal], tonal)
    for chance in (1, 0.4):
        delay = sometimes(1, rng.uniform(6, 130 * stretch, trains))
        gain = sometimes(chance, rng.uniform(-1.2, 1.2, trains))
        windows[several] += gain[several] * pulse(t - (late + delay)[several], several)
    # A burst that is the same every time is the echo of something rough.
    same = sometimes(0.4, np.ones(trains))[:, 0] > 0
    draws = np.where(same, np.repeat(np.cumsum(lengths) - 1, lengths), np.arange(echoes))[bursts]
    distinct, draws = np.unique(draws, return_inverse=True)
    windows[bursts] = pulse(
        t, bursts, rng.standard_normal((len(distinct), window.length), np.float32)[draws] / 2
    )
    return windows


def unknown_envelopes(rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
    """Flat, rough, rolling and single-peaked envelopes, and empty ones."""
    trains, bands = len(lengths), np.linspace(0, 1, ENVELOPE)

    def sometimes(chance: float, low: float, high: float) -> np.ndarray:
        values: np.ndarray = log_uniform(rng, low, high, trains) * (rng.random(trains) < chance)
        return values[:, None]

    waves = ripples(6, ENVELOPE)
    shapes = sometimes(0.5, 0.1, 1.5) * rng.standard_normal((trains, len(waves))) @ waves
    shapes -= (sometimes(0.4, 3, 100) * (bands - rng.random((trains, 1)))) ** 2
    shapes += sometimes(0.5, 0.1, 1.5) * rng.standard_normal((trains, ENVELOPE))
    envelopes: np.ndarray = np.exp(np.maximum(shapes - shapes.max(axis=1, keepdims=True), -30))
    envelopes += sometimes(0.5, 1e-3, 0.3)
    envelopes *= rng.random((trains, 1)) > 0.02
    return np.repeat(envelopes.astype(np.float32), lengths, axis=0)
