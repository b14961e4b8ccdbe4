"""The logbook while the monitor runs. An entry counts at once, and is stored in the background."""

import asyncio
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from rt_sonar.errors import SonarError, describe
from rt_sonar.events.messages import iso_utc
from rt_sonar.store.logbook import Kind, LogbookEntry, Topic, all_entries, latest_entries, store_entries

RECENT = 20
TICK_S = 0.1
LATER_S = 3.0  # A count that has only risen, or an entry that could not be stored, waits this long.

log = logging.getLogger(__name__)


def utc_now() -> str:
    return iso_utc(time.time()) or ""


def new_entry(kind: Kind, **fields: Any) -> LogbookEntry:
    return LogbookEntry(uuid.uuid4().hex, utc_now(), kind, **fields)


def _for_people(entries: Iterable[LogbookEntry]) -> Iterator[LogbookEntry]:
    return (entry for entry in entries if entry.kind != "bookmark")


class Logbook:
    """Is kept in the log `db`. Without one that may be written, it is in the user's own folder of state.

    `changed` is called whenever `latest`, `recent` or `problem` has changed.
    """

    def __init__(self, db: str | None, changed: Callable[[], None]) -> None:
        self._own = not db or (Path(db).exists() and not os.access(db, os.W_OK))
        self.path = user_state_path("rt-sonar") / "logbook.db" if self._own else Path(db or "")
        self.problem: str | None = None
        self._changed = changed
        self._unstored: dict[str, LogbookEntry] = {}
        self._due_s = float("inf")
        self._writer = ThreadPoolExecutor(1, "logbook")  # One thread keeps an entry's versions in order.
        entries = self._read()
        self.latest: dict[Topic, LogbookEntry] = {entry.topic: entry for entry in entries}
        self._recent = {entry.id: entry for entry in list(_for_people(entries))[-RECENT:]}

    @property
    def recent(self) -> list[LogbookEntry]:
        """The newest entries, newest first."""
        return list(reversed(self._recent.values()))

    def add(self, entry: LogbookEntry) -> None:
        self._recent[entry.id] = entry
        if len(self._recent) > RECENT:
            del self._recent[next(iter(self._recent))]
        self.update(entry)
        self.hurry()

    def update(self, entry: LogbookEntry) -> None:
        """Takes a new version of the latest entry on a topic, to be stored within `LATER_S`."""
        self.latest[entry.topic] = self._unstored[entry.id] = entry
        if entry.id in self._recent:
            self._recent[entry.id] = entry
        self._due_s = min(self._due_s, time.monotonic() + LATER_S)
        self._changed()

    def hurry(self) -> None:
        """Has all that waits stored at once."""
        self._due_s = 0.0

    def everything(self) -> Iterator[LogbookEntry]:
        """Every entry as of now, stored or not, oldest first. The result may be read in another thread."""
        unstored = dict(self._unstored)

        def entries() -> Iterator[LogbookEntry]:
            for entry in all_entries(self.path) if self.path.exists() else ():
                yield unstored.pop(entry.id, entry)
            yield from unstored.values()

        return _for_people(entries())

    async def keep(self) -> None:
        """Stores entries until it is cancelled. A locked log or a full disk is tried again and again."""
        while True:
            await asyncio.sleep(TICK_S)
            if time.monotonic() < self._due_s:
                continue
            entries, self._due_s = dict(self._unstored), float("inf")
            if problem := await asyncio.wrap_future(self._writer.submit(self._store, [*entries.values()])):
                self._due_s = min(self._due_s, time.monotonic() + LATER_S)
            else:
                self._unstored = {key: e for key, e in self._unstored.items() if entries.get(key) is not e}
            if problem != self.problem:
                self.problem = problem
                self._changed()

    def close(self) -> None:
        """Stores what is left. If it cannot, the notes are printed, so that they are not lost."""
        self._writer.shutdown()
        if self._unstored and (problem := self._store(list(self._unstored.values()))):
            log.warning("%d entries of the logbook were not stored: %s", len(self._unstored), problem)
            for note in (entry for entry in self._unstored.values() if entry.kind == "note"):
                log.warning("the note of %s was %r", note.utc, note.text)

    def _read(self) -> list[LogbookEntry]:
        try:
            return latest_entries(self.path, RECENT) if self.path.exists() else []
        except (SonarError, OSError) as error:  # The watch matters more than its record.
            log.warning("earlier alerts and alarms are not shown: %s", describe(error))
            return []

    def _store(self, entries: list[LogbookEntry]) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            if self._own:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            store_entries(self.path, entries, create=self._own)
        except (SonarError, OSError) as error:
            return describe(error).encode(errors="backslashreplace").decode()
        return None
