"""How messages map to the columns of the log, in both directions."""

from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from rt_sonar.events.messages import ChannelStatus, Confidence, Decision, Echo, Gap, Message, Status, Train
from rt_sonar.formats.opening import name_of

Row = tuple[Any, ...]

PLACE = ("channel", "train", "sample", "time_s", "utc")
MEASURES = (
    *("snr_db", "range_m", "clipped", "interval_s", "peak_hz", "centroid_hz"),
    *("bandwidth_3db_hz", "bandwidth_10db_hz", "duration_s", "peak_dbfs", "peak_db_re_1upa"),
)
WINDOW = ("rate_hz", "samples", "response", "response_hz")
# The fields after `source`, in the order in which each message's class takes them.
FIELDS = {
    "echoes": (*PLACE, *MEASURES),
    "confidences": (*PLACE, "echoes", "ratios"),
    "decisions": (*PLACE, "echoes", "outcome", "label", "confidence", "model"),
    "trains": ("channel", "train", "start_s", "end_s", "utc", "echoes", "low_hz", "high_hz"),
    "gaps": ("sample", "utc", "lost_samples", "reason"),
    "statuses": ("time_s", "utc", "channels", "echoes", "gaps", "lost_samples", "lag_s"),
}
VALUES = {table: attrgetter(*fields) for table, fields in FIELDS.items()}
# What is written after `source_id` and `position`.
COLUMNS = FIELDS | {
    "windows": ("channel", "train", *WINDOW),
    "decisions": (*FIELDS["decisions"], "first_position", "filed_utc"),
    "trains": (*FIELDS["trains"], "first_position", "filed_utc"),
    "gaps": (*FIELDS["gaps"], "filed_utc"),
}
SAME_FILE = "path = ? AND size = ? AND mtime_ns = ? AND fingerprint = ?"
_CLIPPED = FIELDS["echoes"].index("clipped")


def same_train(one: str, other: str) -> str:
    """The SQL condition that rows of two tables belong to one train."""
    return " AND ".join(f"{one}.{key} IS {other}.{key}" for key in ("source_id", "channel", "train"))


def identity(path: Path, fingerprint: str) -> tuple[str, int, int, str] | None:
    """The values for SAME_FILE, if the file is there."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return name_of(path.resolve()), facts.st_size, facts.st_mtime_ns, fingerprint


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _echo(source: str, *values: Any) -> Echo:
    """After FIELDS comes WINDOW, which is all None where it was not kept."""
    *fields, rate_hz, window, response, response_hz = values
    if fields[_CLIPPED] is not None:
        fields[_CLIPPED] = bool(fields[_CLIPPED])
    if window is not None:
        fields += [value or msgspec.UNSET for value in (rate_hz, window, response, response_hz)]
    return Echo(source, *fields)


def _confidence(source: str, *values: Any) -> Confidence:
    *fields, ratios = values
    fields.append(msgspec.json.decode(ratios))
    return Confidence(source, *fields)


def stored_decision(*values: Any, run: str | msgspec.UnsetType = msgspec.UNSET) -> Decision:
    return msgspec.structs.replace(Decision(*values), stored=True, run=run)


def _status(source: str, time_s: float, utc: str | None, channels: str, *counts: Any) -> Status:
    return Status(source, time_s, utc, msgspec.json.decode(channels, type=list[ChannelStatus]), *counts)


# Each takes the source's name and the columns that `select` gives after the position.
BUILD: dict[str, Callable[..., Message]] = {
    "echoes": _echo,
    "confidences": _confidence,
    "decisions": stored_decision,
    "trains": Train,
    "gaps": Gap,
    "statuses": _status,
}


def fields_of(table: str) -> str:
    return ", ".join(f"m.{field}" for field in FIELDS[table])


def select(table: str) -> str:
    """A query, short of its WHERE, for the position and fields of the messages `m` in a table."""
    columns = f"m.position, {fields_of(table)}"
    if table == "echoes":
        windows = "LEFT JOIN windows USING (source_id, position)"
        return f"SELECT {columns}, {', '.join(WINDOW)} FROM echoes AS m {windows}"
    return f"SELECT {columns} FROM {table} AS m"
