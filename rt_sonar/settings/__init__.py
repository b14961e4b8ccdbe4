"""Every setting, declared once.

The command line, a TOML file and the Python API all fill in the same parts.
"""

from rt_sonar.settings.declarations import (
    KEPT,
    LONGEST_PULSE_S,
    LONGEST_TRAIN_S,
    MAX_CHANNELS,
    MAX_RATE_HZ,
    MIN_RATE_HZ,
    NODES,
    Alerts,
    Analysis,
    Encoding,
    Exports,
    Files,
    Keys,
    LiveInput,
    Network,
    Positive,
    Rate,
    Settings,
    Storage,
)
from rt_sonar.settings.parsing import DECLARED, settings_from

__all__ = [
    "DECLARED",
    "KEPT",
    "LONGEST_PULSE_S",
    "LONGEST_TRAIN_S",
    "MAX_CHANNELS",
    "MAX_RATE_HZ",
    "MIN_RATE_HZ",
    "NODES",
    "Alerts",
    "Analysis",
    "Encoding",
    "Exports",
    "Files",
    "Keys",
    "LiveInput",
    "Network",
    "Positive",
    "Rate",
    "Settings",
    "Storage",
    "settings_from",
]  # fmt: skip
