"""Fits the networks of all the folds side by side, on freshly augmented trains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

import numpy as np
from tqdm import tqdm

from rt_sonar.model.cues import Observed
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.model import Model
from rt_sonar.model.trains import lengths_of, positions
from rt_sonar.training.augment.draws import Augmented, log_uniform, shuffled, unknown_times_s
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.hyperparameters import Hyperparameters

ROUND = 16_384  # echoes augmented at once
PASSES = 3  # over one round's echoes, each in a new order
LONGEST = 48  # echoes of one train in one round
UNKNOWNS = 0.35  # synthetic trains for each real one
RESTARTS = (1, 0.3, 0.1, 0)  # a train's chance, at each echo, of being begun afresh
TOO_SOON = 0.03  # the weight of a train's first echoes, if the model waits for more
FIRST_SMOOTHING = 0.3  # label smoothing on the first echo of an unknown train

# A synthetic train that resembles the real data gets less weight, so that `unknown` competes with no label.
WEEDING_FROM = 0.25  # of the steps
LIKE_THE_DATA = 0.5  # the most that such a train's ratio for `unknown` is
WEEDED = 0.1  # the weight that it keeps: enough for `unknown` to win where there is no data at all

SHORT = 3  # echoes
JOINED = 0.4  # the share of short trains that is joined into longer ones
JOINED_TRAINS = 24


class Augmenter(Protocol):
    """Gives echoes to fit on, train after train. `lengths` counts each train's echoes."""

    def augmented(
        self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray, labels: np.ndarray
    ) -> Augmented:
        """Real trains, as they might have been heard another time."""

    def unknowns(self, rng: np.random.Generator, lengths: np.ndarray) -> Augmented:
        """Synthetic trains that are none of the targets."""


@dataclass(frozen=True)
class TrainingSet:
    """The data with each train's right output.

    `train_mask`, networks × trains, marks what each network sees.
    """

    data: DataSet
    truth: np.ndarray
    train_mask: np.ndarray
    augmenter: Augmenter


def fit(rng: np.random.Generator, examples: TrainingSet, design: Model, hyper: Hyperparameters) -> Gateway:
    """Fits a gateway for the labels, the ear and the cues of `design`.

    With synthetic unknowns, `unknown` is last.
    """
    return _Fitting(rng, examples, design, hyper).run()


