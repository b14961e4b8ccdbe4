"""Listens to a hydrophone and says, echo by echo, what the sonar is pointed at.

import rt_sonar

for message in rt_sonar.classify("scene.wav"):
    if isinstance(message, rt_sonar.Decision):
        print(message.time_s, message.outcome, message.label)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rt_sonar.errors import SonarError

if TYPE_CHECKING:
    from rt_sonar.api import classify, subscribe, tables
    from rt_sonar.classifier import Classifier
    from rt_sonar.events.messages import (
        Background,
        Closed,
        Confidence,
        Decision,
        Echo,
        End,
        Gap,
        Message,
        Opened,
        Status,
        Train,
    )
    from rt_sonar.sim.air import example_pings

__all__ = [
    "Background",
    "Classifier",
    "Closed",
    "Confidence",
    "Decision",
    "Echo",
    "End",
    "Gap",
    "Message",
    "Opened",
    "SonarError",
    "Status",
    "Train",
    "classify",
    "example_pings",
    "subscribe",
    "tables",
]  # fmt: skip
_MODULES = {"Classifier": "classifier", "example_pings": "sim.air"}


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command line starts without numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'rt_sonar' has no attribute {name!r}")
    usual = "events.messages" if name.istitle() else "api"
    return getattr(import_module(f"rt_sonar.{_MODULES.get(name, usual)}"), name)
