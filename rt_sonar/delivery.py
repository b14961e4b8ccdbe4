"""Where a run's results leave it: counted, then stored, then published."""

import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from rt_sonar.events.internal import WINDOW, Result
from rt_sonar.events.messages import Decision, Status, unix_s_of
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.model import Model
from rt_sonar.pipeline import Tally
from rt_sonar.settings import Settings

TEND_EVERY_S = 0.25


class Delivery:
    """The log and the publisher, as far as the settings ask for them. They live as long as `stack`."""

    def __init__(
        self, stack: ExitStack, settings: Settings, model: Model | None, fingerprint: str | None = None
    ) -> None:
        self._settings, self._tally, self._tended = settings, Tally(), 0.0
        self._publisher = self._log = None
        run = uuid.uuid4().hex
        if settings.publish:
            from rt_sonar.net.publisher import Publisher

            window = model.front_end.window if model and isinstance(model.front_end, Chirp) else WINDOW
            self._publisher = Publisher(stack, settings.publish, settings, run, echo_bytes=4 * window + 1100)
        if settings.db:
            from rt_sonar.store.writer import LogWriter

            self._log = LogWriter(Path(settings.db), run, settings, fingerprint=fingerprint)
            stack.callback(self._log.close)

    def wait_for(self, subscribers: int, go_on: Callable[[], bool] = lambda: True) -> None:
        if self._publisher:
            self._publisher.wait_for(subscribers, go_on)

    def deliver(self, results: list[Result], stored_already: bool = False) -> list[Result]:
        """Returns the results as they should be shown. Call it with none now and then, when idle."""
        results = self._tally.count(results)
        if len(results) == 1 and isinstance(status := results[0], Status):
            if not self._settings.live:
                self._publish(results)  # for the monitor; a replay prints just what `classify` does
                return []
            results = [_with_lag(status)]
        if not self._log or stored_already:
            self._publish(results)
            return results
        # Echoes and ratios need not wait for the disk.
        urgent = next((n for n, result in enumerate(results) if isinstance(result, Decision)), 0)
        self._publish(results[:urgent])
        results = self._log.store(results)
        self._publish(results[urgent:])
        return results

    def _publish(self, results: list[Result]) -> None:
        if self._publisher:
            self._publisher.publish(results)
            if time.monotonic() > self._tended + TEND_EVERY_S:
                self._publisher.tend()
                self._tended = time.monotonic()


def _with_lag(status: Status) -> Status:
    return replace(status, lag_s=round(time.time() - unix_s_of(status.utc), 4)) if status.utc else status
