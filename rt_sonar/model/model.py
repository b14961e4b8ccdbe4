"""A trained model: how to listen, what to extract, and the network that judges it."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.gateway import Gateway

FrontEnd = Cochlea | Chirp


class Hearing(Protocol):
    """The part of a model that the segmenter needs. The trainer has it before there is a network."""

    @property
    def name(self) -> str: ...
    @property
    def front_end(self) -> FrontEnd | None: ...
    @property
    def band_hz(self) -> tuple[float, float] | None: ...
    @property
    def threshold_db(self) -> float | None: ...


@dataclass(frozen=True)
class Model:
    """`labels` names the gateway's outputs; `unknown` may be one of them.

    `band_hz` is the segmenter's. A model without a front end takes envelope tables only.
    """

    name: str
    labels: tuple[str, ...]
    gateway: Gateway
    front_end: FrontEnd | None = None
    band_hz: tuple[float, float] | None = None
    threshold_db: float | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
