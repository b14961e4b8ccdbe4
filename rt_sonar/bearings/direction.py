"""Chooses one crest on every hydrophone at once, so that together they form a plane wave.

A choice costs what its crests lack of the highest ones, plus the misfit of their delays to the nearest plane
wave. A crest that is a cycle off costs little in height, but no direction explains it together with the
others. Only crests are tried, so the work does not grow with the aperture, as a grid of directions would.
"""

from typing import NamedTuple

import numpy as np

from rt_sonar.bearings.correlation import CRESTS, Crests
from rt_sonar.bearings.geometry import Geometry

# Places, the speed of sound and the wave's flatness are never exact. This much misfit is usual:
SLACK_OF_APERTURE = 0.01
SLACK_M = 0.0005
MISFIT_COST = 0.01  # of that usual misfit, as a share of a crest's height
MOST_COST = 0.07  # for each hydrophone; beyond it, no direction explains the pulse
CANDIDATES = 6
NEWTON_STEPS = 3


class Waves(NamedTuple):
    """The plane waves that explain each pulse best.

    `seen` and `costs` are pulses × `CANDIDATES`, the best first. `seen`, `blind` and `dimensions` are as
    `Geometry.angles` takes them. `crest` is the best wave's choice on each hydrophone, and `arrivals` are
    that wave's own delays.
    """

    seen: np.ndarray
    costs: np.ndarray
    blind: np.ndarray
    dimensions: np.ndarray
    crest: np.ndarray
    arrivals: np.ndarray


def plane_waves(geometry: Geometry, crests: Crests, references: np.ndarray) -> Waves:
    """Finds each pulse's wave from the hydrophones that are of use for it."""
    rows, used = np.arange(len(references)), crests.likeness > 0
    counts = used.sum(axis=1)
    offsets = geometry.places - geometry.places[references, None]
    slack = SLACK_OF_APERTURE * geometry.aperture + SLACK_M * geometry.samples_per_m
    misfit_cost = MISFIT_COST / slack**2

    # From here on, arrays are pulses × hydrophones × trials.
    lacks = 1 - crests.heights / np.maximum(crests.heights.max(axis=2, keepdims=True), 1e-20)
    trials = _trial_delays(offsets * used[..., None], crests.delays, geometry.dimensions)
    chosen = _nearest_crests(trials, crests.delays, lacks, misfit_cost)
    at = chosen + np.arange(0, lacks.size, CRESTS).reshape(*used.shape, 1)
    shares = (used / counts[:, None])[:, None]
    delays = crests.delays.take(at).astype(np.float64)
    delays -= shares @ delays

    centred = (offsets - shares @ offsets) * used[..., None]
    spreads, axes = np.linalg.eigh(centred.mT @ centred)
    spanned = geometry.spans(spreads / counts[:, None])
    along = centred @ axes * spanned[:, None]
    toward = _unit_least_squares(-along.mT @ delays, spreads, spanned)
    costs = (shares @ (lacks.take(at) + misfit_cost * (delays + along @ toward) ** 2))[:, 0]
    costs *= (counts / np.maximum(counts - 1, 1))[:, None]  # The reference's own crest costs nothing.

    best, costs = _cheapest(costs, (chosen * used[..., None]).mT @ CRESTS ** np.arange(len(geometry)))
    seen = toward[rows[:, None], :, best] @ axes.mT
    arrivals = -np.vecdot(offsets, seen[:, :1])
    return Waves(seen, costs, axes[..., 0], spanned.sum(axis=1), chosen[rows, :, best[:, 0]], arrivals)


def _cheapest(costs: np.ndarray, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cheapest trials that ended in different `choices`, and their costs: infinite where too few did."""
    rows, trials, least = np.arange(len(costs)), [], []
    for _ in range(CANDIDATES):
        trials.append(best := costs.argmin(axis=1))
        least.append(costs[rows, best])
        costs = np.where(choices == choices[rows, best, None], np.inf, costs)
    return np.transpose(trials), np.transpose(least)


def _trial_delays(offsets: np.ndarray, delays: np.ndarray, dimensions: int) -> np.ndarray:
    """Every hydrophone's delay, for each way to choose crests on the few hydrophones that fix a wave.

    Each of those is the farthest from the line or plane of the ones before (Gram-Schmidt, with pivoting).
    """
    rows = np.arange(len(offsets))
    trials = np.zeros((*offsets.shape[:2], 1))
    for _ in range(dimensions):
        pivots = np.vecdot(offsets, offsets).argmax(axis=1)
        axis = offsets[rows, pivots, None]
        parts = np.vecdot(offsets, axis) / (np.vecdot(axis, axis) + 1e-9)
        offsets = offsets - parts[..., None] * axis
        surprises = delays[rows, pivots, :, None] - trials[rows, pivots, None]
        trials = trials[:, :, None] + parts[..., None, None] * surprises[:, None]
        trials = trials.reshape(*offsets.shape[:2], -1)
    return trials


def _nearest_crests(
    trials: np.ndarray, delays: np.ndarray, lacks: np.ndarray, misfit_cost: float
) -> np.ndarray:
    """For each trial delay, the crest that costs least."""
    trials = trials.astype(np.float32)
    chosen, least = np.zeros(trials.shape, np.int8), np.full(trials.shape, np.inf, np.float32)
    for crest in range(CRESTS):
        costs = lacks[..., crest, None] + misfit_cost * (trials - delays[..., crest, None]) ** 2
        np.maximum(chosen, (costs < least) * np.int8(crest), out=chosen)
        np.minimum(least, costs, out=least)
    return chosen


def _unit_least_squares(moments: np.ndarray, spreads: np.ndarray, spanned: np.ndarray) -> np.ndarray:
    """Solves `spreads × vector = moments` as nearly as a unit vector can, along the principal axes.

    Where an axis is not `spanned`, the vector may be shorter: the rest of it lies along that axis. Newton's
    method finds the Lagrange multiplier, as in a trust-region step.
    """
    spreads = np.where(spanned, spreads, 1e30)[..., None]
    least = np.where(spanned.all(axis=1), -np.inf, 0)[:, None, None]
    moments = moments + np.copysign(1e-9, moments) * spanned[..., None]
    least = np.maximum((abs(moments) + 1e-6 - spreads).max(axis=1, keepdims=True), least)
    multiplier = np.maximum(least, 0)
    for _ in range(NEWTON_STEPS):
        scales = 1 / (spreads + multiplier)
        squares = (moments * scales) ** 2 + 1e-30
        length, slope = squares.sum(axis=1, keepdims=True), (squares * scales).sum(axis=1, keepdims=True)
        multiplier = np.maximum(multiplier + (np.sqrt(length) - 1) * length / slope, least)
    vectors: np.ndarray = moments / (spreads + multiplier)
    return vectors
