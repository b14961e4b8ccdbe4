"""The Python API: classify an array or a file, and follow a published stream."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.internal import Item
from rt_sonar.events.messages import Closed, End, Message
from rt_sonar.events.tally import Tally
from rt_sonar.formats.overwriting import Content, content_of
from rt_sonar.outputs.missed_ends import MissedEnds
from rt_sonar.outputs.tables import Columns, EchoTable, TrainTable
from rt_sonar.pipeline import Pipeline, settings_for_model
from rt_sonar.settings import Analysis, settings_from
from rt_sonar.sources.finding import find_inputs
from rt_sonar.sources.sound import ArrayReader
from rt_sonar.store.reader import LogReader

Name = str | os.PathLike[str]
Input = Name | Iterable[Name] | np.ndarray


def classify(source: Input, rate_hz: float | None = None, **settings: Any) -> Iterator[Message]:
    """The messages that `rt-sonar classify` gives, as they come, with each echo's window and response.

    `source` is a file, a folder, a list of them, or an array of frames or frames × channels at `rate_hz`:
    int16 or int32 at full scale, or floats with full scale 1. `settings` are the analysis options, such
    as `model="porpoise"`, `band=(100e3, 160e3)` or `channel=2`. What cannot be done raises `SonarError`.
    """
    return chain.from_iterable(_analysed(source, rate_hz, settings, with_windows=True))


class Tables(NamedTuple):
    """A run's trains and echoes. Each maps column names to lists, as pandas' and polars' DataFrame take."""

    trains: dict[str, list[Any]]
    echoes: dict[str, list[Any]]


def tables(
    source: Input,
    rate_hz: float | None = None,
    *,
    echoes: bool = True,
    **settings: Any,
) -> Tables:
    """The tables of `--format csv` and `--echoes`, with times as `datetime`s and None for what is not known.

    `source` is a log, whose latest analyses are read with their reviews, or else anything that `classify`
    takes, with its `settings`. Without `echoes` their table stays empty, which saves most of the memory.
    """
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike) and content_of(Path(source)) == Content.LOG:
            if rate_hz or settings:
                raise UsageError(f"{source} is a log, which is analysed already: give it no settings")
            batches = stack.enter_context(LogReader(Path(source))).messages(details=echoes)
        else:
            batches = _analysed(source, rate_hz, settings, with_windows=False)
        trains_found, echoes_found, missed_ends = Columns(TrainTable()), Columns(EchoTable()), MissedEnds()
        for batch in chain[list[Message]](batches, [[End()]]):
            messages = list(missed_ends.complete(batch))
            trains_found.write(messages)
            echoes_found.write(messages if echoes else ())
    return Tables(trains_found.by_name, echoes_found.by_name)


def subscribe(
    endpoint: str,
    types: Iterable[str] = ("",),
    *,
    key: str | None = None,
    server_key: str | None = None,
    insecure: bool = False,
) -> Iterator[Message]:
    """The messages published at `endpoint`, up to and including `end`; only those of `types`, if given."""
    from rt_sonar.net.subscriber import Subscription

    keys = settings_from({"key": key, "server_key": server_key, "insecure": insecure}).keys
    topics = [types] if isinstance(types, str) else types
    with Subscription(endpoint, keys, {*topics, "end"}) as subscription:
        yield from chain.from_iterable(subscription.batches())


def _analysed(
    source: Input,
    rate_hz: float | None,
    settings: dict[str, Any],
    with_windows: bool,
) -> Iterator[list[Message]]:
    """Checks the arguments at once, and then gives the messages in batches as they come."""
    checked = settings_for_model({**settings, "rate": rate_hz})
    if others := sorted(settings.keys() - set(Analysis.__struct_fields__)):
        raise UsageError(f"{others[0]} is for the command line; here the results are yours to use")
    if isinstance(source, np.ndarray) == (rate_hz is None):
        raise UsageError("give rate_hz with an array, and only then: a file knows its own rate")
    pipeline = Pipeline.prepare(checked.analysis, with_windows)
    if not isinstance(source, np.ndarray):
        names = [source] if isinstance(source, str | os.PathLike) else list(source)
        if not names or not all(isinstance(name, str | os.PathLike) for name in names):
            raise UsageError("give a file, a folder, a list of at least one of them, or a numpy array")
        paths = find_inputs(os.fspath(name) for name in names)
        pipeline = pipeline.for_files(paths)
        return _messages(pipeline, chain.from_iterable(map(pipeline.read, pipeline.legs(paths))))
    reader = ArrayReader(source, checked.live_input.rate, checked.analysis)
    pipeline.require_suited(reader.source)
    closed = Closed(reader.source.name, len(source), len(source) / checked.live_input.rate)
    return _messages(pipeline, chain[Item](reader.items(), [closed]))


def _messages(pipeline: Pipeline, items: Iterable[Item]) -> Iterator[list[Message]]:
    tally = Tally()
    for batch in pipeline.analyse(chain(items, [End()])):
        messages = tally.count(batch.messages)
        if messages and isinstance(closed := messages[-1], Closed) and closed.error:
            yield messages[:-1]
            raise InputError(closed.error)
        yield messages
