"""Scores the tracker on simulated scenes. It gives the table in docs/tracking.md.

python tools/score_tracker.py [--seed N] [--trains N] [PART OF A SCENE'S NAME...]
"""

import argparse
from functools import partial

import numpy as np

from rt_sonar.events.internal import Block, Source
from rt_sonar.events.messages import Closed, Echo
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Analysis
from rt_sonar.sim.company import with_company
from rt_sonar.sim.scenes import STEADY, bottle_scene, porpoise_scene
from rt_sonar.sim.scoring import grouping_score

BLOCK = 1 << 20
bottles, porpoises = partial(bottle_scene, jitter=STEADY), porpoise_scene
SCENES = {
    "Bottles in quiet, with no rhythm": (bottle_scene, {}),
    "Bottles among 20 snaps a second": (bottles, {"snaps_per_s": 20}),
    "Bottles among 100": (bottles, {"snaps_per_s": 100}),
    "Bottles among 300": (bottles, {"snaps_per_s": 300}),
    "Two bottles at once, among 20": (partial(bottles, at_once=2), {"snaps_per_s": 20}),
    "Porpoises in quiet": (porpoises, {}),
    "Porpoises among 20": (porpoises, {"snaps_per_s": 20}),
    "Porpoises among 100": (porpoises, {"snaps_per_s": 100}),
    "Porpoises beside a boat": (porpoises, {"boat": True}),
    "Porpoises with bounces": (porpoises, {"bounces": True}),
    "Erratic porpoises among 20": (partial(porpoises, jitter=0.4, buzzing=0), {"snaps_per_s": 20}),
    "Two porpoises at once": (partial(porpoises, at_once=2, buzzing=0), {}),
}


def heard(scene):
    source = Source("scene", scene.rate_hz, 1, 2**-15)
    blocks = (Block(source, n * BLOCK, None, block[:, None]) for n, block in enumerate(scene.blocks(BLOCK)))
    batches = Pipeline.prepare(Analysis(model="none")).analyse([*blocks, Closed("scene")])
    return [message for batch in batches for message in batch.messages if isinstance(message, Echo)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--trains", type=int, default=60)
    parser.add_argument("parts", nargs="*")
    options = parser.parse_args()
    print("| Simulated scene | Together | Pure | False trains |\n|---|---|---|---|")
    for name, (targets, company) in SCENES.items():
        if not options.parts or any(part in name for part in options.parts):
            rng = np.random.default_rng(options.seed)
            scene = with_company(targets(rng, options.trains), rng, **company)
            score = grouping_score(scene, heard(scene))
            print(f"| {name} | {score.together:.0%} | {score.pure:.0%} | {score.false_trains} |")


if __name__ == "__main__":
    main()
