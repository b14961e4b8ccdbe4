"""Files on a Dask cluster, whose workers see the same file system and have rt-sonar installed."""

import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rt_sonar.batch.spool import spool, unspool
from rt_sonar.batch.workers import ahead
from rt_sonar.errors import SonarError, needs_extra
from rt_sonar.events.internal import Batch
from rt_sonar.events.messages import Closed, End, Message, Train
from rt_sonar.formats.opening import name_of
from rt_sonar.pipeline import Pipeline

with needs_extra("cluster"):
    import distributed

AHEAD = 1000  # files: enough for a large cluster, while the results that wait stay bounded


def on_cluster(pipeline: Pipeline, paths: list[Path], address: str) -> Iterator[Iterator[Batch]]:
    """Yields each file's batches. If a worker dies, Dask gives its files to another."""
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
        shared = client.submit(Pipeline, pipeline.analysis, pipeline.model, pipeline.with_windows, pure=False)
        submissions = (
            client.submit(_spool, shared, path.absolute(), pure=False, priority=-number)
            for number, path in enumerate(paths)
        )
        futures = ahead(submissions, AHEAD)
        for name in map(name_of, paths):
            try:
                content = next(futures).result()
            except dask.KilledWorker:
                yield iter([Batch([Closed(name, error=f"{name}: several workers died on it")])])
            except Exception as error:  # whatever a worker or a lost scheduler raised
                cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
                raise SonarError(
                    f"the cluster failed ({cause}): check its scheduler, and rt-sonar on its workers"
                ) from error
            else:
                batches = unspool(io.BytesIO(content))
                yield (
                    Batch([_renamed(m, name) for m in batch.messages], batch.progress) for batch in batches
                )


def _spool(pipeline: Pipeline, path: Path) -> bytes:
    spool(pipeline, path, file := io.BytesIO())
    return file.getvalue()


def _renamed(message: Message, source: str) -> Message:
    """Gives a message the source's name as it was typed, since the workers needed its absolute path."""
    if isinstance(message, Train) and message.decision:
        message = replace(message, decision=replace(message.decision, source=source))
    if isinstance(message, Closed) and message.error:
        message = replace(message, error=message.error.replace(message.source, source))
    return message if isinstance(message, End) else replace(message, source=source)
