"""Classifying many files: here, on all cores or on a cluster, with the results in file order."""

import hashlib
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from rt_sonar.delivery import Delivery
from rt_sonar.events.internal import Batch
from rt_sonar.events.messages import End
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Settings
from rt_sonar.sources.reader import file_of

ANALYSIS_VERSION = 4  # Raise it whenever the same file and settings would give other results.
# Below both of these, starting workers takes longer than they save.
WORTH_WORKERS_BYTES = 200e6
WORTH_WORKERS_FILES = 200


def classify_files(settings: Settings, pipeline: Pipeline) -> Generator[Batch]:
    """Classifies the input files.

    With a log, those that an earlier run finished alike are read from there.
    """
    paths, db = list(map(Path, settings.files.inputs)), settings.storage.db
    with ExitStack() as stack:
        fingerprint = _fingerprint(pipeline) if db else ""
        delivery = Delivery(stack, settings, pipeline.ear, fingerprint or None)
        finished = {}
        if db and Path(db).exists():
            from rt_sonar.store.reader import LogReader

            log = stack.enter_context(LogReader(Path(db)))
            finished = {path: found for path in paths if (found := log.finished(file_of(path), fingerprint))}
        # The log keeps too few windows for these outputs, so for them finished files are analysed again.
        reused = {} if settings.exports.windows or settings.network.publish else finished
        fresh = _analysed([path for path in paths if path not in reused], settings, pipeline)
        stack.enter_context(closing(fresh))
        stored = {path.absolute() for path in finished}
        delivery.wait_for(settings.network.wait_for)
        for path in paths:
            for batch in (
                map(Batch, log.messages_of(reused[path], name_of(path))) if path in reused else next(fresh)
            ):
                yield delivery.deliver(batch, stored_already=path.absolute() in stored)
            stored.add(path.absolute())  # A file that is named twice is stored once.
        yield delivery.deliver(Batch([End()]))


def _analysed(paths: list[Path], settings: Settings, pipeline: Pipeline) -> Generator[Iterator[Batch]]:
    """For each file, its batches."""
    if settings.files.cluster:
        from rt_sonar.batch.cluster import on_cluster

        yield from on_cluster(pipeline, paths, settings.files.cluster)
    elif (workers := _workers(paths, settings.files.jobs)) > 1:
        from rt_sonar.batch.workers import on_workers

        # A publisher has ZeroMQ's threads, which Python does not count.
        yield from on_workers(pipeline, paths, workers, may_fork=not settings.network.publish)
    else:
        yield from (pipeline.analyse(pipeline.read(path)) for path in paths)


def _workers(paths: list[Path], jobs: int | None) -> int:
    sizes = (path.stat().st_size for path in paths if path.exists())  # read only if they are needed
    worth_it = jobs or len(paths) >= WORTH_WORKERS_FILES or sum(sizes) >= WORTH_WORKERS_BYTES
    if STANDARD_INPUT in paths or not worth_it:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(jobs or cores or 1, len(paths))


def _fingerprint(pipeline: Pipeline) -> str:
    """A digest that is equal for two runs only if they give the same results for a file.

    Only settings that differ from their defaults count, so adding a setting does not make old work stale.
    """
    described = [ANALYSIS_VERSION, msgspec.structs.replace(pipeline.analysis, model="none"), pipeline.model]
    return hashlib.sha256(msgspec.json.encode(described, enc_hook=lambda array: array.tolist())).hexdigest()
