"""Compares the trains that were found in a scene with its truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rt_sonar.events.messages import Echo
from rt_sonar.sim.recording import Scene


class GroupingScore(NamedTuple):
    """How well echoes were grouped.

    `together` is the share of a target's heard echoes that lie in its largest train, and `pure` the share of
    that train's echoes that are the target's. A train is false if no one target gave most of its echoes.
    """

    together: float
    pure: float
    false_trains: int


def grouping_score(scene: Scene, echoes: Sequence[Echo]) -> GroupingScore:
    targets = scene.truth().trains_at(np.array([echo.sample for echo in echoes]))
    trains = np.array([-1 if echo.train is None else echo.train for echo in echoes])
    # Rows are targets and columns are trains. The last of each counts the echoes that have none.
    counts = np.zeros((len(scene.trains) + 1, trains.max(initial=0) + 2))
    np.add.at(counts, (targets, trains), 1)
    own, sizes = counts[:-1, :-1], counts[:, :-1].sum(axis=0)
    inside = own.max(axis=1)
    return GroupingScore(
        inside.sum() / max(1, counts[:-1].sum()),
        inside.sum() / max(1, sizes[own.argmax(axis=1)][inside > 0].sum()),
        int(np.count_nonzero((sizes > 0) & (2 * own.max(axis=0, initial=0) <= sizes))),
    )
