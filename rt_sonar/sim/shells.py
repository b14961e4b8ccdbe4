"""A plane wave scattered by an endless, fluid-filled elastic tube at broadside, by modal series.

Time runs as exp(−iωt). Frequencies may be complex, with an imaginary part that is not negative.
"""

from itertools import combinations

import numpy as np
from msgspec import Struct
from scipy import special


class Material(Struct, frozen=True):
    """Density in kg/m³ and wave speeds in m/s. A fluid has no shear wave."""

    density: float
    speed: float
    shear_speed: float = 0.0


class Shell(Struct, frozen=True):
    """A tube of outer radius `radius_m`, with the fluids on either side of its wall."""

    radius_m: float
    thickness_m: float
    outside: Material
    wall: Material
    inside: Material

    def form_function(self, frequency_hz: np.ndarray) -> np.ndarray:
        """The far-field echo, timed from the front wall. For a large rigid cylinder it tends to 1."""
        ka = 2 * np.pi * frequency_hz * self.radius_m / self.outside.speed
        modes = self.modes(frequency_hz)
        order = np.arange(len(modes))
        weights = np.where(order, 2, 1) * (-1.0) ** order
        echo: np.ndarray = 2 / np.sqrt(1j * np.pi * ka) * (weights @ modes) * np.exp(2j * ka)
        return echo

    def modes(self, frequency_hz: np.ndarray) -> np.ndarray:
        """Orders × frequencies: the Aₙ for which the pressure outside goes as Jₙ(kr) + Aₙ Hₙ(kr)."""
        omega = 2 * np.pi * frequency_hz.astype(complex)
        outer_m, inner_m = self.radius_m, self.radius_m - self.thickness_m
        ka = omega * outer_m / self.outside.speed
        last_order = np.abs(ka) + 4 * np.abs(ka) ** (1 / 3) + 3
        wanted = np.arange(int(last_order.max()) + 1)[:, None] <= last_order

        outer_motion, outer_stress, outer_shear = self._wall_waves(omega * outer_m, wanted)
        inner_motion, inner_stress, inner_shear = self._wall_waves(omega * inner_m, wanted)
        core, core_slope = _bessel(omega * inner_m / self.inside.speed, wanted)
        loaded = inner_stress * core_slope[0] + self.inside.density * inner_motion * core[0]

        # Neither face bears shear and the core loads the inner one. That fixes the mix of the wall's
        # four waves, and so the outer face's stress and motion, up to a common factor.
        inner_face = _minors(loaded, inner_shear)[::-1] * np.array([1, -1, 1, 1, -1, 1])[:, None]
        stress = (_minors(outer_stress, outer_shear) * inner_face).sum(axis=0)
        motion = (_minors(outer_motion, outer_shear) * inner_face).sum(axis=0)

        water, water_slope = _bessel(ka, wanted)
        first_kind, second_kind = stress * water_slope + self.outside.density * motion * water
        modes = np.zeros(wanted.shape, complex)
        modes[wanted] = -first_kind / (first_kind + 1j * second_kind)
        return modes

    def _wall_waves(self, omega_r: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, ...]:
        """r × radial motion, radial stress / ω² and, up to a factor, shear stress, at the radius r.

        Each has four rows: compression waves of the first and second kind, then shear waves.
        """
        n, column = np.nonzero(wanted)
        p, dp = _bessel(omega_r / self.wall.speed, wanted)
        s, ds = _bessel(omega_r / self.wall.shear_speed, wanted)
        inertia = (omega_r[column] / self.wall.shear_speed) ** 2 / 2
        motion = np.concatenate([dp, n * s])
        stress = np.concatenate([(n * n - inertia) * p - dp, n * (ds - s)]) * (self.wall.density / inertia)
        shear = np.concatenate([n * (p - dp), (inertia - n * n) * s + ds])
        return motion, stress, shear


def _minors(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """The six 2×2 determinants of two rows of four, from which Laplace's rule builds a 4×4 one."""
    return np.array([upper[i] * lower[j] - upper[j] * lower[i] for i, j in combinations(range(4), 2)])


def _bessel(x: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows Jₙ(x) and Yₙ(x), and x times their derivatives, where `wanted` (orders × len(x)) is true.

    Recurrences, each in its stable direction, are many times quicker than scipy for every order.
    """
    orders, step = len(wanted), 2 / x
    both = np.empty((2, orders + 1, len(x)), complex)
    j, y = both
    ratio = np.zeros_like(x)  # Jₙ / Jₙ₋₁, which forgets its start as n falls
    reach = max(orders, np.abs(x).max())
    for n in range(int(reach + 6 * reach ** (1 / 3)), 0, -1):
        ratio = 1 / (n * step - ratio)
        if n <= orders:
            j[n] = ratio
    y[0], y[1] = special.yv(0, x), special.yv(1, x)
    j[0] = step / np.pi / (ratio * y[0] - y[1])  # by the Wronskian
    np.cumprod(j, axis=0, out=j)
    with np.errstate(over="ignore", invalid="ignore"):  # only in orders far above those wanted
        for n in range(1, orders):
            y[n + 1] = n * step * y[n] - y[n - 1]
    order, column = np.nonzero(wanted)
    flat, index = both.reshape(2, -1), order * len(x) + column
    values = flat.take(index, axis=1)
    return values, order * values - x[column] * flat.take(index + len(x), axis=1)
