"""A random sample of fixed size from a stream of any length."""

import random
from typing import Generic, TypeVar

Thing = TypeVar("Thing")


class Reservoir(Generic[Thing]):
    """Keeps at most `size` of the things that are added, each with the same chance."""

    def __init__(self, size: int) -> None:
        self.kept: list[Thing] = []
        self.added = 0
        self._size, self._random = size, random.Random(0)

    def add(self, thing: Thing) -> None:
        self.added += 1
        if len(self.kept) < self._size:
            self.kept.append(thing)
        elif (slot := self._random.randrange(self.added)) < self._size:
            self.kept[slot] = thing
