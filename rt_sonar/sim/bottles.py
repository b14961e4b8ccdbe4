"""Dolphin-like clicks, and their echoes from polyethylene bottles of liquid."""

import numpy as np

from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.sim.shells import Material, Shell

RATE_HZ = 500_000
LIQUIDS = ("glycerol", "saline", "kerosene")

# Density in kg/m³, sound speed in m/s, and its change per °C
SEA_WATER = (1023.0, 1534.0, 2.4)
POLYETHYLENE = (900.0, 1950.0, -8.0)
POLYETHYLENE_SHEAR_SPEED = 540.0
CONTENTS = {
    "glycerol": (1260.0, 1904.0, -2.2),
    "saline": (1005.0, 1506.0, 2.4),
    "kerosene": (810.0, 1324.0, -3.6),
    "air": (1.2, 343.0, 0.6),
}

# A bottle rings for longer than any affordable FFT, and the tail would wrap round into the window.
# Spectra taken at complex frequencies are those of a signal that fades, which is undone afterwards.
_FFT = 2 * WINDOW
_FADE_PER_S = 6 * RATE_HZ / _FFT
_FREQUENCY_HZ = np.fft.rfftfreq(_FFT, 1 / RATE_HZ) + 1j * _FADE_PER_S / (2 * np.pi)


def echo_train(rng: np.random.Generator, liquid: str, echoes: int) -> np.ndarray:
    """One new bottle under one new clicker: echoes × 256, float32, free of noise, each with a peak of 1."""
    return clicks_and_echoes(rng, liquid, echoes)[1]


def clicks_and_echoes(rng: np.random.Generator, liquid: str, echoes: int) -> tuple[np.ndarray, np.ndarray]:
    """As `echo_train`, after the clicks that made the echoes, in windows of the same kind."""
    response = draw_bottle(rng, liquid).form_function(_FREQUENCY_HZ)
    clicks = _click_spectra(rng, echoes)
    return _windows(clicks), _windows(clicks * response)


def draw_bottle(rng: np.random.Generator, liquid: str) -> Shell:
    """A bottle of slightly uncertain size, at the temperature of the day."""
    warming_c = rng.uniform(-4, 4)

    def warmed(density: float, speed: float, per_c: float, shear_speed: float = 0.0) -> Material:
        return Material(density, speed + per_c * warming_c, shear_speed)

    return Shell(
        radius_m=0.035 * rng.uniform(0.97, 1.03),
        thickness_m=0.0012 * rng.uniform(0.85, 1.15),
        outside=warmed(*SEA_WATER),
        wall=warmed(*POLYETHYLENE, POLYETHYLENE_SHEAR_SPEED),
        inside=warmed(*CONTENTS[liquid]),
    )


def _click_spectra(rng: np.random.Generator, clicks: int) -> np.ndarray:
    """Gabor pulses, cos(2πft + φ) · exp(−(πt/τ)²), about one clicker's own f and τ."""
    f, each = _FREQUENCY_HZ, (clicks, 1)
    centre_hz = rng.uniform(85e3, 120e3) + rng.normal(0, 8e3, each)
    tau_s = rng.uniform(26e-6, 40e-6) * rng.lognormal(0, 0.12, each)
    phase = np.exp(1j * rng.uniform(0, 2 * np.pi, each))
    off_axis = rng.normal(0, 0.45, each)
    delay_s = (ONSET + rng.uniform(-0.5, 0.5, each)) / RATE_HZ
    pulse = (
        np.exp(-((tau_s * (f - centre_hz)) ** 2)) * phase + np.exp(-((tau_s * (f + centre_hz)) ** 2)) / phase
    )
    spectra: np.ndarray = pulse * np.exp(2j * np.pi * f * delay_s - (off_axis * f / 100e3) ** 2)
    return spectra


def _windows(spectra: np.ndarray) -> np.ndarray:
    faded = np.fft.irfft(spectra.conj())[:, :WINDOW]  # numpy's time runs as exp(+iωt)
    windows = faded * np.exp(_FADE_PER_S / RATE_HZ * np.arange(WINDOW))
    scaled: np.ndarray = windows / np.abs(windows).max(axis=1, keepdims=True)
    return scaled.astype(np.float32)
