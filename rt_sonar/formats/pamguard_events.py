"""Reads the events that an analyst marked in PAMGuard's viewer, from its SQLite database.

Each click detector has a table `NAME_OfflineEvents`, and one `NAME_OfflineClicks` of what those events hold.
"""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PureWindowsPath

from rt_sonar.errors import InputError
from rt_sonar.formats.grid import LONGEST_LABEL
from rt_sonar.formats.labels import Selection
from rt_sonar.formats.opening import name_of

EVENTS, CLICKS = "_OfflineEvents", "_OfflineClicks"


def is_pamguard_database(path: Path) -> bool:
    with suppress(InputError), _opened(path) as database:
        return any(name.endswith(EVENTS) or name == "PamguardModules" for name in _tables(database))
    return False


def read_events(path: Path) -> list[Selection]:
    """One selection for each event in each binary file, with the event's type as its label.

    Events without a type, or whose type ends in `?`, are left out with a warning.
    """
    name, uids = name_of(path), defaultdict(set)
    with _opened(path) as database:
        tables = _tables(database)
        for detector in (table.removesuffix(CLICKS) for table in tables if table.endswith(CLICKS)):
            if detector + EVENTS in tables:
                for event, label, file, uid in _marked(database, detector):
                    uids[f"{name}, event {event} of {detector}", label.strip(), file.strip()].add(uid)
    selections = [
        Selection(label, 0, 0, None, PureWindowsPath(file).name, where, uids=frozenset(own))
        for (where, label, file), own in uids.items()
    ]
    unlabelled = list(dict.fromkeys(each.where for each in selections if not each.is_firm))
    if not (firm := [each for each in selections if each.is_firm]):
        raise InputError(f"{name}: has no event with a type and clicks: mark some in PAMGuard's viewer")
    if unlabelled:
        logging.getLogger(__name__).warning(
            "%s: has no type, or a guess; leaving out such events (%d)", unlabelled[0], len(unlabelled)
        )
    if too_long := [each.where for each in firm if len(each.label) > LONGEST_LABEL]:
        raise InputError(f"{too_long[0]}: its type is over {LONGEST_LABEL} characters long: shorten it")
    return firm


def _marked(database: sqlite3.Connection, detector: str) -> sqlite3.Cursor:
    clicks, events = ('"{}"'.format((detector + table).replace('"', '""')) for table in (CLICKS, EVENTS))
    columns = {row[1].lower() for row in database.execute(f"PRAGMA table_info({clicks})")}
    if "uid" not in columns:
        raise sqlite3.DataError("its clicks have no UID, which PAMGuard 2's viewer adds on opening it")
    parent = (
        ", ".join(f"c.{column}" for column in ("parentid", "eventid") if column in columns) or "c.EventId"
    )
    return database.execute(
        "SELECT e.Id, CAST(coalesce(e.eventType, '') AS TEXT), CAST(c.BinaryFile AS TEXT), c.UID "
        f"FROM {clicks} AS c JOIN {events} AS e ON e.Id = coalesce({parent}, NULL) "
        "WHERE c.BinaryFile IS NOT NULL AND typeof(c.UID) = 'integer' ORDER BY e.Id"
    )


def _tables(database: sqlite3.Connection) -> list[str]:
    return [str(name) for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            yield database
    except (sqlite3.Error, UnicodeError) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{name_of(path)}: its events cannot be read: {cause}") from None
