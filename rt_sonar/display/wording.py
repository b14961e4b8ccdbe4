"""Words and numbers as reports print them."""

import math

from rt_sonar.events.messages import Decision


def verdict(decision: Decision) -> str:
    label = printable(decision.label or "")
    return {"decided": label, "undecided": f"undecided (best guess {label})"}.get(decision.outcome, "unknown")


def ratio(value: float) -> str:
    """A ratio to three places, rounded down, so that one short of the criterion never seems to meet it."""
    return f"{math.floor(round(value * 1000, 6)) / 1000:.3f}" if math.isfinite(value) else "-"


def percent(share: float | None) -> str:
    """A share in per cent, rounded so that only all reads as 100% and only none as 0%."""
    return "-" if share is None else f"{share if share in (0, 1) else min(max(share, 0.001), 0.999):.1%}"


def printable(text: str) -> str:
    """The text with its control characters spelled out, since a terminal would obey them."""
    return text if text.isprintable() else repr(text)[1:-1]


def counted(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else plural}"
