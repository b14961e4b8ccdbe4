"""Examples of what was heard under each label, for the picture that `heard` draws."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from rt_sonar.model.front_end import FrontEnd

SHOWN = 4  # waveforms in a panel

Thing = TypeVar("Thing")


class Example(NamedTuple):
    """A record, and the sample at which its echo begins if it has one."""

    samples: np.ndarray
    rate_hz: int
    onset: int | None


class HeardLabel(NamedTuple):
    """A few of a label's records and windows, and its echoes' responses as echoes × powers."""

    name: str
    echoes: int
    examples: Sequence[Example]
    windows: np.ndarray | None
    responses: np.ndarray


class HeardExamples(NamedTuple):
    front_end: FrontEnd | None
    labels: list[HeardLabel]


def spread(things: Sequence[Thing], count: int = SHOWN) -> list[Thing]:
    """As many of the things as a panel shows, from the first to the last."""
    return [
        things[index]
        for index in np.unique(np.linspace(0, len(things) - 1, min(count, len(things)), dtype=int))
    ]
