"""The stopping rule on whole trains, and the temperature that makes its ratios honest."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from rt_sonar.model.gateway import Gateway
from rt_sonar.model.stopping import Stops, stops
from rt_sonar.model.trains import positions, running_totals
from rt_sonar.settings import Analysis

CRITERION = Analysis().criterion
OTHER_CRITERIA = (0.7, 0.8, 0.9, 0.99)
MARGIN = 1.1  # new targets are a little harder than held-out ones
UNSEEN_ERRORS = 0.5  # Jeffreys's prior: what a run without errors still leaves open
BAD_LUCK = 1  # errors let off, as one must not silence a label with few decisions
TEMPERATURES = 1.04 ** np.arange(-8, 150)
AT_ONCE = 2048  # trains


def drives(gateway: Gateway, responses: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The gateway's drive after every echo of trains laid end to end. `Gateway.ratios_of` takes it."""
    parts = []
    cuts = np.arange(AT_ONCE, len(lengths), AT_ONCE)
    for some, own in zip(
        np.split(lengths, cuts), np.split(responses, lengths.cumsum()[cuts - 1]), strict=True
    ):
        position = positions(some)
        parts.append(gateway.logits(running_totals(gateway.evidence(own), position == 0), position + 1))
    return np.concatenate(parts)


def interval(right: float, total: float) -> tuple[float, float]:
    """The share that is right is above the first with 95% confidence, and likewise below the second."""
    wrong = round(total - right, 6)
    low = betaincinv(right, wrong + 1, 0.05) if right else 0
    return float(low), float(betaincinv(right + 1, wrong, 0.95) if wrong else 1)


@dataclass(frozen=True)
class HeldOut:
    """Trains as networks that never saw them heard them, each `repeats` times with its echoes reordered.

    `unknown` is that output's index, if there is one. Copies of one train share a weight of 1.
    """

    drive: np.ndarray
    lengths: np.ndarray
    truth: np.ndarray
    repeats: int
    unknown: int | None
    weights: np.ndarray | float = 1.0

    def decided(self, stopped: Stops, criterion: float) -> np.ndarray:
        decided: np.ndarray = (stopped.ratio >= criterion) & (stopped.choice != self.unknown)
        return decided


def calibrated(gateway: Gateway, held_out: HeldOut) -> Gateway:
    """The gateway at the lowest temperature at which its decisions on the held-out trains are honest."""
    for temperature in TEMPERATURES.tolist():
        gateway = replace(gateway, temperature=round(temperature, 3))
        if _honest(ratios := gateway.ratios_of(held_out.drive), held_out):
            break
    if held_out.decided(stops(ratios, held_out.lengths, CRITERION), CRITERION).any():
        return gateway
    # Only silence was honest. The model is surer than its folds, and must not start deciding after all.
    return replace(gateway, temperature=2 * gateway.temperature)


def _honest(ratios: np.ndarray, held_out: HeldOut) -> bool:
    """The errors are fewer than the ratios themselves admit to, and every label keeps every promise.

    Merely 96% right would not do: clear trains would hide the errors on faint ones, and a common label
    those of a rare one.
    """
    for criterion in (CRITERION, *OTHER_CRITERIA):
        stopped = stops(ratios, held_out.lengths, criterion)
        decided = held_out.decided(stopped, criterion)
        count, errors, doubt = (
            np.bincount(stopped.choice, decided * column * held_out.weights) / held_out.repeats
            for column in (1, stopped.choice != held_out.truth, 1 - stopped.ratio)
        )
        if (errors > (1 - criterion) * count + BAD_LUCK).any():
            return False
        unseen = UNSEEN_ERRORS * decided.mean()
        if criterion == CRITERION and MARGIN * errors.sum() + unseen > doubt.sum():
            return False
    return True
