"""Names for a log's trains: one for use within the log, and one that is safe to hand to a page."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rt_sonar.errors import InputError

IS_TRAIN = "{0}.source_id = ? AND {0}.channel IS ? AND {0}.train = ?"  # takes a table's name, then a TrainId
TRAINS = "trains AS t INDEXED BY trains_by_train"  # Left to itself, SQLite reads all of a source's trains.
_KEY = re.compile(r"[0-9a-f]{8}\.(\d{1,18})\.(\d{0,18})\.(-?\d{1,19})", re.ASCII)

Query = Callable[[str, Sequence[Any]], Sequence[Sequence[Any]]]


class TrainId(NamedTuple):
    """Names a train in a log, by three columns of `current_trains`."""

    source_id: int
    channel: int | None
    train: int


def key_of(train: TrainId, run: str) -> str:
    """A text that names the train, and none in any other log: every log has a train 0 in its source 1."""
    mark = hashlib.blake2s(run.encode(), digest_size=4).hexdigest()
    return f"{mark}.{train.source_id}.{'' if train.channel is None else train.channel}.{train.train}"


def find_train(query: Query, key: str) -> TrainId:
    """The train that has this key, in the log that `query` reads. Raises InputError if there is none."""
    if (parts := _KEY.fullmatch(key)) and -(2**63) <= int(parts[3]) < 2**63:
        train = TrainId(int(parts[1]), int(parts[2]) if parts[2] else None, int(parts[3]))
        runs = f"SELECT run FROM {TRAINS} JOIN sources ON id = source_id WHERE {IS_TRAIN.format('t')}"
        if any(key_of(train, run) == key for (run,) in query(runs, train)):
            return train
    raise InputError("the log has no such train, so it may have been replaced")
