"""Simulated scenes on arrays of hydrophones, and how far the told directions are from the truth."""

import numpy as np
from sounds import HISS, RATE_HZ, as_blocks, gabor, of, through

from rt_sonar.bearings.geometry import unit_vectors
from rt_sonar.events.messages import Echo
from rt_sonar.sim.company import with_company
from rt_sonar.sim.hydrophones import on_array
from rt_sonar.sim.scenes import porpoise_scene

PAIR = ((0, 0, 0), (0, -0.25, 0))
TRIANGLE = ((0, 0, 0), (0.2, 0, 0), (0.1, 0.17, 0))
TETRAHEDRON = ((0, 0, 0), (0.05, 0, 0), (0.025, 0.0433, 0), (0.025, 0.0144, 0.0408))
IRREGULAR = ((0, 0, 0), (0.3, 0, 0), (0, 0.1, 0), (0.05, 0.02, 0.6), (-0.2, 0.4, 0.1))


def scaled(places, factor):
    return tuple(tuple(factor * part for part in place) for place in places)


def add_click(samples, places, source_m, at, snr_db=30, **shape):
    """In place: a spherical wave, which peaks on the first hydrophone at sample `at`."""
    paths = np.linalg.norm(np.array(places) - source_m, axis=1) / 1500 * RATE_HZ
    for column, peak in enumerate(at + paths - paths[0]):
        near = np.arange(round(peak) - 200, round(peak) + 200)
        samples[near, column] += HISS * 10 ** (snr_db / 20) * gabor((near - peak) / RATE_HZ, **shape)
    return samples


def porpoises_on(places, seed=0, trains=2, snaps_per_s=20, snr_db=(38, 44), buzzing=0):
    """A scene of two porpoises at a time, and its samples."""
    rng = np.random.default_rng(seed)
    scene = porpoise_scene(rng, trains, snr_db=snr_db, buzzing=buzzing, pause_s=0.02, at_once=2)
    scene = on_array(with_company(scene, rng, snaps_per_s=snaps_per_s), rng, places)
    return scene, np.concatenate(list(scene.blocks()))


def echoes_of(samples, places, cuts=(), **settings):
    echoes = of(Echo, through(as_blocks(samples, cuts), hydrophones=places, **settings))
    return sorted(echoes, key=lambda echo: echo.sample)


def errors_deg(scene, echoes):
    """For each echo of a target, the angle between its direction and the true one; NaN if it has none."""
    errors = []
    for echo, target in zip(echoes, scene.truth().trains_at([echo.sample for echo in echoes]), strict=True):
        if target >= 0:
            true = scene.geometry.angles_toward(scene.toward(scene.trains[target], echo.sample)[None])[:, 0]
            told = np.nan if echo.bearing_deg is None else echo.bearing_deg, echo.elevation_deg or 0
            errors.append(np.arccos(np.clip(unit_vectors(*np.nan_to_num(true)) @ unit_vectors(*told), -1, 1)))
    return np.degrees(errors)
