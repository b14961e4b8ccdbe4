"""Scores directions, trains and decisions on arrays: two simulated porpoises at a time, among snaps.

python tools/score_bearings.py [SEED]
"""

import sys
from pathlib import Path

import numpy as np

import rt_sonar
from rt_sonar.sim.scoring import grouping_score

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from arrays import PAIR, TETRAHEDRON, echoes_of, errors_deg, porpoises_on, scaled

TRAINS = 24
ARRAYS = {"0.25 m pair": PAIR, "5 cm tetrahedron": TETRAHEDRON, "7.5 m tetrahedron": scaled(TETRAHEDRON, 150)}


def score(scene, samples, **settings):
    messages = list(rt_sonar.classify(samples, scene.rate_hz, model="porpoise", **settings))
    echoes = [message for message in messages if isinstance(message, rt_sonar.Echo)]
    targets = scene.truth().trains_at(np.array([echo.sample for echo in echoes]))
    named = set()
    for train in (m for m in messages if isinstance(m, rt_sonar.Train) and m.final_label == "porpoise"):
        own, counts = np.unique(targets[[echo.train == train.train for echo in echoes]], return_counts=True)
        named.update(own[(2 * counts > counts.sum()) & (own >= 0)].tolist())
    grouping = grouping_score(scene, echoes)
    figures = f"{len(named)} of {TRAINS} named, {grouping.pure:.0%} pure, {grouping.together:.0%} together"
    if "hydrophones" not in settings:
        return figures
    median, most = np.percentile(np.nan_to_num(errors_deg(scene, echoes), nan=180), [50, 90])
    return f"{figures}, median error {median:.3f}°, 90% within {most:.2f}°"


def score_buzzes(places, seed):
    """Six porpoises that buzz, in turn and with no snaps, so that every echo is of one known source."""
    scenes = (porpoises_on(places, seed + number, 1, snaps_per_s=0, buzzing=1) for number in range(6))
    errors = np.concatenate([errors_deg(scene, echoes_of(samples, places)) for scene, samples in scenes])
    return f"{len(errors)} echoes, {sum(np.isnan(errors))} without a direction, {sum(errors > 1)} over 1° off"


if __name__ == "__main__":
    seed = int((sys.argv[1:] or [101])[0])
    for name, places in ARRAYS.items():
        scene, samples = porpoises_on(places, seed, TRAINS, snr_db=(32, 44))
        print(f"{name}: {score(scene, samples, hydrophones=places)}")
    print(f"one hydrophone: {score(scene, samples, channel=1)}")
    for metres in (3, 10):
        print(f"buzzes on a {metres} m pair: {score_buzzes(scaled(PAIR, 4 * metres), seed)}")
