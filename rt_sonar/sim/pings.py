"""A chirp's returns from a steel cylinder or a rough rock.

Lengths are in target radii, so that one model serves every chirp. Time runs as exp(−iωt).
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import fft

from rt_sonar.model.chirp import Chirp
from rt_sonar.sim.shells import Material, Shell

KA = 55.6  # at the chirp's centre, as Gorman and Sejnowski give it
LENGTH = 3.0
WATER = Material(1025.0, 1500.0)
STEEL = Material(7900.0, 5790.0, 3100.0)
AIR = Material(1.2, 343.0)

_CROSSINGS_PER_SWEEP = 11  # of the target's width, at least: its response then ends a third of a sweep late
_DRIFT_RAD = np.radians(0.2)  # rms, from ping to ping
_RINGING_LOSS = 0.2  # nepers for each radius that sound in water would travel
_SHADING = 0.6  # nepers, from the cylinder's near end to its far one
_FACETS = 40

Response = Callable[[np.ndarray, float], np.ndarray]  # of ka and the aspect in radians from broadside


def returns(rng: np.random.Generator, target: str, chirp: Chirp, pings: int) -> Iterator[np.ndarray]:
    """One new object at one drifting aspect. Each return is a window as `chirp` lays them out.

    Its strongest highlight, the specular return, is a sweep of amplitude 1.
    """
    sweep = chirp.replica(chirp.rate_hz).real
    size = fft.next_fast_len(2 * chirp.length, real=True)
    sent = fft.rfft(np.append(np.zeros(chirp.onset), sweep), size)
    power = np.abs(sent) ** 2
    ka_per_hz = min(KA / np.mean(chirp.band_hz), np.pi * chirp.duration_s / _CROSSINGS_PER_SWEEP)
    ka = fft.rfftfreq(size, 1 / chirp.rate_hz) * ka_per_hz

    response = TARGETS[target](rng, ka_per_hz * chirp.band_hz[1])
    for aspect in rng.uniform(-np.pi / 4, np.pi / 4) + rng.normal(0, _DRIFT_RAD, pings).cumsum():
        echo = response(ka, aspect).conj()  # numpy's time runs as exp(+iωt)
        specular = np.abs(fft.ifft(power * echo, size, norm="forward")).max() / power.sum()
        yield fft.irfft(sent * echo / specular, size)[: chirp.length].astype(np.float32)


def _cylinder(rng: np.random.Generator, highest_ka: float) -> Response:
    """A thick, air-filled steel tube: each slice answers the wave across its axis as an endless tube."""
    radius, length = rng.uniform(0.97, 1.03), LENGTH * rng.uniform(0.9, 1.1)
    shell = Shell(radius, 0.2 * rng.uniform(0.97, 1.03), WATER, STEEL, AIR)
    grid = np.linspace(0, 1.1 * highest_ka, 400)
    across = shell.form_function((grid + 1j * _RINGING_LOSS) * WATER.speed / (2 * np.pi))

    def response(ka: np.ndarray, aspect: float) -> np.ndarray:
        along = 2j * ka * length * abs(np.sin(aspect)) - _SHADING
        echo: np.ndarray = (
            np.sqrt(ka) * np.interp(ka * np.cos(aspect), grid, across) * np.expm1(along) / along
        )
        return echo

    return response


def _rock(rng: np.random.Generator, highest_ka: float) -> Response:
    """A rough glint from the nearest face, then facets that each send a beam narrowing with frequency."""
    along = rng.uniform(-LENGTH / 2, LENGTH / 2, _FACETS)
    behind = rng.uniform(0, 1, _FACETS)
    facing = rng.uniform(-np.pi / 2, np.pi / 2, _FACETS)
    width = rng.lognormal(np.log(1 / highest_ka), 0.7, _FACETS)
    strength = rng.normal(0, 0.2, _FACETS)
    roughness = rng.uniform(0.75, 1.15) / highest_ka

    def response(ka: np.ndarray, aspect: float) -> np.ndarray:
        depth = LENGTH / 2 * abs(np.sin(aspect)) + along * np.sin(aspect) + behind * np.cos(aspect)
        spread = width * np.sin(facing - aspect)
        facets = zip(strength * np.cos(facing - aspect), depth, spread, strict=True)
        scatter = sum(level * np.exp(2j * ka * late - (ka * wide) ** 2) for level, late, wide in facets)
        echo: np.ndarray = (1 + scatter) * np.exp(-2 * (ka * roughness) ** 2)
        return echo

    return response


TARGETS = {"cylinder": _cylinder, "rock": _rock}
