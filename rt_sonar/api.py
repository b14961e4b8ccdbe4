"""The Python API: classify an array or a file, and follow a published stream."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.internal import Block, Closed, Item, Progress, Source
from rt_sonar.events.messages import End, Message
from rt_sonar.formats.start_times import parse_time
from rt_sonar.model.model import Model
from rt_sonar.pipeline import Tally, analyse, prepare, read_items
from rt_sonar.settings import MAX_CHANNELS, Analysis, Settings, settings_from
from rt_sonar.sources.registry import find_inputs
from rt_sonar.stages import capture
from rt_sonar.stages.segmenter.plan import SegmenterPlan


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
    model = prepare(checked)
    if isinstance(source, np.ndarray):
        return _messages(_array_items(source, checked, model), checked, model)
    paths = find_inputs([os.fspath(source)], checked.start)
    return _messages(chain.from_iterable(read_items(path, checked, model) for path in paths), checked, model)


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

    settings = settings_from({"key": key, "server_key": server_key, "insecure": insecure})
    topics = [types] if isinstance(types, str) else types
    with Subscription(endpoint, settings, {*topics, "end"}) as subscription:
        yield from chain.from_iterable(subscription.batches())


def _array_items(samples: np.ndarray, settings: Settings, model: Model | None) -> Iterator[Item]:
    if samples.ndim not in (1, 2) or not samples.size or samples.size > MAX_CHANNELS * len(samples):
        raise InputError(f"an array of shape {samples.shape} is not frames or frames × channels")
    samples = samples.reshape(len(samples), -1)
    whole = samples.dtype.kind == "i" and samples.itemsize in (2, 4)
    if not whole and samples.dtype.kind != "f":
        raise InputError(
            f"samples of type {samples.dtype} have no full scale: make them int16, int32 or float"
        )
    dtype, bits = (f"i{samples.itemsize}", 8 * samples.itemsize) if whole else ("f4", 25)
    source = Source("array", settings.rate, samples.shape[1], 2.0 ** (1 - bits), len(samples))
    SegmenterPlan.to(source, settings, model)
    frames = capture.block_frames(source)
    arrays = (
        samples[start : start + frames].astype(dtype, copy=False) for start in range(0, len(samples), frames)
    )
    unix_s = parse_time(settings.start, settings.timezone) if settings.start else None
    closed = Closed(source.name, len(samples), len(samples) / settings.rate)
    return chain[Block | Closed](capture.blocks(source, arrays, unix_s), [closed])


def _messages(items: Iterable[Item], settings: Settings, model: Model | None) -> Iterator[Message]:
    tally = Tally()
    for results in analyse(chain(items, [End()]), settings, model, with_windows=True):
        for result in tally.count(results):
            if isinstance(result, Closed) and result.error:
                raise InputError(result.error)
            if not isinstance(result, Closed | Progress):
                yield result
