"""Classifying many files: here, on all cores or on a cluster, with the results in file order."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from rt_sonar.delivery import Delivery
from rt_sonar.events.internal import Batch
from rt_sonar.events.messages import Closed, End, Message
from rt_sonar.formats.opening import STANDARD_INPUT
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Settings
from rt_sonar.sources.reader import file_of
from rt_sonar.sources.stretches import Leg

if TYPE_CHECKING:
    from rt_sonar.store.reader import StoredSource

ANALYSIS_VERSION = 8  # Raise it whenever the same file and settings would give other results.
# Below both of these, starting workers takes longer than they save.
WORTH_WORKERS_BYTES = 200e6
WORTH_WORKERS_FILES = 200
# Each delivery to a log waits for the disk, so batches are gathered up to either of these.
GATHER_S = 0.25
GATHER_MESSAGES = 2000


def classify_files(settings: Settings, pipeline: Pipeline) -> Generator[Batch]:
    """Classifies the input files.

    With a log, the legs that an earlier run finished alike are read from there.
    """
    legs, db = pipeline.legs(list(map(Path, settings.files.inputs))), settings.storage.db
    with ExitStack() as stack:
        fingerprints = _fingerprints(pipeline, legs) if db else {}
        delivery = Delivery(stack, settings, pipeline.ear, fingerprints)
        finished = {}
        if db and Path(db).exists():
            from rt_sonar.store.reader import LogReader

            log = stack.enter_context(LogReader(Path(db)))
            for part in (part for leg in legs for part in leg.own):
                if found := log.finished(file_of(part.path), fingerprints[part.name]):
                    finished[part.name] = found
        reusable = {name for name, stored in finished.items() if _serves(stored, settings)}
        reused = [all(part.name in reusable for part in leg.own) for leg in legs]
        fresh = _analysed(
            [leg for leg, done in zip(legs, reused, strict=True) if not done], settings, pipeline
        )
        stack.enter_context(closing(fresh))
        delivery.wait_for(settings.network.wait_for)

        def in_order() -> Iterator[tuple[bool, Batch]]:
            """Each batch, after whether the log holds its file already."""
            for leg, done in zip(legs, reused, strict=True):
                names = deque(part.name for part in leg.own)
                pages = (page for name in tuple(names) for page in log.messages_of(finished[name], name))
                for batch in map(Batch, pages) if done else next(fresh):
                    yield names[0] in finished, batch
                    if batch.messages and isinstance(batch.messages[-1], Closed):
                        names.popleft()

        is_streamed = settings.network.publish or str(STANDARD_INPUT) in settings.files.inputs
        for stored_already, pairs in groupby(in_order(), itemgetter(0)):
            batches = map(itemgetter(1), pairs)
            for batch in _gathered(batches) if db and not is_streamed else batches:
                yield delivery.deliver(batch, stored_already)
        yield delivery.deliver(Batch([End()]))


def _serves(stored: "StoredSource", settings: Settings) -> bool:
    """Whether the log has kept all that the outputs need of a file. It never keeps every window."""
    exports = settings.exports
    lacks_echoes = stored.thinned and (exports.echoes or exports.plot or exports.format == "json")
    return not (lacks_echoes or exports.windows or settings.network.publish)


def _gathered(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same messages in fewer batches. If the run fails or is interrupted, those that wait still come."""
    messages: list[Message] = []
    since_s = time.monotonic()
    try:
        for batch in batches:
            messages += batch.messages
            if len(messages) >= GATHER_MESSAGES or time.monotonic() - since_s >= GATHER_S:
                yield Batch(messages, batch.progress)
                messages, since_s = [], time.monotonic()
    except (Exception, KeyboardInterrupt):
        yield Batch(messages)
        raise
    yield Batch(messages)


def _analysed(legs: list[Leg], settings: Settings, pipeline: Pipeline) -> Generator[Iterator[Batch]]:
    """For each leg, its batches."""
    if settings.files.cluster:
        from rt_sonar.batch.cluster import on_cluster

        yield from on_cluster(pipeline, legs, settings.files.cluster)
    elif (workers := _workers(legs, settings.files.jobs)) > 1:
        from rt_sonar.batch.workers import on_workers

        # A publisher has ZeroMQ's threads, which Python does not count.
        yield from on_workers(pipeline, legs, workers, may_fork=not settings.network.publish)
    else:
        yield from (pipeline.analyse(pipeline.read(leg)) for leg in legs)


def _workers(legs: list[Leg], jobs: int | None) -> int:
    paths = [part.path for leg in legs for part in leg.own]
    worth_it = (
        jobs or len(paths) >= WORTH_WORKERS_FILES or sum(map(Leg.work_bytes, legs)) >= WORTH_WORKERS_BYTES
    )
    if STANDARD_INPUT in paths or not worth_it:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(jobs or cores or 1, len(legs))


def _fingerprints(pipeline: Pipeline, legs: list[Leg]) -> dict[str, str]:
    """Each file's digest, by name. It is equal for two runs only if they give the same results for it."""
    shared = _fingerprint(pipeline)
    return {part.name: shared + digest for leg in legs for digest in [leg.digest()] for part in leg.own}


def _fingerprint(pipeline: Pipeline) -> str:
    """A digest of the model and the settings.

    Only settings that differ from their defaults count, so adding a setting does not make old work stale.
    """
    described = [ANALYSIS_VERSION, msgspec.structs.replace(pipeline.analysis, model="none"), pipeline.model]
    content = msgspec.json.encode(described, enc_hook=lambda array: [array.shape, array.tobytes()])
    return hashlib.sha256(content).hexdigest()
