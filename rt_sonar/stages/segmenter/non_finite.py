"""Turns samples that are not numbers into gaps, before they can reach a filter."""

import numpy as np

from rt_sonar.events.internal import Block
from rt_sonar.events.messages import Gap, iso_utc

LARGEST = 1e15  # float32 must hold its square
CLEAR = 1024  # good frames that end a gap; a shorter stretch is of no use
REASON = "samples that are NaN or infinite"


class NonFiniteGuard:
    """Passes good frames on, and gives one gap for each patch of bad ones, wherever the blocks are cut."""

    def __init__(self) -> None:
        self._bad_from: tuple[int, str | None] = 0, None  # the open patch's first sample, and its time
        self._held: Block | None = None  # the good frames since the last bad one, while a patch is open

    def push(self, block: Block) -> list[Block | Gap]:
        items: list[Block | Gap] = []
        if self._held and self._held.sample + len(self._held.samples) != block.sample:
            items += self.finish()
        if not self._held and _all_good(block.samples):
            return [*items, block]
        bad = block.sample + np.flatnonzero(~(np.abs(block.samples) < LARGEST).all(axis=1))
        first, samples = block.sample, block.samples
        if held := self._held:
            first, samples = held.sample, np.concatenate([held.samples, samples])
            bad = np.r_[first - 1, bad]

        def part(start: int, stop: int) -> Block:
            return Block(block.source, start, block.unix_s_at(start), samples[start - first : stop - first])

        def open_patch(sample: int) -> None:
            self._bad_from = sample, iso_utc(block.unix_s_at(sample))

        if not held:
            items.append(part(first, int(bad[0])))
            open_patch(int(bad[0]))
        for patch in np.flatnonzero(np.diff(bad) > CLEAR):
            self._held = part(int(bad[patch]) + 1, int(bad[patch + 1]))
            items += self.finish()
            open_patch(int(bad[patch + 1]))
        self._held = part(int(bad[-1]) + 1, first + len(samples))
        return items + self.finish() if len(self._held.samples) >= CLEAR else items

    def finish(self) -> list[Block | Gap]:
        """Closes the open patch, if there is one."""
        good, self._held = self._held, None
        if not good:
            return []
        sample, utc = self._bad_from
        return [Gap(good.source.name, sample, utc, good.sample - sample, REASON), good]


def _all_good(samples: np.ndarray) -> bool:
    return (
        samples.dtype.kind == "i" or not len(samples) or -LARGEST < samples.min() <= samples.max() < LARGEST
    )
