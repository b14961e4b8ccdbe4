"""A trained model: how it listens, and the network that judges what it hears."""

from dataclasses import dataclass, field
from typing import Any

from rt_sonar.events.internal import ENVELOPE
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.front_end import Ear
from rt_sonar.model.gateway import Gateway


@dataclass(frozen=True)
class Model:
    """A gateway, whose outputs `labels` names, and an ear. A model without an ear takes only envelopes."""

    name: str
    labels: tuple[str, ...]
    gateway: Gateway
    ear: Ear | None = None
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def targets(self) -> tuple[str, ...]:
        """The labels other than `unknown`."""
        return tuple(label for label in self.labels if label != UNKNOWN)

    @property
    def takes_envelopes(self) -> bool:
        """Whether it can judge the rows of an envelope table."""
        return not self.ear or self.ear.front_end.takes_envelopes

    @property
    def response_size(self) -> int:
        """The number of values that the gateway takes for each echo."""
        return len(self.ear.front_end.centres_hz) if self.ear else ENVELOPE
