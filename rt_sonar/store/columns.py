"""How messages map to the columns of the log, in both directions. The columns follow the messages' fields."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import msgspec

from rt_sonar.events.messages import (
    Background,
    ChannelStatus,
    Confidence,
    Decision,
    Echo,
    Gap,
    Measured,
    Message,
    Opened,
    Status,
    Train,
    fields_of,
)

Row = tuple[Any, ...]

_KINDS: dict[str, type[msgspec.Struct]] = {
    "echoes": Measured,
    "confidences": Confidence,
    "decisions": Decision,
    "trains": Train,
    "gaps": Gap,
    "statuses": Status,
    "backgrounds": Background,
}
# These are filled in when the log is read.
_NOT_STORED = ("source", "stored", "decision", "reviewed_label", "offset_s")
# Each table's fields, in the order in which its message's class takes them.
FIELDS = {table: tuple(f for f in fields_of(kind) if f not in _NOT_STORED) for table, kind in _KINDS.items()}
VALUES = {table: attrgetter(*fields) for table, fields in FIELDS.items()}
WINDOW = ("rate_hz", "samples", "response", "response_hz")
# What is written after `source_id` and `position`.
COLUMNS = FIELDS | {
    "windows": ("channel", "train", *WINDOW),
    "decisions": (*FIELDS["decisions"], "first_position", "filed_utc"),
    "trains": (*FIELDS["trains"], "first_position", "filed_utc"),
    "gaps": (*FIELDS["gaps"], "filed_utc"),
}
# The column of `sources` for each field of `Opened`.
OPENED = {field: field for field in fields_of(Opened) if field not in _NOT_STORED}
OPENED |= {"size_bytes": "size", "modified_ns": "mtime_ns"}
_CLIPPED = FIELDS["echoes"].index("clipped")


def same_train(one: str, other: str) -> str:
    """The SQL condition that rows of two tables belong to one train."""
    return " AND ".join(f"{one}.{key} IS {other}.{key}" for key in ("source_id", "channel", "train"))


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def opened_values(opened: Opened) -> Row:
    """The values for the columns in OPENED."""
    return tuple(as_json(opened.labels) if field == "labels" else getattr(opened, field) for field in OPENED)


def stored_opened(source: str, offset_s: float, values: Row) -> Opened:
    """The message that `opened_values` stored."""
    fields = dict(zip(OPENED, values, strict=True))
    fields |= {"live": bool(fields["live"]), "labels": tuple(msgspec.json.decode(fields["labels"]))}
    return Opened(source, offset_s=offset_s, **fields)


def _echo(source: str, *values: Any) -> Echo:
    """Builds an echo from its fields and then WINDOW, which is all None where the window was not kept."""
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


def _train(source: str, *values: Any) -> Train:
    """Builds a train from its fields, its reviewer's label, and its decision's fields or as many Nones."""
    count = len(FIELDS["trains"])
    reviewed_label, *decided = values[count:]
    decision = stored_decision(source, *decided) if any(decided) else None
    train = Train(source, *values[:count])
    buzz = None if train.buzz is None else bool(train.buzz)
    return msgspec.structs.replace(train, buzz=buzz, decision=decision, reviewed_label=reviewed_label)


def _status(source: str, time_s: float, utc: str | None, channels: str, *counts: Any) -> Status:
    return Status(source, time_s, utc, msgspec.json.decode(channels, type=list[ChannelStatus]), *counts)


def _background(
    source: str, time_s: float, utc: str | None, duration_s: float, noise_dbfs: str
) -> Background:
    return Background(source, time_s, utc, duration_s, msgspec.json.decode(noise_dbfs, type=dict[str, float]))


# Each takes the source's name and the columns that `select` gives after the position.
BUILD: dict[str, Callable[..., Message]] = {
    "echoes": _echo,
    "confidences": _confidence,
    "decisions": stored_decision,
    "trains": _train,
    "gaps": Gap,
    "statuses": _status,
    "backgrounds": _background,
}


def columns_of(table: str, alias: str = "m") -> str:
    return ", ".join(f"{alias}.{field}" for field in FIELDS[table])


def select(table: str) -> str:
    """A query, short of its WHERE, for the position and fields of the messages `m` in a table."""
    columns, join = f"m.position, {columns_of(table)}", ""
    if table == "echoes":
        columns, join = f"{columns}, {', '.join(WINDOW)}", "LEFT JOIN windows USING (source_id, position)"
    elif table == "trains":
        columns += f", reviews.label, {columns_of('decisions', 'own')}"
        join = (
            f"LEFT JOIN decisions AS own INDEXED BY decisions_by_train ON {same_train('own', 'm')} "
            f"LEFT JOIN reviews ON {same_train('reviews', 'm')}"
        )
    return f"SELECT {columns} FROM {table} AS m {join}"
