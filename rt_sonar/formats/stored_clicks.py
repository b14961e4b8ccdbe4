"""What the files of other click detectors have in common."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np


class StoredClicks(NamedTuple):
    """Some clicks as columns, with their waveforms in the flat array of integers `samples`.

    A click has `length` samples for each bit of its `channel_map`, one channel after another from index
    `first`. Times `scale`, they have full scale 1. Its first sample has the time `unix_s`, and the number
    `counted` by the detector's own count. `uid` is its number in the detector's database, or 0.
    """

    unix_s: np.ndarray
    counted: np.ndarray
    uid: np.ndarray
    channel_map: np.ndarray
    length: np.ndarray
    scale: np.ndarray
    first: np.ndarray
    samples: np.ndarray


class ClickFile(Protocol):
    """A file of clicks, of which only the ends have been read. What it does not tell is None.

    The detector listened from `start_unix_s` to `end_unix_s`. `first_count` is its count at the start.
    `channels` is the highest among its first clicks, and can be 0 if it has none.
    """

    rate_hz: int | None
    channels: int
    start_unix_s: float
    end_unix_s: float | None
    first_count: int | None

    def clicks(self) -> Iterator[StoredClicks]:
        """The whole clicks in the order stored, never none at a time. Damage is logged."""
