import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.sim.shells import Material, Shell

# Target strengths in dB re 1 m² of cylinders 70 mm long and 10 mm in radius, at broadside. From Jech et al.,
# J. Acoust. Soc. Am. 138, 3742 (2015), as tabulated by the echoSMs authors (MIT licence).
BENCHMARK_HZ = np.array([12e3, 38e3, 120e3, 200e3, 300e3])
BENCHMARK_DB = {
    "rigid": [-38.75, -33.62, -27.47, -24.99, -22.97],
    "pressure release": [-35.29, -31.54, -26.93, -24.76, -23.02],
    "gas": [-35.3, -31.56, -26.92, -24.75, -23.01],
    "weakly scattering": [-89.79, -84.8, -113.36, -78.86, -78.28],
}
WATER = Material(1026.8, 1477.3)
STEEL = Material(7900, 5790, 3100)
NO_WALL = 1e-12, Material(1000, 2000, 600)
LIMITS = {
    "rigid": (0.005, Material(1e12, 5790, 3100), WATER),
    "pressure release": (*NO_WALL, Material(1e-6, 345)),
    "gas": (*NO_WALL, Material(1.24, 345)),
    "weakly scattering": (*NO_WALL, Material(1028.9, 1480.3)),
}


@pytest.mark.parametrize("kind", BENCHMARK_DB)
def test_limiting_cases_give_the_published_target_strengths(kind):
    thickness_m, wall, inside = LIMITS[kind]
    form = Shell(0.01, thickness_m, WATER, wall, inside).form_function(BENCHMARK_HZ)
    ka = 2 * np.pi * BENCHMARK_HZ * 0.01 / WATER.speed
    length_m = 0.07 * np.sqrt(ka / np.pi) / 2 * np.abs(form)
    assert 20 * np.log10(length_m) == pytest.approx(BENCHMARK_DB[kind], abs=0.015)


fluids = st.builds(Material, st.floats(1, 2000), st.floats(300, 2000))
solids = st.builds(Material, st.floats(800, 9000), st.floats(1900, 6500), st.floats(400, 1300))


@given(st.floats(0.005, 0.3), solids, fluids)
def test_every_mode_conserves_energy(thickness_m, wall, inside):
    modes = Shell(1, thickness_m, WATER, wall, inside).modes(np.geomspace(10, 20_000, 25))
    assert np.abs(1 + 2 * modes) == pytest.approx(1, abs=1e-9)
    assert (np.abs(modes).max(axis=0) > 0).all()


def test_a_wall_of_water_without_shear_is_invisible():
    wall = Material(WATER.density, WATER.speed, shear_speed=5)
    form = Shell(1, 0.1, WATER, wall, WATER).form_function(np.linspace(500, 3000, 6) + 20j)
    assert np.abs(form).max() < 0.01


def test_a_thin_ring_breathes_at_its_ring_frequency():
    air = Material(1.2, 343)
    frequency_hz = np.linspace(700, 1000, 3001)
    breathing = Shell(1, 0.01, air, STEEL, Material(1e-6, 343)).modes(frequency_hz)[0]
    plate_speed = 2 * STEEL.shear_speed * np.sqrt(1 - (STEEL.shear_speed / STEEL.speed) ** 2)
    resonance_hz = frequency_hz[np.abs(np.diff(breathing)).argmax()]
    assert resonance_hz == pytest.approx(plate_speed / (2 * np.pi * 0.995), rel=0.001)


def test_a_large_rigid_cylinder_is_a_mirror():
    mirror = Shell(1, 0.5, WATER, Material(1e12, 5790, 3100), WATER)
    assert mirror.form_function(np.array([20e3, 25e3])) == pytest.approx([1, 1], abs=0.02)
