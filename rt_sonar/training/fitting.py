"""Fits the networks of all the folds side by side, on ever new variations of the trains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from tqdm import tqdm

from rt_sonar.model.gateway import Gateway, Integrator
from rt_sonar.model.mlp import Activation, Mlp
from rt_sonar.model.trains import lengths_of, positions, running_totals
from rt_sonar.training.data.loading import DataSet
from rt_sonar.training.augment.synthetic_unknowns import log_uniform
from rt_sonar.training.augment.window_augmenter import Variations

ROUND = 16_384  # echoes varied at once
PASSES = 3  # over one round's echoes, each in a new order
LONGEST = 48  # echoes of one train in one round
STRANGERS = 0.35  # made-up trains for each real one
RESTARTS = (1, 0.3, 0.1, 0)  # a train's chance, at each echo, of being begun afresh
FIRST_DOUBT = 0.3  # of a stranger's target at its first echo, shared out among all outputs

WEEDING_FROM = 0.25  # of the steps
LIKE_THE_DATA = 0.5  # a stranger's ratio for `unknown`, at most
WEEDED = 0.1  # the weight that such a stranger keeps: enough to win where there is no data at all

SHORT = 3  # echoes
JOINED = 0.4  # the share of short trains that is joined into longer ones
JOINED_TRAINS = 24


@dataclass(frozen=True)
class Plan:
    """The model is `finals` networks fitted to all the data or, with none, the folds' own networks.

    `whitening` runs from 0, which only centres the inputs, to 1, which also decorrelates them. Without
    `sequential` the model will only ever judge single echoes.
    """

    integrator: Integrator
    activation: Activation
    hidden: int
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float
    finals: int = 0
    whitening: float = 0.0
    strangers: bool = True
    sequential: bool = True


@dataclass(frozen=True)
class Lesson:
    """`truth` is each train's output, and `shown` marks, as networks × trains, what each may learn from.

    With strangers, the last of the `outputs` is `unknown`.
    """

    data: DataSet
    truth: np.ndarray
    outputs: int
    shown: np.ndarray
    variations: Variations


def fit(rng: np.random.Generator, lesson: Lesson, plan: Plan) -> Gateway:
    return _Fitting(rng, lesson, plan).run()


class _Fitting:
    def __init__(self, rng: np.random.Generator, lesson: Lesson, plan: Plan) -> None:
        self._rng, self._lesson, self._plan = rng, lesson, plan
        self._gateway = Gateway(plan.integrator, Mlp((), (), plan.activation))
        self._steps_done = 0
        _, lengths, evidence = self._real_trains()
        sample, _ = self._prefixes(evidence, lengths)
        self._centre, self._scaling = _conditioning(sample, plan.whitening)
        sizes = (sample.shape[1], plan.hidden, lesson.outputs)
        self._network = Mlp.random(rng, len(lesson.shown), sizes, plan.activation)

    def run(self) -> Gateway:
        """Adam, with decoupled weight decay and a rate that falls to nothing."""
        plan, network = self._plan, self._network
        means, squares = ([np.zeros_like(p) for p in network.parameters] for _ in range(2))
        batches = islice(self._batches(), plan.steps)
        for inputs, targets, shown in tqdm(batches, "Training", plan.steps, False, disable=None, unit="step"):
            states = network.forward(inputs)
            error = (self._gateway.outputs(states[-1]) - targets) * shown
            error[abs(error) < 1e-12] = 0  # denormal numbers would slow every product
            self._steps_done += 1
            rate = plan.learning_rate * (1 - self._steps_done / plan.steps) * min(1, self._steps_done / 50)
            gradients = network.gradients(states, error)
            for parameter, gradient, mean, square in zip(
                network.parameters, gradients, means, squares, strict=True
            ):
                mean += 0.1 * (gradient + 1e-12 - mean)
                square += 0.01 * (gradient * gradient + 1e-12 - square)
                parameter -= rate * mean / np.sqrt(square)
            for weights in network.weights:
                weights *= 1 - rate * plan.weight_decay
        first = self._scaling @ network.weights[0]
        biases = (network.biases[0] - self._centre @ first, *network.biases[1:])
        return replace(self._gateway, network=Mlp((first, *network.weights[1:]), biases, plan.activation))

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Inputs, one-hot targets, and each row's weight for each network."""
        rng, lesson, batch = self._rng, self._lesson, self._plan.batch
        while True:
            trains, lengths, evidence = self._real_trains()
            parts: list[tuple[np.ndarray, ...]] = [
                (lengths, evidence, lesson.truth[trains], lesson.shown[:, trains].T)
            ]
            if self._plan.strangers:
                parts.append(self._strange_trains(lengths))
            lengths, evidence, truth, shown = map(np.concatenate, zip(*parts, strict=True))
            certain = np.eye(lesson.outputs, dtype=np.float32)[np.repeat(truth, lengths)]
            shown = np.repeat(shown, lengths, axis=0).T[..., None].astype(np.float32)
            for _ in range(PASSES if lengths.max() > 1 else 1):
                inputs, first = self._prefixes(evidence, lengths)
                inputs, targets = self._conditioned(inputs), certain.copy()
                if self._plan.strangers and self._plan.sequential:
                    # One misplaced echo looks like a stranger, so `unknown` waits for a second.
                    hasty = first & (certain[:, -1] == 1)
                    targets[hasty] += FIRST_DOUBT * (1 / lesson.outputs - targets[hasty])
                order = rng.permutation(len(inputs))
                for rows in order[: len(order) // batch * batch].reshape(-1, batch):
                    yield inputs[rows], targets[rows], shown[:, rows]

    def _real_trains(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Trains drawn at random: their indices, their lengths, and their echoes' evidence."""
        rng, data = self._rng, self._lesson.data
        usable = np.minimum(data.lengths, LONGEST)
        trains = rng.integers(len(usable), size=round(ROUND / usable.mean()))
        trains = trains[np.lexsort((*self._lesson.shown[:, trains], self._lesson.truth[trains]))]
        lengths = usable[trains]
        starts = data.starts[trains] + rng.integers(data.lengths[trains] - lengths + 1)
        rows = data.rows[np.repeat(starts, lengths) + positions(lengths)]
        responses = self._lesson.variations.own(rng, rows, lengths, data.labels[trains])
        heads = np.flatnonzero(~self._joins(trains, lengths))
        return trains[heads], np.add.reduceat(lengths, heads), self._gateway.evidence(responses)

    def _joins(self, trains: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Marks short trains that are to carry on the one before, which is of the same label and fold.

        A stream brings long trains, whose smooth mean a network that knew only clips would misread.
        """
        truth, shown = self._lesson.truth[trains], self._lesson.shown[:, trains]
        alike = np.r_[False, (truth[1:] == truth[:-1]) & (shown[:, 1:] == shown[:, :-1]).all(axis=0)]
        run, place = np.divmod(np.arange(len(trains)), JOINED_TRAINS)
        chosen = self._rng.random(run[-1] + 1)[run] < JOINED
        joins: np.ndarray = alike & chosen & (place > 0) & (lengths <= SHORT) & self._plan.sequential
        return joins

    def _strange_trains(self, real_lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """Made-up trains, as long as the real ones so that length tells nothing.

        One that a half-trained network takes for a real label, even when it has heard all of it, is like
        the user's own data. It counts for little there: `unknown` must not compete with a label.
        """
        lengths = self._rng.choice(real_lengths, round(STRANGERS * len(real_lengths)))
        evidence = self._gateway.evidence(self._lesson.variations.strange(self._rng, lengths))
        whole = self._gateway.inputs(np.add.reduceat(evidence, np.cumsum(lengths) - lengths), lengths)
        unknown = self._gateway.outputs(self._network.forward(self._conditioned(whole))[-1])[..., -1]
        weeding = self._steps_done >= WEEDING_FROM * self._plan.steps
        weights = np.where(weeding & (unknown <= LIKE_THE_DATA), WEEDED, 1)
        return lengths, evidence, np.full(len(lengths), self._lesson.outputs - 1), weights.T

    def _prefixes(self, evidence: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gateway's inputs after each echo, and whether that echo is a first one.

        Every train is shuffled, and now and then begun afresh.
        """
        rng, position = self._rng, positions(lengths)
        restarts = np.repeat(rng.choice(RESTARTS, len(lengths)), lengths)
        first = (position == 0) | (rng.random(len(position)) < restarts)
        totals = running_totals(evidence[shuffled(rng, lengths)], first)
        counts = positions(lengths_of(first)) + 1.0
        if self._plan.integrator == "average" and self._plan.sequential:
            # Longer trains than the data has will be met. They must not seem surer than the data shows.
            longer = (counts == np.repeat(lengths, lengths)) & (rng.random(len(counts)) < 0.5)
            stretch = np.where(longer, log_uniform(rng, 1, 100, len(counts)), 1)
            totals, counts = totals * stretch[:, None], counts * stretch
        return self._gateway.inputs(totals, counts).astype(np.float32), counts == 1

    def _conditioned(self, inputs: np.ndarray) -> np.ndarray:
        conditioned: np.ndarray = (inputs.astype(np.float32, copy=False) - self._centre) @ self._scaling
        return conditioned


def _conditioning(inputs: np.ndarray, whitening: float) -> tuple[np.ndarray, np.ndarray]:
    """A centre and a matrix that make the inputs easy to learn from. The first layer takes them in."""
    variances, axes = np.linalg.eigh(np.cov(inputs.T) + 1e-6 * np.eye(inputs.shape[1]))
    gains = (variances + 1e-6 * variances.max()) ** (-whitening / 2)
    gains /= np.sqrt(np.mean(variances * gains**2))
    return inputs.mean(axis=0, keepdims=True), (axes * gains @ axes.T).astype(np.float32)


def shuffled(rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
    """An order of the echoes that mixes each train's, and leaves the trains where they are."""
    return np.argsort(np.repeat(np.arange(len(lengths)), lengths) + rng.random(lengths.sum()))
