"""How far the watch has got through a station's decisions, so that it sees each once.

A decision can come by the stream, in a recap or from the log. Its `run` and `seq` are the same in all three.
"""

from msgspec.structs import replace

from rt_sonar.monitor.logbook import Logbook, new_entry


class Bookmark:
    """Counts the decisions that were `seen` in each run. The logbook stores only the latest `run`.

    That is None until the station has first been met. `utc` is when the last decision was made.
    """

    def __init__(self, logbook: Logbook, station: str) -> None:
        self._logbook = logbook
        stored = logbook.latest.get((station, "bookmark", None))
        self._entry = stored or new_entry("bookmark", station=station)
        self.seen = {self.run: self._entry.count} if self.run else {}

    @property
    def run(self) -> str | None:
        return self._entry.text

    @property
    def utc(self) -> str:
        return self._entry.utc

    def move_to(self, run: str, count: int, utc: str) -> int:
        """Moves on past the first `count` decisions of a run, and returns how many of them are new.

        None that was made before the station was first met counts as new.
        """
        if count <= self.seen.get(run, -1):
            return 0
        new = count - self.seen.get(run, 0) if self.run else 0
        self.seen[run], self._entry = count, replace(self._entry, utc=utc, text=run, count=count)
        return new

    def store(self) -> None:
        if self.run and self._logbook.latest.get(self._entry.topic) is not self._entry:
            self._logbook.update(self._entry)
