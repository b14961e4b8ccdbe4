"""Tells a reviewer whether there are enough labels to train on, and how to do it."""

import shlex
from pathlib import Path

from msgspec import Struct

from rt_sonar.display.wording import counted
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.formats.opening import name_of
from rt_sonar.model.stopping import ENOUGH_TRAINS, FEW_TRAINS

MODEL = "mine.npz"


class Advice(Struct, frozen=True):
    """`commands` is empty until there is enough."""

    text: str
    commands: list[str] = []


def advice_for(counts: dict[str, int], log: Path) -> Advice:
    """Takes the number of trains with sound that each label has. It asks for what `train` would warn of."""
    targets = {label: count for label, count in counts.items() if label != UNKNOWN}
    if len(targets) < 2:
        return Advice(
            f"To train a model, label at least {FEW_TRAINS} trains each of two or more things other than "
            f"{UNKNOWN}, and {ENOUGH_TRAINS} in all."
        )
    scarce = {label: FEW_TRAINS - count for label, count in targets.items() if count < FEW_TRAINS}
    wants = [f"{missing} more of “{label}”" for label, missing in scarce.items()]
    if (missing := ENOUGH_TRAINS - sum(targets.values())) > sum(scarce.values()):
        wants.append(f"{counted(missing, 'more train')} in all")
    if wants and (len(targets) - len(scarce) < 2 or missing > 0):
        return Advice(f"To train a model that can be tested, label {', and '.join(wants)}.")
    caution = f" To test every label, add {', and '.join(wants)}." if wants else ""
    path = shlex.quote(name_of(log.absolute()))
    return Advice(
        f"There are enough labels to train a model.{caution}",
        [f"rt-sonar train {path} -o {MODEL}", f"rt-sonar classify RECORDINGS --model {MODEL} --db {path}"],
    )
