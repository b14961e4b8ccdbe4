"""Compares the scatter of rt-sonar's directions with that of PAMGuard's delays, on a wild porpoise's clicks.

    python tools/compare_bearings.py CLICKS.npz

The file holds four-channel clips: `samples` (the clips end to end, samples × 4), `length` and `time_s` (each
clip's), `pamguard_delays_s` (for the pairs 01, 02, 03, 12, 13, 23) and `sample_rate_hz`. docs/arrays.md names
its source. The true directions are not known, so each click is measured against its own train's track.
"""

import sys
from itertools import combinations

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import theilslopes

from rt_sonar.bearings.geometry import unit_vectors
from rt_sonar.events.internal import Clicks, Source
from rt_sonar.events.messages import Closed, Echo
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Analysis

SOUND_SPEED = 1500
BAND_HZ = (70e3, 160e3)  # the porpoise model's
TRAIN_GAP_S, LEAST_CLICKS = 0.5, 10
# A triangle of 45 mm with an apex 78 mm from each corner, as PAMGuard's longest delays suggest.
ROUGH_M = np.array([0.045, 0.0225, 0.039, 0.0225, 0.013, 0.073])
DIFFERENCES = np.array([np.eye(4)[second] - np.eye(4)[first] for first, second in combinations(range(4), 2)])


def places_of(free):
    """Six numbers fix four places, but for a shift and a turn."""
    return np.array([[0, 0, 0], [free[0], 0, 0], free[3:], [free[1], free[2], 0]])


def solved(paths_m, places):
    """The least-squares vectors toward the clicks, which have length 1 if the delays suit the places."""
    return -paths_m @ np.linalg.pinv(DIFFERENCES @ places).T


def fitted_places(paths_m, peaks):
    """Fits the loudest quarter of the clicks, by those of PAMGuard's delays that add up round a triangle."""
    excess_m = paths_m - paths_m @ DIFFERENCES @ np.linalg.pinv(DIFFERENCES)
    used = (peaks > np.quantile(peaks, 0.75)) & (abs(excess_m).max(axis=1) < 0.002)

    def misfits(free):
        lengths = np.linalg.norm(solved(paths_m[used], places_of(free)), axis=1)
        return np.r_[(lengths - 1) / 0.02, (free - ROUGH_M) / 0.003]

    places = places_of(least_squares(misfits, ROUGH_M, loss="cauchy", x_scale=0.01).x)
    print(f"Places in mm, from {used.sum()} clicks: {(1000 * places).round(1).tolist()}")
    return places


def our_directions(clips, times_s, rate_hz, places):
    """The clips go through the pipeline as the clicks of a PAMGuard file do."""
    starts, lengths = np.rint(times_s * rate_hz).astype(np.int64), np.array([len(clip) for clip in clips])
    clicks = Clicks(
        Source("wild", rate_hz, 4, kind="clicks"),
        *(0, int(starts[-1] + lengths[-1]), 0.0, 0.0),
        np.tile([1, 2, 3, 4], len(clips)),
        *(column.repeat(4) for column in (starts, times_s, np.arange(len(clips)), lengths)),
        np.concatenate([clip.T.ravel() for clip in clips]),
    )
    pipeline = Pipeline.prepare(Analysis(model="none", band=BAND_HZ, hydrophones=places.tolist()))
    angles = np.full((len(clips), 2), np.nan)
    for batch in pipeline.analyse([clicks, Closed("wild")]):
        for echo in (message for message in batch.messages if isinstance(message, Echo)):
            angles[echo.uid] = np.array([echo.bearing_deg, echo.elevation_deg], float)
    return unit_vectors(*angles.T)


def scatter_deg(vectors, times_s):
    """Each click's angle from a robust straight track through its train."""
    lines = [theilslopes(part, times_s - times_s[0], method="joint") for part in vectors.T]
    track = np.transpose([line.intercept + line.slope * (times_s - times_s[0]) for line in lines])
    cosines = np.vecdot(track, vectors) / np.linalg.norm(track, axis=1) / np.linalg.norm(vectors, axis=1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def main(path):
    stored = np.load(path)
    clips, times_s = np.split(stored["samples"], stored["length"].cumsum()[:-1]), stored["time_s"]
    paths_m = stored["pamguard_delays_s"] * SOUND_SPEED
    places = fitted_places(paths_m, np.array([abs(clip).max() for clip in clips]))
    ours, theirs = (
        our_directions(clips, times_s, int(stored["sample_rate_hz"]), places),
        solved(paths_m, places),
    )
    theirs /= np.linalg.norm(theirs, axis=1, keepdims=True)
    told = np.isfinite(ours).all(axis=1)
    print(f"rt-sonar gives a direction for {told.sum()} of {len(clips)} clicks; both are measured on those.")

    trains = np.split(np.arange(len(clips)), np.flatnonzero(np.diff(times_s) > TRAIN_GAP_S) + 1)
    trains = [train for train in trains if len(train) >= LEAST_CLICKS]
    for name, some in (("All trains", trains), ("Every second train", trains[1::2])):
        some = [train[told[train]] for train in some if told[train].sum() >= LEAST_CLICKS / 2]
        print(f"{name} ({len(some)}, with {sum(map(len, some))} clicks):")
        for whose, vectors in (("rt-sonar", ours), ("PAMGuard's delays", theirs)):
            angles = np.concatenate([scatter_deg(vectors[train], times_s[train]) for train in some])
            print(
                f"  {whose:<18} median {np.median(angles):.1f}°, mean {angles.mean():.1f}°, "
                f"rms {np.sqrt(np.mean(angles**2)):.1f}°, 90% within {np.quantile(angles, 0.9):.1f}°, "
                f"{np.mean(angles > 5):.0%} over 5°"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
