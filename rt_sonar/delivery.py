"""Where a run's messages leave it: they are counted, then stored, then published."""

import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from rt_sonar.events.internal import Batch
from rt_sonar.events.messages import Decision, Message, Status, unix_s_of
from rt_sonar.events.tally import Tally
from rt_sonar.model.front_end import CLICK_LENGTH, Ear
from rt_sonar.settings import Settings

ECHO_FIELDS_BYTES = 1100  # what an `echo` message takes on the wire besides its window


class Delivery:
    """The log and the publisher, as far as the settings ask for them. They live as long as `stack`.

    The log marks the files that have `fingerprints` as finished, so that a later run can skip them.
    """

    def __init__(
        self, stack: ExitStack, settings: Settings, ear: Ear | None, fingerprints: Mapping[str, str] = {}
    ) -> None:
        self._live, self._tally = settings.live, Tally()
        self._publisher = self._log = None
        run = uuid.uuid4().hex
        if endpoint := settings.network.publish:
            from rt_sonar.net.publisher import Publisher

            echo_bytes = 4 * (ear.front_end.length if ear else CLICK_LENGTH) + ECHO_FIELDS_BYTES
            self._publisher = Publisher(stack, endpoint, settings.keys, run, echo_bytes)
        if settings.storage.db:
            from rt_sonar.store.writer import LogWriter

            self._log = LogWriter(Path(settings.storage.db), run, settings, fingerprints)
            stack.callback(self._log.close)

    def wait_for(self, subscribers: int, go_on: Callable[[], bool] = lambda: True) -> None:
        if self._publisher:
            self._publisher.wait_for(subscribers, go_on)

    def deliver(self, batch: Batch, stored_already: bool = False) -> Batch:
        """Delivers a batch, and returns it as it should be shown.

        When idle, pass an empty one now and then.
        """
        messages = self._tally.count(batch.messages)
        if len(messages) == 1 and isinstance(status := messages[0], Status):
            if not self._live:  # A replay's status is for the monitor: it prints just what `classify` does.
                self._publish(messages)
                return Batch([])
            messages = [_with_lag(status)]
        early = 0
        if self._log and not stored_already:
            # A decision waits for the disk, but the echoes and ratios before it need not.
            early = next((n for n, message in enumerate(messages) if isinstance(message, Decision)), 0)
            self._publish(messages[:early])
            messages = self._log.store(messages)
        self._publish(messages[early:])
        return Batch(messages, batch.progress)

    def _publish(self, messages: list[Message]) -> None:
        if self._publisher:
            self._publisher.publish(messages)


def _with_lag(status: Status) -> Status:
    return replace(status, lag_s=round(time.time() - unix_s_of(status.utc), 4)) if status.utc else status
