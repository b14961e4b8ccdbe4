"""Augments spectral envelopes, so that a network never meets the same return twice."""

import numpy as np

from rt_sonar.training.augment.draws import Augmented, each_echo, mixed
from rt_sonar.training.augment.synthetic_unknowns import unknown_envelopes

SPECKLE = 0.5  # nepers rms, at most, by which another target's bands differ
JITTER = 0.15  # of an envelope's rms amplitude


class EnvelopeAugmenter:
    """Jitters each band's amplitude: more so in bands that vary more in the data."""

    def __init__(self, envelopes: np.ndarray) -> None:
        spreads = _amplitudes(envelopes).std(axis=0) + np.float32(1e-6)
        self._jitter = JITTER * np.sqrt(spreads / spreads.mean())

    def augmented(
        self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray, labels: np.ndarray
    ) -> Augmented:
        return Augmented(self._jittered(rng, rows, lengths))

    def _jittered(self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        def by_train() -> np.ndarray:
            """Draws jitter that a whole train shares, since jitter from ping to ping averages out."""
            draws = rng.standard_normal((len(lengths), rows.shape[1]), np.float32) * (lengths > 1)[:, None]
            return np.repeat(draws, lengths, axis=0)

        varied: np.ndarray = _amplitudes(rows)
        jitter = rng.standard_normal(rows.shape, np.float32)
        if lengths.max() > 1:
            varied *= np.exp(each_echo(rng.uniform(0, SPECKLE, len(lengths)), lengths) * by_train())
            jitter = jitter * each_echo(np.where(lengths > 1, 0.5, 1), lengths) + by_train()
        varied += self._jitter * jitter
        varied *= varied
        return varied

    def unknowns(self, rng: np.random.Generator, lengths: np.ndarray) -> Augmented:
        """Draws unknown envelopes, and jitters most of them too, so that jitter does not mark a real one."""
        envelopes = unknown_envelopes(rng, lengths)
        jittered = each_echo(rng.random(len(lengths)) < 0.7, lengths)
        return mixed(
            rng, Augmented(np.where(jittered, self._jittered(rng, envelopes, lengths), envelopes)), lengths
        )


def _amplitudes(envelopes: np.ndarray) -> np.ndarray:
    """The envelopes' square roots, scaled to an rms of 1."""
    energies = envelopes.clip(0).astype(np.float64)
    amplitudes: np.ndarray = np.sqrt(energies / (energies.mean(axis=1, keepdims=True) + 1e-300))
    return amplitudes.astype(np.float32)
