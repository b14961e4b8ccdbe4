"""A trained model: how to listen, what to extract, and the network that judges it."""

from dataclasses import dataclass, field
from typing import Any

from rt_sonar.dsp.chirp import Chirp
from rt_sonar.dsp.cochlea import Cochlea
from rt_sonar.nets.gateway import Gateway

FrontEnd = Cochlea | Chirp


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
