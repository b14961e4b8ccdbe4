"""Turns samples that are not numbers into gaps, before they can reach a filter."""

import numpy as np

from rt_sonar.flow import Block
from rt_sonar.messages import Gap, iso_utc

LARGEST = 1e15  # float32 must hold its square
CLEAR = 1024  # good frames that end a gap; a shorter stretch is of no use
REASON = "samples that are NaN or infinite"


class Screen:
    """Passes good frames on, and gives one gap for each patch of bad ones, wherever the blocks are cut."""

    def __init__(self) -> None:
        self._bad_from = 0
        self._held: Block | None = None  # the good frames since the last bad one, while a patch is open

    def push(self, block: Block) -> list[Block | Gap]:
        items: list[Block | Gap] = []
        if self._held and self._held.sample + len(self._held.samples) != block.sample:
            items += self.finish()
        if not self._held and _all_good(block.samples):
            return [*items, block]
        bad = block.sample + np.flatnonzero(~(np.abs(block.samples) < LARGEST).all(axis=1))
        if held := self._held:
            block = Block(
                held.source, held.sample, held.unix_s, np.concatenate([held.samples, block.samples])
            )
            bad = np.r_[held.sample - 1, bad]
        else:
            items.append(_part(block, block.sample, int(bad[0])))
            self._bad_from = int(bad[0])
        for patch in np.flatnonzero(np.diff(bad) > CLEAR):
            self._held = _part(block, int(bad[patch]) + 1, int(bad[patch + 1]))
            items += self.finish()
            self._bad_from = int(bad[patch + 1])
        self._held = _part(block, int(bad[-1]) + 1, block.sample + len(block.samples))
        return items + self.finish() if len(self._held.samples) >= CLEAR else items

    def finish(self) -> list[Block | Gap]:
        """Closes the open patch, if there is one."""
        good, self._held = self._held, None
        if not good:
            return []
        utc = iso_utc(_part(good, self._bad_from, self._bad_from).unix_s)
        return [Gap(good.source.name, self._bad_from, utc, good.sample - self._bad_from, REASON), good]


def _all_good(samples: np.ndarray) -> bool:
    return (
        samples.dtype.kind == "i" or not len(samples) or -LARGEST < samples.min() <= samples.max() < LARGEST
    )


def _part(block: Block, start: int, stop: int) -> Block:
    assert block.source.rate_hz
    skipped = start - block.sample
    unix_s = None if block.unix_s is None else block.unix_s + skipped / block.source.rate_hz
    return Block(block.source, start, unix_s, block.samples[skipped : stop - block.sample])
