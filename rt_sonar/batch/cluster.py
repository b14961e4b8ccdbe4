"""Files on a Dask cluster, whose workers see the same file system and have rt-sonar installed."""

import io
import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from rt_sonar.batch.spool import spool, unspool
from rt_sonar.errors import SonarError, needs_extra
from rt_sonar.events.internal import Batch
from rt_sonar.events.messages import Closed
from rt_sonar.pipeline import Pipeline
from rt_sonar.sources.stretches import Leg, Part

with needs_extra("cluster"):
    import distributed

# A task costs Dask as much as many short files do, so small legs travel together, up to either limit.
BUNDLE_BYTES = 100e6
BUNDLE_LEGS = 64
AHEAD = 1000  # bundles: enough for a large cluster, while the results that wait stay bounded
LOOK_EVERY_S = 2.0

dask: Any = distributed
log = logging.getLogger(__name__)


def on_cluster(pipeline: Pipeline, legs: list[Leg], address: str) -> Iterator[Iterator[Batch]]:
    """Yields each leg's batches. If a worker dies, Dask gives its legs to another."""
    # Dask and the libraries under it log a traceback for each retry.
    for handler in (*logging.root.handlers, *logging.getLogger("distributed").handlers):
        handler.addFilter(lambda record: record.name.partition(".")[0] in ("root", "rt_sonar"))
    try:
        client = dask.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SonarError(f"no Dask scheduler answers at {address}: check the address ({error})") from None
    try:
        yield from _Cluster(client, pipeline, address).analysed(legs)
    except (OSError, CancelledError):
        raise SonarError(
            f"the Dask scheduler at {address} has gone: start it and run this again, which resumes with --db"
        ) from None
    finally:
        with suppress(OSError):
            client.close()


class _Cluster:
    def __init__(self, client: Any, pipeline: Pipeline, address: str) -> None:
        self._client, self._pipeline, self._address = client, pipeline, address
        self._shared: Any = None
        self._submitted: deque[Any] = deque()
        self._had_workers = True

    def analysed(self, legs: list[Leg]) -> Iterator[Iterator[Batch]]:
        self._look_for_workers()
        bundles = _bundled(legs)
        submissions = (self._submit(bundle, -number) for number, bundle in enumerate(bundles))
        for bundle in bundles:
            self._submitted.extend(islice(submissions, AHEAD - len(self._submitted)))
            yield from self._batches(self._submitted.popleft()) or map(self._tried_alone, bundle)

    def _submit(self, legs: list[Leg], priority: int = 0) -> Any:
        if self._shared is None or self._shared.status == "error":
            # A task, so that Dask can make it again if its worker dies.
            self._shared = self._client.submit(partial(replace, self._pipeline), pure=False)
        absolute = [
            Leg(tuple(part._replace(path=part.path.absolute()) for part in leg.parts)) for leg in legs
        ]
        return self._client.submit(partial(_spooled, absolute), self._shared, pure=False, priority=priority)

    def _batches(self, future: Any) -> list[Iterator[Batch]] | None:
        """The batches of each leg of a task, or None if several workers died while they had it."""
        error = self._wait(future)
        if isinstance(error, dask.KilledWorker):
            return None
        if isinstance(error, CancelledError):
            raise error
        if error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            raise SonarError(f"the cluster failed ({cause}): check rt-sonar on its workers") from error
        return [unspool(io.BytesIO(spooled)) for spooled in future.result()]

    def _tried_alone(self, leg: Leg) -> Iterator[Batch]:
        """Finds out which file kills workers, if any does. Dask suspects all that such a worker was given."""
        for future in self._submitted:
            self._wait(future)
        if batches := self._batches(self._submit([leg])):
            return batches[0]
        if len(leg.parts) == 1:
            name = leg.parts[0].name
            return iter([Batch([Closed(name, error=f"{name}: several workers died on it")])])
        log.warning("%s: workers die on it or on a file that adjoins it; trying each alone", leg.own[0].name)
        return chain(*(self._tried_alone(Leg((Part(part.path, part.name),))) for part in leg.own))

    def _wait(self, future: Any) -> BaseException | None:
        """Waits for a task to end, and returns what it raised."""
        while True:
            try:
                error: BaseException | None = future.exception(LOOK_EVERY_S)
                return error
            except TimeoutError:
                self._look_for_workers()

    def _look_for_workers(self) -> None:
        if self._client.status != "running":
            raise ConnectionError
        had_workers, self._had_workers = self._had_workers, bool(self._client.nthreads())
        if had_workers and not self._had_workers:
            log.warning("the cluster at %s has no workers: waiting for some to join", self._address)


def _bundled(legs: list[Leg]) -> list[list[Leg]]:
    bundles: list[list[Leg]] = []
    room_bytes = -1.0
    for leg in legs:
        if (size := leg.work_bytes()) > room_bytes or len(bundles[-1]) == BUNDLE_LEGS:
            bundles.append([])
            room_bytes = BUNDLE_BYTES
        bundles[-1].append(leg)
        room_bytes -= size
    return bundles


def _spooled(legs: list[Leg], pipeline: Pipeline) -> list[bytes]:
    files = [io.BytesIO() for _ in legs]
    for leg, file in zip(legs, files, strict=True):
        spool(pipeline, leg, file)
    return [file.getvalue() for file in files]
