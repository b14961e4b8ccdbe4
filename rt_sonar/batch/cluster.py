"""Files on a Dask cluster, whose workers see the same file system and have rt-sonar installed."""

import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rt_sonar.batch.spool import FileJob, unspool
from rt_sonar.batch.workers import ahead
from rt_sonar.errors import SonarError, needs_extra
from rt_sonar.events.internal import Closed, Progress, Result
from rt_sonar.events.messages import End
from rt_sonar.formats.opening import name_of

with needs_extra("cluster"):
    import distributed

AHEAD = 1000  # files: enough for a large cluster, while the results that wait stay bounded


def on_cluster(job: FileJob, paths: list[Path], address: str) -> Iterator[Iterator[list[Result]]]:
    """If a worker dies, Dask gives its files to another."""
    dask: Any = distributed
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # it logs a traceback for each retry
    try:
        client = dask.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SonarError(f"no Dask scheduler answers at {address}: check the address ({error})") from None
    with client:
        if not client.nthreads():
            logging.getLogger(__name__).warning("waiting for workers to join %s", address)
        # A task, so that Dask can make it again if its worker dies.
        shared = client.submit(FileJob, job.settings, job.model, pure=False)
        submissions = (
            client.submit(_spool, shared, path.absolute(), pure=False, priority=-number)
            for number, path in enumerate(paths)
        )
        futures = ahead(submissions, AHEAD)
        for name in map(name_of, paths):
            try:
                content = next(futures).result()
            except dask.KilledWorker:
                yield iter([[Closed(name, error=f"{name}: several workers died on it")]])
            except Exception as error:  # whatever a worker or a lost scheduler raised
                cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
                raise SonarError(
                    f"the cluster failed ({cause}): check its scheduler, and rt-sonar on its workers"
                ) from error
            else:
                yield (_renamed(results, name) for results in unspool(io.BytesIO(content)))


def _spool(job: FileJob, path: Path) -> bytes:
    job.spool(path, file := io.BytesIO())
    return file.getvalue()


def _renamed(results: list[Result], source: str) -> list[Result]:
    """Workers need the absolute path; results carry the name as it was given."""
    return [
        result if isinstance(result, Progress | End) else replace(result, source=source) for result in results
    ]
