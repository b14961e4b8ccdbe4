"""The network and the training schedule of each recipe."""

from dataclasses import dataclass, replace
from typing import Literal

from rt_sonar.model.front_end import Ear
from rt_sonar.model.gateway import Integrator
from rt_sonar.model.mlp import Activation

Recipe = Literal["default", "paper"]


@dataclass(frozen=True)
class Hyperparameters:
    """How to fit a model.

    It is `final_networks` fitted to all the data or, with none, the folds' own networks. `whitening` runs
    from 0, which only centres the inputs, to 1, which also decorrelates them. Without `sequential` the model
    will only ever judge single echoes. `steadiness` is a cue, and `least_echoes` goes to the model.
    Augmentation adds noise that lies `added_snr_db` under the echoes' peaks.
    """

    integrator: Integrator
    activation: Activation
    hidden: int
    steps: int
    batch: int = 256
    learning_rate: float = 0.01
    weight_decay: float = 0.03
    final_networks: int = 0
    whitening: float = 0.0
    synthetic_unknowns: bool = True
    sequential: bool = True
    steadiness: bool = False
    least_echoes: int = 1
    added_snr_db: tuple[float, float] = (1, 26)


ECHOES = Hyperparameters("average", "relu", hidden=80, steps=10_000, whitening=0.3)
ECHOES_1993 = Hyperparameters(
    "accumulator", "sigmoid", hidden=32, steps=13_000, final_networks=1, whitening=1, synthetic_unknowns=False
)
ENVELOPES = Hyperparameters(
    "average", "sigmoid", 64, steps=1600, batch=128, learning_rate=0.03, weight_decay=0.1, final_networks=3
)
LONG_ECHOES = replace(ENVELOPES, activation="relu", learning_rate=0.01, whitening=0.3, final_networks=2)


def hyperparameters_for(
    echoes: int, ear: Ear | None, recipe: Recipe, effort: float
) -> Hyperparameters | None:
    """A recipe's hyperparameters, or None for the 1988 rule.

    The steps grow slowly with the number of echoes.
    """
    if ear and ear.front_end.is_long:
        chosen, usual_echoes = LONG_ECHOES, 500
    elif ear and not ear.front_end.takes_envelopes:
        chosen, usual_echoes = ECHOES if recipe == "default" else ECHOES_1993, 40_000
    elif recipe == "default":
        chosen, usual_echoes = replace(ENVELOPES, sequential=ear is not None), 200
    else:
        return None
    growth = min(max((echoes / usual_echoes) ** 0.4, 0.125), 6)
    return replace(chosen, steps=round(chosen.steps * growth * effort))
