"""Learns the fit test: each label's principal components, and how badly its own held-out trains fit them."""

import numpy as np

from rt_sonar.model.goodness_of_fit import FitTest, vectors_of
from rt_sonar.model.model import Model
from rt_sonar.training.data.data_set import DataSet

MOST_ECHOES = 60_000  # of a label; of more, only some trains are used
MOST_COMPONENTS = 0.25  # of a vector's values; the next component's power is taken for the noise's
WEAKEST_COMPONENT = 0.005  # of the power that all the components have over the noise
PASSING = 0.995  # the share of a label's held-out trains that is within its limit
SPREADS = 3  # With few trains that share says little, so the limit is also this far over their median.
ALLOWANCE = 0.05  # added to the limit, for other noise and other recorders
LOWEST_WAVEFORM_LIMIT = 0.2  # Faint echoes need this much, even if all the training ones are clear.


def learn_fit_tests(
    data: DataSet, model: Model, folds: np.ndarray, of_waveforms: bool
) -> tuple[FitTest, list[FitTest]]:
    """The test that is learnt from all the data, and for each fold the one that has not seen its trains."""
    ear, count, bases, limits = model.ear, int(folds.max()) + 1, [], []
    for label in model.targets:
        wanted = data.labels == label
        wanted &= (wanted.cumsum() - 1) % -(-data.lengths[wanted].sum() // MOST_ECHOES) == 0
        own = data.only(wanted)
        vectors = np.concatenate([vectors_of(ear, echoes, of_waveforms) for echoes, _ in own.observed(ear)])
        fold_of = np.repeat(folds[wanted], own.lengths)
        scatters = np.array([part.conj().T @ part for part in (vectors[fold_of == n] for n in range(count))])
        whole = scatters.sum(axis=0)
        bases.append([_components(scatter) for scatter in (*(whole - scatters), whole)])

        misfits = np.empty(len(vectors))
        for fold, basis in enumerate(bases[-1][:count]):
            held_out = fold_of == fold
            misfits[held_out] = FitTest(basis[None], np.zeros(1)).misfits(vectors[held_out]).ravel()
        can_settle = own.lengths >= min(model.least_echoes, own.lengths.max())
        limits.append(_limit((np.add.reduceat(misfits, own.starts) / own.lengths)[can_settle]))
    stacked = np.array(bases)
    stacked = stacked[..., : max(1, stacked.any(axis=(0, 1, 2)).sum())]
    floored = np.maximum(limits, LOWEST_WAVEFORM_LIMIT if of_waveforms else -np.inf).round(3)
    *blind, final = (FitTest(stacked[:, fold], floored) for fold in range(count + 1))
    return final, blind


def _components(scatter: np.ndarray) -> np.ndarray:
    """The principal components, strongest first. Those that hardly stand out from the noise are zero."""
    powers, axes = (part[..., ::-1] for part in np.linalg.eigh(scatter))
    most = max(1, int(MOST_COMPONENTS * len(powers)))
    excess = powers[:most] - powers[most]
    components: np.ndarray = axes[:, :most] * (excess > WEAKEST_COMPONENT * excess.sum())
    return components


def _limit(misfits: np.ndarray) -> float:
    """The limit for a label whose held-out trains have these mean misfits."""
    median, one_spread_up, nearly_all = np.quantile(misfits, [0.5, 0.84, PASSING])
    return float(max(nearly_all, median + SPREADS * (one_spread_up - median)) + ALLOWANCE)
