"""From the sound around a pulse on every hydrophone to its direction, and to one cut that is clearer."""

import numpy as np

from rt_sonar.bearings.correlation import Correlator
from rt_sonar.bearings.direction import plane_waves
from rt_sonar.bearings.geometry import Geometry
from rt_sonar.dsp.pulses import Pulses

# Delays are looked for beyond what the places allow, since only that can show the places to be wrong.
BEYOND_APERTURE = 1.05
BEYOND_M = 0.3
STEERED_LIKENESS = 0.8  # a hydrophone that is less like the reference would blur the pulse
SAMPLES_AT_ONCE = 1 << 17  # to bound the memory, and to stay in the processor's cache


class Beamformer:
    """Takes stretches of `size` samples, with the reference hydrophone's first highlight `before` samples in.

    `band` is in cycles a sample, and `cut` is as the detector takes it. The pulse is looked for up to `reach`
    samples earlier and later on the other hydrophones.
    """

    def __init__(self, geometry: Geometry, band: tuple[float, float], cut: tuple[int, int]) -> None:
        self.geometry, (lead, self._length) = geometry, cut
        self.reach = round(BEYOND_APERTURE * geometry.aperture + BEYOND_M * geometry.samples_per_m)
        self._correlator = Correlator(band, self._length, self.reach)
        self.size = self._correlator.size
        self.before = self.reach + lead
        self.at_once = max(1, SAMPLES_AT_ONCE // (len(geometry) * self.size))

    def steer(self, stretches: np.ndarray, noises: np.ndarray, references: np.ndarray) -> Pulses:
        """Takes float32 pulses × hydrophones × samples, and the mean squared envelope of each one's noise.

        It gives the columns `bearing_deg`, `elevation_deg` and `cut`, and those that `ArrayCheck` reads:
        `fits`, and for each hydrophone `heard` and its `delays` after the reference.
        """
        ramp = np.linspace(0, 1, self.size, dtype=np.float32)
        # A stretch that starts and ends at zero has no edges to ring.
        stretches = stretches - stretches[..., :1] - (stretches[..., -1:] - stretches[..., :1]) * ramp
        scales = np.sqrt(noises, dtype=np.float32)[..., None]
        spectra = np.fft.rfft(stretches / scales, norm="forward")

        crests = self._correlator.crests(spectra, references)
        waves = plane_waves(self.geometry, crests, references)
        heard = crests.likeness > 0
        crest = (waves.crest * waves.fits[:, None])[..., None]
        delays, heights = (np.take_along_axis(each, crest, 2)[..., 0] for each in crests[:2])
        cuts = self._summed(spectra, delays, heights * (crests.likeness >= STEERED_LIKENESS))
        angles = self.geometry.angles(waves.seen, waves.blind, waves.dimensions * waves.fits).round(2)
        return {
            "bearing_deg": angles[0] % 360,
            "elevation_deg": angles[1] + 0.0,
            "cut": cuts * scales[np.arange(len(cuts)), references],
            "fits": waves.fits,
            "heard": heard,
            "delays": np.where(heard, delays, waves.arrivals * waves.fits[:, None]),
        }

    def _summed(self, spectra: np.ndarray, delays: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """Lines the hydrophones up with the reference and adds them, at the reference's amplitude.

        Each is weighted by its signal over its noise (maximal-ratio combining), so a poor one does no harm.
        """
        weights = (heights / np.vecdot(heights, heights)[:, None]).astype(np.float32)
        phases = (delays[..., None] * (2 * np.pi * np.fft.rfftfreq(self.size))).astype(np.float32)
        shifts = np.empty_like(spectra)
        shifts.real, shifts.imag = np.cos(phases), np.sin(phases)
        summed = np.fft.irfft((spectra * shifts * weights[..., None]).sum(axis=1), self.size, norm="forward")
        return summed[:, self.reach : self.reach + self._length]
