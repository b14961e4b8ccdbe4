"""The watch: which decisions and faults are raised, and what stands until the operator acknowledges it."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rt_sonar.errors import InputError, SonarError, UsageError
from rt_sonar.events.messages import UNKNOWN, Decision, Message, Recap, unix_s_of
from rt_sonar.monitor.bookmark import Bookmark
from rt_sonar.monitor.command import Command
from rt_sonar.monitor.logbook import Logbook, new_entry, utc_now
from rt_sonar.monitor.station import ALARMS, Clipping, Station
from rt_sonar.settings import Alerts
from rt_sonar.store.logbook import Kind, LogbookEntry, unseen_decisions

LONGEST_NOTE = 2000
MOST_LABELS = 1000


def _place(event: Decision | Clipping) -> dict[str, Any]:
    """Where in the input an event was, as the fields of an entry."""
    place = {name: getattr(event, name) for name in ("source", "channel", "train", "time_s")}
    return place | {"input_utc": event.utc}


class Watch:
    """Labels are matched in either letter case. `announce` returns the serial of a change for the pages."""

    def __init__(
        self, stations: list[Station], alerts: Alerts, db: str | None, announce: Callable[[], int]
    ) -> None:
        self.serial = 1
        self._stations, self._announce, self._pause_s = stations, announce, alerts.alert_pause
        self._fixed = {label.strip().casefold(): label.strip() for label in alerts.alert}
        self._on_alert = Command(alerts.on_alert, "--on-alert", self._changed) if alerts.on_alert else None
        self._on_alarm = Command(alerts.on_alarm, "--on-alarm", self._changed) if alerts.on_alarm else None
        self._commands = list(filter(None, (self._on_alert, self._on_alarm)))
        self._db, self.logbook = db, Logbook(db, self._changed)
        self._bookmarks = {station: Bookmark(self.logbook, station.name) for station in stations}
        self._labels: set[str] = set()  # of the stations' models
        self._last_utc: dict[str, str] = {}  # when each label was last decided
        for entry in sorted(self._latest("alert"), key=lambda entry: entry.last_utc or ""):
            self._last_utc[entry.subject or ""] = entry.last_utc or entry.utc

    def recall_states(self) -> None:
        """Gives each station the state in which the last monitor saw it."""
        for station in self._stations:
            if entry := self.logbook.latest.get((station.name, "state", None)):
                station.recall(entry.subject or "")

    async def catch_up(self, station: Station) -> None:
        """Raises what the log holds of a station's decisions that the watch has not seen."""
        bookmark = self._bookmarks[station]
        with suppress(SonarError, OSError):  # What no log can give is counted as missed when the next comes.
            while self._db and bookmark.run:
                where = Path(self._db), bookmark.run, bookmark.seen
                if not (decisions := await asyncio.to_thread(unseen_decisions, *where)):
                    return
                for decision in decisions:
                    self._see(station, decision, late=True)
                self._store_bookmark(station)

    def take(self, station: Station, messages: Iterable[Message], clippings: Iterable[Clipping]) -> None:
        """Raises what is due after a station's messages, or after a moment without any."""
        for message in messages:
            if isinstance(message, Decision):
                self._see(station, message, late=False)
            elif isinstance(message, Recap):
                self._see_recap(station, message)
        for clipping in clippings:
            self._count("clipping", station, str(clipping.channel), last_utc=utc_now(), **_place(clipping))
        self._store_bookmark(station)
        self._check_state(station)
        if station.opened and not self._labels.issuperset(station.opened.labels):
            self._labels.update(station.opened.labels[: MOST_LABELS - len(self._labels)])
            self._changed()
            for problem in self._misspelt():
                logging.getLogger(__name__).warning("%s", problem)

    def acknowledge(self, entry_id: str, seen: int) -> None:
        """Acknowledges an entry whose count the operator has `seen`. Any later alerts go on standing."""
        entry = next((entry for entry in self._standing() if entry.id == entry_id), None)
        if not entry:  # Another page was quicker.
            return
        unseen = entry.count - seen if entry.kind == "alert" and not self._pause_s and seen > 0 else 0
        self.logbook.update(replace(entry, count=entry.count - max(0, unseen), acknowledged_utc=utc_now()))
        self.logbook.hurry()
        if unseen > 0:
            self.logbook.add(replace(entry, id=new_entry("alert").id, utc=utc_now(), count=unseen))

    def choose(self, label: str, wanted: bool) -> None:
        """Turns a label's alerts on or off."""
        if label not in self._known_labels():
            raise InputError("no station has such a label")
        if label.casefold() in self._fixed:
            raise UsageError("--alert has turned this label on: start the monitor without it")
        self.logbook.add(new_entry("choice", subject=label, text="on" if wanted else "off"))

    def note(self, text: str) -> None:
        if not 0 < len(text.strip()) <= LONGEST_NOTE:
            raise UsageError(f"a note has 1 to {LONGEST_NOTE} characters")
        self.logbook.add(new_entry("note", text=text.strip()))

    def summary(self) -> dict[str, Any]:
        unstored = self.logbook.problem and f"the logbook is not stored yet: {self.logbook.problem}"
        problems = [unstored, *(command.problem for command in self._commands), *self._misspelt()]
        return {
            "standing": self._standing(),
            "labels": [
                {
                    "name": label,
                    "wanted": self._is_wanted(label),
                    "fixed": label.casefold() in self._fixed,
                    "last_utc": self._last_utc.get(label),
                }
                for label in sorted(self._known_labels(), key=lambda label: (label == UNKNOWN, label))
            ],
            "problems": list(filter(None, problems)),
            "logbook": self.logbook.recent,
        }

    async def finish(self) -> None:
        self.logbook.close()
        await asyncio.gather(*(command.finish() for command in self._commands))

    def _see_recap(self, station: Station, recap: Recap) -> None:
        """A watch that meets a station for the first time begins with the trains that are going on."""
        bookmark = self._bookmarks[station]
        if bookmark.run:
            for decision in recap.latest:
                self._see(station, decision, late=True)
        else:
            for decision in recap.unended:
                self._alert(station, decision, utc_now(), late=True)
        bookmark.move_to(str(recap.run), (recap.latest[-1].seq or 0) + 1 if recap.latest else 0, utc_now())

    def _see(self, station: Station, decision: Decision, late: bool) -> None:
        """Raises a decision unless it has been seen, and counts any before it that never were."""
        bookmark, run, number, utc = self._bookmarks[station], str(decision.run), decision.seq or 0, utc_now()
        if late and decision.utc:  # A replay's decisions have the times of its recordings.
            utc = min(max(decision.utc, bookmark.utc), utc)
        if (missed := bookmark.move_to(run, number, utc)) and self._wants_any():
            self._count("missed", station, None, missed, last_utc=utc)
        if bookmark.move_to(run, number + 1, utc):
            self._alert(station, decision, utc, late)

    def _store_bookmark(self, station: Station) -> None:
        if self._wants_any():  # A monitor that is opened just for a look must not use up another's alerts.
            self._bookmarks[station].store()

    def _alert(self, station: Station, decision: Decision, utc: str, late: bool) -> None:
        if decision.outcome == "undecided":
            return
        label = decision.label or UNKNOWN
        if label in self._last_utc or len(self._last_utc) < MOST_LABELS:
            self._last_utc[label] = max(utc, self._last_utc.get(label, ""))
            self._changed()
        if not self._is_wanted(label):
            return
        last = self.logbook.latest.get((station.name, "alert", label))
        goes_on = bool(last and 0 <= unix_s_of(utc) - unix_s_of(last.last_utc or last.utc) < self._pause_s)
        self._count("alert", station, label, goes_on=goes_on, last_utc=utc, **_place(decision))
        if self._on_alert and not goes_on:
            self._on_alert.tell(msgspec.to_builtins(decision) | {"station": station.name, "late": late})
            self.logbook.hurry()  # A monitor that is killed would otherwise leave the next to run it again.

    def _count(
        self,
        kind: Kind,
        station: Station,
        subject: str | None,
        count: int = 1,
        goes_on: bool = False,
        **latest: Any,
    ) -> None:
        """Counts an event in the entry that stands, or that it `goes_on` from, or else in a new one."""
        entry = self.logbook.latest.get((station.name, kind, subject))
        if entry and (goes_on or not entry.acknowledged_utc):
            self.logbook.update(replace(entry, count=entry.count + count, **latest))
        else:
            self.logbook.add(new_entry(kind, station=station.name, subject=subject, count=count, **latest))

    def _check_state(self, station: Station) -> None:
        state, last = station.state, self.logbook.latest.get((station.name, "state", None))
        before = last and last.subject
        if state == "waiting" or (state == before and not (last and station.differs_from(last.text))):
            return
        entry = new_entry("state", station=station.name, subject=state, text=station.trouble)
        self.logbook.add(entry)
        if self._on_alarm and (state in ALARMS or before in ALARMS):
            event = {"type": "alarm" if state in ALARMS else "all-clear", "station": station.name}
            self._on_alarm.tell(event | {"state": state, "text": entry.text, "utc": entry.utc})

    def _latest(self, kind: Kind) -> list[LogbookEntry]:
        """The latest entries of a kind, of the stations that are watched. The log may know of others."""
        names = {station.name for station in self._stations}
        return [e for e in self.logbook.latest.values() if e.kind == kind and e.station in names]

    def _standing(self) -> list[LogbookEntry]:
        """Alarms stand for as long as they last, and the others until they are acknowledged."""
        waiting = {station.name for station in self._stations if station.state == "waiting"}
        alarms = [e for e in self._latest("state") if e.subject in ALARMS and e.station not in waiting]
        others = [*self._latest("alert"), *self._latest("clipping"), *self._latest("missed")]
        return alarms + [entry for entry in others if not entry.acknowledged_utc]

    def _is_wanted(self, label: str) -> bool:
        choice = self.logbook.latest.get((None, "choice", label))
        return label.casefold() in self._fixed or bool(choice and choice.text == "on")

    def _wants_any(self) -> bool:
        choices = (entry.text for entry in self.logbook.latest.values() if entry.kind == "choice")
        return bool(self._fixed) or "on" in choices

    def _known_labels(self) -> set[str]:
        heard = {label.casefold(): label for label in (*self._last_utc, *self._labels)}
        return set((self._fixed | heard).values())

    def _misspelt(self) -> list[str]:
        """Names each label of --alert that no station can give, once all have said what they can."""
        if not all(station.opened for station in self._stations):
            return []
        known, listed = {label.casefold() for label in self._labels}, ", ".join(sorted(self._labels))
        advice = f"the labels are {listed}" if listed else "no station has a model"
        never = [label for key, label in self._fixed.items() if key not in known]
        return [f"--alert {label} can never be raised: {advice}" for label in never]

    def _changed(self) -> None:
        self.serial = self._announce()
