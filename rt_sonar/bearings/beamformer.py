"""From the sound around a pulse on every hydrophone to its direction, and to one cut that is clearer."""

import numpy as np

from rt_sonar.bearings.correlation import Correlator
from rt_sonar.bearings.direction import CANDIDATES, MOST_COST, plane_waves
from rt_sonar.bearings.geometry import Geometry
from rt_sonar.dsp.pulses import Pulses

# Delays are looked for beyond what the places allow, since only that can show the places to be wrong.
BEYOND_APERTURE = 1.05
BEYOND_M = 0.1
STEERED_LIKENESS = 0.8  # a hydrophone that is less like the reference would blur the pulse
UNLIKENESS_COST = 0.6  # turns unlikeness into the difference in cost that makes a candidate e times likelier
SAMPLES_AT_ONCE = 1 << 17  # to bound the memory, and to stay in the processor's cache


class Beamformer:
    """Takes stretches of `size` samples, with the reference hydrophone's first highlight `before` samples in.

    `band` is in cycles a sample, and `cut` is as the detector takes it. The pulse is looked for up to `reach`
    samples earlier and later on the other hydrophones.
    """

    def __init__(self, geometry: Geometry, band: tuple[float, float], cut: tuple[int, int]) -> None:
        self.geometry, self.band, (lead, self._length) = geometry, band, cut
        self.reach = round(BEYOND_APERTURE * geometry.aperture + BEYOND_M * geometry.samples_per_m)
        self._correlator = Correlator(band, self._length, self.reach)
        self.size = self._correlator.size
        self._cycles = geometry.aperture * sum(band) / 2
        self.before = self.reach + lead
        self.at_once = max(1, SAMPLES_AT_ONCE // (len(geometry) * self.size))

    def steer(self, stretches: np.ndarray, noises: np.ndarray, references: np.ndarray) -> Pulses:
        """Takes float32 pulses × hydrophones × samples, and the mean squared envelope of each one's noise.

        It gives the column `cut`, and those that later steps read. For `Continuity`, each candidate
        direction has its angles, its chance, and the cycles by which it delays the sound across the array.
        For `ArrayCheck` there are the best one's `cost`, the reference's `peak_db` over its noise, and each
        hydrophone's `heard` and `delays`. `Crowding` reads `crowded`.
        """
        ramp = np.linspace(0, 1, self.size, dtype=np.float32)
        # A stretch that starts and ends at zero has no edges to ring.
        stretches = stretches - stretches[..., :1] - (stretches[..., -1:] - stretches[..., :1]) * ramp
        scales = np.sqrt(noises, dtype=np.float32)[..., None]
        spectra = np.fft.rfft(stretches / scales, norm="forward")

        crests = self._correlator.crests(spectra, references)
        waves = plane_waves(self.geometry, crests, references)
        used, fits = crests.likeness > 0, waves.costs[:, :1] <= MOST_COST
        crest = (waves.crest * fits)[..., None]
        delays, gains = (np.take_along_axis(each, crest, 2)[..., 0] for each in (crests.delays, crests.gains))
        cuts = self._summed(spectra, delays, gains * (crests.likeness >= STEERED_LIKENESS))

        # The less alike the hydrophones' waveforms are, the less a difference in cost says.
        unlike = np.vecdot(1 - crests.likeness**2, used) / used.sum(axis=1) ** 2
        chances = np.exp((waves.costs[:, :1] - waves.costs) / (UNLIKENESS_COST * unlike[:, None] + 1e-6))
        dimensions = waves.dimensions[:, None] * (waves.costs <= MOST_COST)
        angles = self.geometry.angles(waves.seen, waves.blind[:, None], dimensions).round(2) + 0.0
        angles[0] %= 360
        known = np.isfinite(angles[0])
        return {
            "cut": cuts * scales[np.arange(len(cuts)), references],
            "candidate_angles": np.moveaxis(angles, 0, -1),
            "candidate_chances": chances / chances.sum(axis=1, keepdims=True) * (known & known[:, :1]),
            "candidate_cycles": waves.seen * self._cycles,
            "crowded": crests.crowded,
            "cost": waves.costs[:, 0],
            "peak_db": crests.peak_db,
            "heard": crests.heard,
            "delays": np.where(used, delays, waves.arrivals * fits),
        }

    def undirected(self, pulses: int) -> Pulses:
        """The columns of `steer`, but for `cut`, for pulses that the array did not hear."""
        return {
            "candidate_angles": np.full((pulses, CANDIDATES, 2), np.nan),
            "candidate_chances": np.zeros((pulses, CANDIDATES)),
            "candidate_cycles": np.zeros((pulses, CANDIDATES, 3)),
            "crowded": np.zeros(pulses, bool),
            "cost": np.zeros(pulses),
            "peak_db": np.zeros(pulses),
            "heard": np.zeros((pulses, len(self.geometry)), bool),
            "delays": np.zeros((pulses, len(self.geometry))),
        }

    def _summed(self, spectra: np.ndarray, delays: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Lines the hydrophones up with the reference and adds them, at the reference's amplitude.

        Each is weighted by its signal over its noise (maximal-ratio combining), so a poor one does no harm.
        """
        weights = gains / np.vecdot(gains, gains)[:, None]
        phases = delays[..., None] * (2 * np.pi * np.fft.rfftfreq(self.size)).astype(np.float32)
        shifts = np.empty_like(spectra)
        shifts.real, shifts.imag = np.cos(phases), np.sin(phases)
        summed = np.fft.irfft((spectra * shifts * weights[..., None]).sum(axis=1), self.size)
        return summed[:, self.reach : self.reach + self._length] * self.size
