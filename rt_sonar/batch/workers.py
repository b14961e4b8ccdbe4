"""Files in parallel on this machine. Results wait on disk for their turn, so memory stays level."""

import logging
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TypeVar

from rt_sonar.batch.spool import spool, unspool
from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Batch
from rt_sonar.pipeline import Pipeline
from rt_sonar.processes import end_with, keeping_interrupts
from rt_sonar.sources.stretches import Leg

AHEAD = 32  # legs a worker, so that a long one does not idle the other workers
FOLLOW_S = 0.25
MOST_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more
DIED = "a worker died, perhaps for lack of memory: try fewer --jobs"

Work = TypeVar("Work")

_pipeline: Pipeline  # in a worker


def on_workers(
    pipeline: Pipeline, legs: list[Leg], workers: int, may_fork: bool
) -> Iterator[Iterator[Batch]]:
    workers = min(workers, MOST_ON_WINDOWS) if os.name == "nt" else workers
    with tempfile.TemporaryDirectory(prefix="rt-sonar-") as folder:
        with _blaming_temporary_folder():
            Path(folder, "pipeline").write_bytes(pickle.dumps(pipeline))  # A pipe would hold up each start.
        spools = [Path(folder, str(number)) for number in range(len(legs))]
        # Forking saves each worker its imports, but is safe only in a process with no other threads.
        alone = sys.platform == "linux" and threading.active_count() == 1 and may_fork
        context = multiprocessing.get_context("fork") if alone else multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(workers, context, _prepare, (os.getpid(), folder))
        try:
            submissions = (pool.submit(_work, *pair) for pair in zip(legs, spools, strict=True))
            with keeping_interrupts():
                futures = ahead(submissions, AHEAD * workers)
            yield from map(_as_written, futures, spools)
        except BrokenExecutor:
            raise SonarError(DIED) from None
        finally:
            for worker in context.active_children():
                worker.kill()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _blaming_temporary_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SonarError(
            f"results cannot wait in the temporary folder {tempfile.gettempdir()} ({error.strerror}): "
            "make room there, set TMPDIR to another folder, or use --jobs 1"
        ) from None


def _as_written(work: Future[None], target: Path) -> Iterator[Batch]:
    """Follows a worker through its file, so that a long one shows results and progress as it goes."""
    with _blaming_temporary_folder():
        target.touch()
    with target.open("rb") as file:
        while not wait([work], FOLLOW_S).done:
            yield from unspool(file)
        if isinstance(work.exception(), BrokenExecutor):
            raise SonarError(DIED)
        work.result()
        yield from unspool(file)
    target.unlink()


def ahead(submissions: Iterable[Work], count: int) -> Iterator[Work]:
    """The same futures, with `count` always submitted in advance; the first ones at once."""
    remaining = iter(submissions)
    waiting = deque(islice(remaining, count))

    def in_order() -> Iterator[Work]:
        while waiting:
            waiting.extend(islice(remaining, 1))
            yield waiting.popleft()

    return in_order()


def _prepare(parent: int, folder: str) -> None:
    global _pipeline
    logging.root.handlers.clear()  # what a fork inherits; warnings go through the spool
    for number in signal.valid_signals() - {signal.SIGINT}:
        if signal.getsignal(number) is signal.default_int_handler:
            signal.signal(number, signal.SIG_DFL)
    end_with(parent, lambda: shutil.rmtree(folder, ignore_errors=True))
    _pipeline = pickle.loads(Path(folder, "pipeline").read_bytes())


def _work(leg: Leg, target: Path) -> None:
    with _blaming_temporary_folder(), target.open("ab") as file:
        spool(_pipeline, leg, file)
