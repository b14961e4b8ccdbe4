"""Classifying many files: here, on all cores or on a cluster, with the results in file order."""

import hashlib
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from rt_sonar.batch.spool import FileJob
from rt_sonar.delivery import Delivery
from rt_sonar.events.internal import Result
from rt_sonar.events.messages import End
from rt_sonar.formats.opening import STANDARD_INPUT
from rt_sonar.model.model import Model
from rt_sonar.settings import Analysis, Settings

# Below both of these, starting workers takes longer than they save.
WORTH_WORKERS_BYTES = 200e6
WORTH_WORKERS_FILES = 200


def classify_files(settings: Settings, model: Model | None) -> Generator[list[Result]]:
    """With a log, files that an earlier run finished alike are read from it instead of being redone."""
    paths = list(map(Path, settings.inputs))
    with ExitStack() as stack:
        fingerprint = _fingerprint(settings, model) if settings.db else ""
        delivery = Delivery(stack, settings, model, fingerprint or None)
        finished = set()
        if settings.db and Path(settings.db).exists():
            from rt_sonar.store.reader import LogReader

            log = stack.enter_context(LogReader(Path(settings.db)))
            finished = {path for path in paths if log.finished(path, fingerprint)}
        # The log keeps too few windows for these outputs, so for them finished files are analysed again.
        reused = set() if settings.windows or settings.publish else finished
        fresh = _analysed([path for path in paths if path not in reused], settings, model)
        stack.enter_context(closing(fresh))
        stored = {path.absolute() for path in finished}
        delivery.wait_for(settings.wait_for)
        for path in paths:
            for results in log.results_of(path, fingerprint) if path in reused else next(fresh):
                yield delivery.deliver(results, stored_already=path.absolute() in stored)
            stored.add(path.absolute())  # a file that is named twice is stored once
        yield delivery.deliver([End()])


def _analysed(
    paths: list[Path], settings: Settings, model: Model | None
) -> Generator[Iterator[list[Result]]]:
    """For each file, its results."""
    job = FileJob(settings, model)
    if settings.cluster:
        from rt_sonar.batch.cluster import on_cluster

        yield from on_cluster(job, paths, settings.cluster)
    elif (workers := _workers(paths, settings.jobs)) > 1:
        from rt_sonar.batch.workers import on_workers

        yield from on_workers(job, paths, workers)
    else:
        yield from map(job.results, paths)


def _workers(paths: list[Path], jobs: int | None) -> int:
    sizes = (path.stat().st_size for path in paths if path.exists())  # read only if they are needed
    worth_it = jobs or len(paths) >= WORTH_WORKERS_FILES or sum(sizes) >= WORTH_WORKERS_BYTES
    if STANDARD_INPUT in paths or not worth_it:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(jobs or cores or 1, len(paths))


def _fingerprint(settings: Settings, model: Model | None) -> str:
    """Equal for two runs only if they give the same results for a file."""
    values = {name: getattr(settings, name) for name in Analysis.__struct_fields__ if name != "model"}
    described = msgspec.json.encode([values, model], enc_hook=lambda array: array.tolist())
    return hashlib.sha256(described).hexdigest()
