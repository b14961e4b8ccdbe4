"""The watch: which decisions and faults are raised, and what stands until the operator acknowledges it."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.messages import UNKNOWN, Decision, unix_s_of
from rt_sonar.monitor.command import Command
from rt_sonar.monitor.logbook import Logbook, new_entry, utc_now
from rt_sonar.monitor.station import ALARMS, Clipping, Station
from rt_sonar.settings import Alerts
from rt_sonar.store.logbook import Kind, LogbookEntry

LONGEST_NOTE = 2000
MOST_LABELS = 1000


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
        self.logbook = Logbook(db, self._changed)
        self._labels: set[str] = set()  # of the stations' models
        self._last_utc: dict[str, str] = {}  # when each label was last decided
        for entry in sorted(self._latest("alert"), key=lambda entry: entry.last_utc or ""):
            self._last_utc[entry.subject or ""] = entry.last_utc or entry.utc

    def recall_states(self) -> None:
        """Gives each station the state in which the last monitor saw it."""
        for station in self._stations:
            if entry := self.logbook.latest.get((station.name, "state", None)):
                station.recall(entry.subject or "")

    def take(self, station: Station, news: Iterable[Decision | Clipping]) -> None:
        """Raises what is due after a station's news, or after a moment without any."""
        for event in news:
            if isinstance(event, Clipping):
                self._count("clipping", station, str(event.channel), event)
            elif event.outcome != "undecided":
                self._detected(station, event.label or UNKNOWN, event)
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

    def _detected(self, station: Station, label: str, decision: Decision) -> None:
        if label in self._last_utc or len(self._last_utc) < MOST_LABELS:
            self._last_utc[label] = utc_now()
            self._changed()
        if not self._is_wanted(label):
            return
        last = self.logbook.latest.get((station.name, "alert", label))
        goes_on = bool(last and 0 <= time.time() - unix_s_of(last.last_utc or last.utc) < self._pause_s)
        self._count("alert", station, label, decision, goes_on)
        if self._on_alert and not goes_on:
            self._on_alert.tell(msgspec.to_builtins(decision) | {"station": station.name})

    def _count(
        self, kind: Kind, station: Station, subject: str, event: Decision | Clipping, goes_on: bool = False
    ) -> None:
        """Counts an event in the entry that stands, or that it `goes_on` from, or else in a new one."""
        latest: dict[str, Any] = {
            "last_utc": utc_now(),
            "source": event.source,
            "channel": event.channel,
            "train": event.train,
            "time_s": event.time_s,
            "input_utc": event.utc,
        }
        entry = self.logbook.latest.get((station.name, kind, subject))
        if entry and (goes_on or not entry.acknowledged_utc):
            self.logbook.update(replace(entry, count=entry.count + 1, **latest), urgent=False)
        else:
            self.logbook.add(new_entry(kind, station=station.name, subject=subject, **latest))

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
        others = [*self._latest("alert"), *self._latest("clipping")]
        return alarms + [entry for entry in others if not entry.acknowledged_utc]

    def _is_wanted(self, label: str) -> bool:
        choice = self.logbook.latest.get((None, "choice", label))
        return label.casefold() in self._fixed or bool(choice and choice.text == "on")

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
