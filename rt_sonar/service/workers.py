"""Files in parallel on this machine. Results wait on disk for their turn, so memory stays level."""

import multiprocessing
import os
import shutil
import signal
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

from rt_sonar.errors import SonarError
from rt_sonar.flow import Result
from rt_sonar.service.file_job import FileJob, unspool
from rt_sonar.service.vitals import end_with, handling

AHEAD = 32  # files a worker, so that one long file does not idle the other workers

Future = TypeVar("Future")

_job: FileJob  # in a worker


def on_workers(job: FileJob, paths: list[Path], workers: int) -> Iterator[Iterator[list[Result]]]:
    with tempfile.TemporaryDirectory(prefix="rt-sonar-") as folder:
        spools = [Path(folder, str(number)) for number in range(len(paths))]
        context = multiprocessing.get_context("spawn")  # forking is unsafe once ZeroMQ has threads
        pool = ProcessPoolExecutor(workers, context, _prepare, (job, os.getpid(), folder))
        try:
            with handling(signal.SIGINT, signal.SIG_IGN):  # inherited: Ctrl-C is for this process alone
                futures = ahead(
                    (pool.submit(_spool, *pair) for pair in zip(paths, spools, strict=True)), AHEAD * workers
                )
            for future, spool in zip(futures, spools, strict=True):
                warnings = future.result()
                yield unspool(spool.open("rb"), warnings)
                spool.unlink()
        except BrokenExecutor:
            raise SonarError("a worker died, perhaps for lack of memory: try fewer --jobs") from None
        finally:
            for worker in context.active_children():
                worker.kill()
            pool.shutdown(cancel_futures=True)


def ahead(submissions: Iterable[Future], count: int) -> Iterator[Future]:
    """The same futures, with `count` always submitted in advance; the first ones at once."""
    remaining = iter(submissions)
    waiting = deque(islice(remaining, count))

    def in_order() -> Iterator[Future]:
        while waiting:
            waiting.extend(islice(remaining, 1))
            yield waiting.popleft()

    return in_order()


def _prepare(job: FileJob, parent: int, folder: str) -> None:
    global _job
    _job = job
    end_with(parent, lambda: shutil.rmtree(folder, ignore_errors=True))


def _spool(path: Path, spool: Path) -> list[str]:
    with spool.open("wb") as file:
        return _job.spool(path, file)
