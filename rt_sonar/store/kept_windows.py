"""Chooses the windows that the log keeps of a train, while its length is not yet known."""

from rt_sonar.store.columns import Row

MOST_WINDOWS = 32  # of one train
FIRST_WINDOWS = 8  # These are stored at once, so that a decision is on disk with the sound that it rests on.


class KeptWindows:
    """Keeps a train's first windows, and of the others every one, or every second, fourth and so on.

    `later` holds those others, to be stored when the train ends.
    """

    __slots__ = ("_seen", "_step", "later")

    def __init__(self) -> None:
        self.later: list[Row] = []
        self._seen, self._step = 0, 1

    def add(self, window: Row) -> bool:
        """Takes the train's next window, and tells whether to store it now."""
        self._seen += 1
        if self._seen <= FIRST_WINDOWS:
            return True
        if (self._seen - FIRST_WINDOWS) % self._step == 0:
            self.later.append(window)
            if len(self.later) > MOST_WINDOWS - FIRST_WINDOWS:
                self.later, self._step = self.later[1::2], 2 * self._step
        return False
