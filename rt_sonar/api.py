"""The Python API: classify an array or a file, and follow a published stream."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.internal import Item
from rt_sonar.events.messages import Closed, End, Message
from rt_sonar.events.tally import Tally
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Analysis, settings_from
from rt_sonar.sources.finding import find_inputs
from rt_sonar.sources.sound import ArrayReader


def classify(
    source: str | os.PathLike[str] | np.ndarray, rate_hz: float | None = None, **settings: Any
) -> Iterator[Message]:
    """The messages that `rt-sonar classify` gives, as they come, with each echo's window and response.

    `source` is a file or folder, or an array of frames or frames × channels at `rate_hz`: int16 or int32
    at full scale, or floats with full scale 1. `settings` are the analysis options, such as
    `model="porpoise"`, `band=(100e3, 160e3)` or `channel=2`. What cannot be done raises `SonarError`.
    """
    checked = settings_from({**settings, "rate": rate_hz})
    if others := sorted(settings.keys() - set(Analysis.__struct_fields__)):
        raise UsageError(f"{others[0]} is for the command line; here the results are yours to use")
    if isinstance(source, np.ndarray) == (rate_hz is None):
        raise UsageError("give rate_hz with an array, and only then: a file knows its own rate")
    pipeline = Pipeline.prepare(checked.analysis, with_windows=True)
    if not isinstance(source, np.ndarray):
        paths = find_inputs([os.fspath(source)])
        pipeline = pipeline.for_files(paths)
        return _messages(pipeline, chain.from_iterable(map(pipeline.read, paths)))
    reader = ArrayReader(source, checked.live_input.rate, checked.analysis)
    pipeline.require_suited(reader.source)
    closed = Closed(reader.source.name, len(source), len(source) / checked.live_input.rate)
    return _messages(pipeline, chain[Item](reader.items(), [closed]))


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


def _messages(pipeline: Pipeline, items: Iterable[Item]) -> Iterator[Message]:
    tally = Tally()
    for batch in pipeline.analyse(chain(items, [End()])):
        for message in tally.count(batch.messages):
            if isinstance(message, Closed) and message.error:
                raise InputError(message.error)
            yield message