class _Fitting:
    def __init__(
        self, rng: np.random.Generator, examples: TrainingSet, design: Model, hyper: Hyperparameters
    ) -> None:
        self._rng, self._examples, self._hyper, self._outputs = rng, examples, hyper, len(design.labels)
        self._gateway = Gateway(hyper.integrator, Mlp((), (), hyper.activation))
        self._design, self._steps_done = replace(design, gateway=self._gateway), 0
        _, lengths, evidence = self._real_trains()
        sample = self._gateway.inputs(*self._prefixes(evidence, lengths))
        self._centre, self._scaling = _conditioning(sample, hyper.whitening)
        sizes = (sample.shape[1], hyper.hidden, self._outputs)
        self._network = Mlp.random(rng, len(examples.train_mask), sizes, hyper.activation)

    def run(self) -> Gateway:
        """Fits by Adam, with decoupled weight decay and a learning rate that falls to zero."""
        hyper, network = self._hyper, self._network
        means, squares = ([np.zeros_like(p) for p in network.parameters] for _ in range(2))
        batches = islice(self._batches(), hyper.steps)
        for inputs, targets, counted in tqdm(
            batches, "Training", hyper.steps, False, disable=None, unit="step"
        ):
            states = network.forward(inputs)
            error = np.subtract(self._gateway.outputs(states[-1]), targets, order="C") * counted
            error[abs(error) < 1e-12] = 0  # denormal numbers would slow every product
            self._steps_done += 1
            rate = hyper.learning_rate * (1 - self._steps_done / hyper.steps) * min(1, self._steps_done / 50)
            gradients = network.gradients(states, error)
            for value, gradient, mean, square in zip(
                network.parameters, gradients, means, squares, strict=True
            ):
                mean += 0.1 * (gradient + 1e-12 - mean)
                square += 0.01 * (gradient * gradient + 1e-12 - square)
                value -= rate * mean / np.sqrt(square)
            for weights in network.weights:
                weights *= 1 - rate * hyper.weight_decay
        first = self._scaling @ network.weights[0]
        biases = (network.biases[0] - self._centre @ first, *network.biases[1:])
        return replace(self._gateway, network=Mlp((first, *network.weights[1:]), biases, hyper.activation))

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Inputs, one-hot targets, and each row's weight for each network."""
        rng, examples, batch = self._rng, self._examples, self._hyper.batch
        least = self._hyper.least_echoes
        while True:
            trains, lengths, evidence = self._real_trains()
            real = lengths, evidence, examples.truth[trains], examples.train_mask[:, trains].T
            unknowns = [self._unknown_trains(lengths)] if self._hyper.synthetic_unknowns else []
            lengths, evidence, truth, weights = map(np.concatenate, zip(real, *unknowns, strict=True))
            certain = np.eye(self._outputs, dtype=np.float32)[np.repeat(truth, lengths)]
            weights = np.repeat(weights, lengths, axis=0).T[..., None].astype(np.float32)
            for _ in range(PASSES if lengths.max() > 1 else 1):
                totals, counts = self._prefixes(evidence, lengths)
                # A long train's first echoes settle nothing, and must not sway the guess on a short one.
                too_soon = (counts < least) & np.repeat(lengths >= least, lengths)
                counted = weights * np.where(too_soon, TOO_SOON, 1).astype(np.float32)[:, None]
                targets = certain.copy()
                if self._hyper.synthetic_unknowns and self._hyper.sequential:
                    # One misplaced echo looks like a stranger, so `unknown` waits for a second.
                    early = (counts == 1) & (certain[:, -1] == 1)
                    targets[early] += FIRST_SMOOTHING * (1 / self._outputs - targets[early])
                order = rng.permutation(len(totals))
                for rows in order[: len(order) // batch * batch].reshape(-1, batch):
                    yield self._inputs(totals[rows], counts[rows]), targets[rows], counted[:, rows]

    def _real_trains(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Trains drawn at random: their indices, their lengths, and their echoes' evidence."""
        rng, data = self._rng, self._examples.data
        usable = np.minimum(data.lengths, LONGEST)
        trains = rng.integers(len(usable), size=round(ROUND / usable.mean()))
        trains = trains[np.lexsort((*self._examples.train_mask[:, trains], self._examples.truth[trains]))]
        lengths = usable[trains]
        starts = data.starts[trains] + rng.integers(data.lengths[trains] - lengths + 1)
        rows = np.repeat(starts, lengths) + positions(lengths)
        echoes = self._examples.augmenter.augmented(rng, data.rows[rows], lengths, data.labels[trains])
        heads = np.flatnonzero(~self._joins(trains, lengths))
        return (
            trains[heads],
            np.add.reduceat(lengths, heads),
            self._evidence(echoes, data.times_s[rows], lengths),
        )

    def _evidence(self, echoes: Augmented, times_s: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        observed = Observed(*echoes, times_s, positions(lengths) == 0)
        return self._design.evidence(observed)[0].astype(np.float32)

    def _joins(self, trains: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Marks short trains that are to carry on the one before, which is of the same label and fold.

        A stream brings long trains. A network that knew only single clips would misread their smooth mean.
        """
        truth, train_mask = self._examples.truth[trains], self._examples.train_mask[:, trains]
        alike = np.r_[
            False, (truth[1:] == truth[:-1]) & (train_mask[:, 1:] == train_mask[:, :-1]).all(axis=0)
        ]
        run, place = np.divmod(np.arange(len(trains)), JOINED_TRAINS)
        chosen = self._rng.random(run[-1] + 1)[run] < JOINED
        joins: np.ndarray = alike & chosen & (place > 0) & (lengths <= SHORT) & self._hyper.sequential
        return joins

    def _unknown_trains(self, real_lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """Draws synthetic trains, as long as the real ones so that length tells nothing.

        Gives their lengths, their evidence, their right output, and their weight for each network.
        """
        lengths = self._rng.choice(real_lengths, round(UNKNOWNS * len(real_lengths)))
        echoes = self._examples.augmenter.unknowns(self._rng, lengths)
        evidence = self._evidence(echoes, unknown_times_s(self._rng, lengths), lengths)
        whole = self._inputs(np.add.reduceat(evidence, np.cumsum(lengths) - lengths), lengths)
        unknown = self._gateway.outputs(self._network.forward(whole)[-1])[..., -1]
        weeding = self._steps_done >= WEEDING_FROM * self._hyper.steps
        weights = np.where(weeding & (unknown <= LIKE_THE_DATA), WEEDED, 1)
        return lengths, evidence, np.full(len(lengths), self._outputs - 1), weights.T

    def _prefixes(self, evidence: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The total of the evidence after each echo, and the number of echoes that it stands for.

        Every train is shuffled, and now and then begun afresh.
        """
        rng, position = self._rng, positions(lengths)
        restarts = np.repeat(rng.choice(RESTARTS, len(lengths)), lengths) / self._hyper.least_echoes**2
        first = (position == 0) | (rng.random(len(position)) < restarts)
        totals, counts = evidence[shuffled(rng, lengths)], positions(lengths_of(first)).astype(np.float32) + 1
        # The trains are many and short, so adding up all of them in step is quicker than `running_totals`.
        for rows in (np.flatnonzero(counts == count) for count in range(2, int(counts.max()) + 1)):
            totals[rows] += totals[rows - 1]
        if self._hyper.integrator == "average" and self._hyper.sequential:
            # Pose some whole trains as far longer ones, so that length alone adds no confidence.
            longer = (counts == np.repeat(lengths, lengths)) & (rng.random(len(counts)) < 0.5)
            stretch = log_uniform(rng, 1, 100, len(counts))[longer]
            totals[longer] *= stretch[:, None]
            counts[longer] *= stretch
        return totals, counts

    def _inputs(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The gateway's inputs, centred and whitened."""
        inputs = self._gateway.inputs(totals, counts)
        conditioned: np.ndarray = (inputs.astype(np.float32, copy=False) - self._centre) @ self._scaling
        return conditioned


def _conditioning(inputs: np.ndarray, whitening: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the whitening matrix of the inputs.

    After fitting, they are folded into the first layer.
    """
    variances, axes = np.linalg.eigh(np.cov(inputs.T) + 1e-6 * np.eye(inputs.shape[1]))
    gains = (variances + 1e-6 * variances.max()) ** (-whitening / 2)
    gains /= np.sqrt(np.mean(variances * gains**2))
    return inputs.mean(axis=0, keepdims=True), (axes * gains @ axes.T).astype(np.float32)
