"""Gorman and Sejnowski's way of finding out what a hidden unit responds to.

A return's weight-state vector is its inputs times the unit's weights, band by band. Returns with like
vectors are clustered, and the clusters' mean envelopes are ordered by how strongly they drive the unit.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.formats.envelope_table import Envelopes
from rt_sonar.model.model import Model

CLUSTERS = 21  # as in the paper
UNITS_SHOWN = 12


@dataclass(frozen=True)
class Unit:
    """`sway` is the unit's share, in per cent, of what moves the targets' outputs apart on these returns.

    `correlations` has Pearson's r between its activation and each feature, or None where either is constant.
    """

    number: int
    sway: float
    speaks_for: str
    bias: float
    weights: np.ndarray
    output_weights: dict[str, float]
    correlations: dict[str, float | None]


@dataclass(frozen=True)
class Cluster:
    """`activation` and `features` are those of the `centroid`, the mean envelope of the table's `rows`."""

    rows: list[int]
    labels: dict[str, int]
    centroid: np.ndarray
    activation: float
    features: dict[str, int]


@dataclass(frozen=True)
class WeightAnalysis:
    """The analysis of `unit`, in the first of a model's `networks`. `tree` is scipy's linkage matrix."""

    model: str
    networks: int
    hidden_units: int
    units: list[Unit]
    unit: Unit
    clusters: list[Cluster]
    table: Envelopes
    activations: np.ndarray
    weight_states: np.ndarray
    tree: np.ndarray
    filters: int
    centres_hz: np.ndarray | None

    @property
    def band(self) -> str:
        """What one value of a response is. If it holds several `filters`' envelopes, they lie end to end."""
        return "frame" if self.filters > 1 else "band"


def analyse(
    model: Model, table: Envelopes, unit: int | None = None, cues: np.ndarray | None = None
) -> WeightAnalysis:
    """Analyses hidden unit number `unit`, counted from 1, or else the one with most sway.

    The table's rows are responses, each taken as a train's only echo. `cues` are the model's other evidence.
    """
    network = model.gateway.network
    if len(network.weights) != 2:
        raise UsageError(f"{model.name} cannot be explained: the method needs exactly one hidden layer")
    networks, _, hidden_units = network.weights[0].shape
    if unit and unit > hidden_units:
        raise UsageError(f"--unit {unit}: {model.name} has hidden units 1 to {hidden_units}")
    if len(table.values) < 2:
        raise SonarError("one return cannot be clustered: give a table with more rows")

    inputs, bands = _inputs(model, table.values, cues), model.response_size
    units = _units(model, inputs, features(table.values, _filters(model)))
    chosen = next(each for each in units if unit in (None, each.number))
    shown = units[:UNITS_SHOWN]
    if not any(each is chosen for each in shown):
        shown[-1] = chosen

    weight_states = inputs[:, :bands] * chosen.weights
    at = chosen.number - 1
    activations = inputs @ network.weights[0][0, :, at] + network.biases[0][0, 0, at]
    rests = activations - weight_states.sum(axis=1)  # the bias and the cues
    tree = linkage(weight_states, "complete")
    clusters = [_cluster(model, chosen, table, rows, rests[rows].mean()) for rows in cut(tree, activations)]
    clusters.sort(key=lambda cluster: cluster.activation)
    return WeightAnalysis(
        model.name,
        networks,
        hidden_units,
        shown,
        chosen,
        clusters,
        table,
        activations,
        weight_states,
        tree,
        _filters(model),
        model.ear.front_end.centres_hz if model.ear else None,
    )


def features(envelopes: np.ndarray, filters: int = 1) -> dict[str, np.ndarray]:
    """Each envelope's shape, in bands, whatever its level.

    Bandwidth spans the first to the last band with half the peak. Onset runs from the first band with 10%
    of the peak to the first with 90%, and decay from the last with 90% to the last with 10%. Envelopes in
    time, from several `filters`, are added up first, and have a duration for their bandwidth.
    """

    def first(rows: np.ndarray, share: float) -> np.ndarray:
        bands: np.ndarray = (rows >= share * rows.max(axis=1, keepdims=True)).argmax(axis=1)
        return bands

    envelopes = envelopes.reshape(len(envelopes), filters, -1).sum(axis=1)
    backwards = envelopes[:, ::-1]
    return {
        "duration" if filters > 1 else "bandwidth": envelopes.shape[1]
        - first(envelopes, 0.5)
        - first(backwards, 0.5),
        "onset": first(envelopes, 0.9) - first(envelopes, 0.1),
        "decay": first(backwards, 0.9) - first(backwards, 0.1),
    }


def cut(tree: np.ndarray, activations: np.ndarray) -> list[list[int]]:
    """Each cluster's rows. From the root down, the branch whose activations scatter most is split next."""
    branches = [to_tree(tree)]
    while len(branches) < min(CLUSTERS, max(2, len(activations) // 4)):
        scatters = [activations[branch.pre_order()].var() * branch.count for branch in branches]
        if np.isclose(max(scatters), 0):
            break
        widest = branches.pop(int(np.argmax(scatters)))
        branches += filter(None, (widest.left, widest.right))
    return [sorted(branch.pre_order()) for branch in branches]


def _inputs(model: Model, envelopes: np.ndarray, cues: np.ndarray | None = None) -> np.ndarray:
    evidence = model.gateway.evidence(envelopes)
    return model.gateway.inputs(evidence if cues is None else np.c_[evidence, cues], np.ones(len(envelopes)))


def _filters(model: Model) -> int:
    """How many envelopes in time a response holds, or 1 if it is a spectrum."""
    frames = model.ear.front_end.frames if model.ear else 1
    return model.response_size // frames if frames > 1 else 1


def _units(model: Model, inputs: np.ndarray, shapes: dict[str, np.ndarray]) -> list[Unit]:
    """The first network's hidden units, by falling sway."""
    network, bands = model.gateway.network, model.response_size
    weights, output_weights = (layer[0] for layer in network.weights)
    # Inputs past the bands are cues, and the count of a train's echoes. Their mean effect is shown as bias.
    biases = network.biases[0][0, 0] + inputs[:, bands:].mean(axis=0) @ weights[bands:]
    activations = inputs @ weights + network.biases[0][0, 0]
    targets = [at for at, label in enumerate(model.labels) if label != UNKNOWN or len(model.labels) == 2]
    sways = network.forward(inputs)[1][0].std(axis=0) * np.ptp(output_weights[:, targets], axis=1)
    return [
        Unit(
            number=at + 1,
            sway=float(100 * sways[at] / (sways.sum() or 1)),
            speaks_for=model.labels[targets[output_weights[at, targets].argmax()]],
            bias=float(biases[at]),
            weights=weights[:bands, at],
            output_weights=dict(zip(model.labels, output_weights[at].tolist(), strict=True)),
            correlations={name: _correlation(activations[:, at], shape) for name, shape in shapes.items()},
        )
        for at in np.argsort(-sways, kind="stable").tolist()
    ]


def _correlation(one: np.ndarray, other: np.ndarray) -> float | None:
    return float(np.corrcoef(one, other)[0, 1]) if np.ptp(one) and np.ptp(other) else None


def _cluster(model: Model, unit: Unit, table: Envelopes, rows: list[int], rest: float) -> Cluster:
    centroid = table.values[rows].mean(axis=0, keepdims=True, dtype=np.float64)
    return Cluster(
        rows=rows,
        labels={} if table.labels is None else dict(Counter(table.labels[rows].tolist()).most_common()),
        centroid=centroid[0],
        activation=float(_inputs(model, centroid)[0, : len(unit.weights)] @ unit.weights + rest),
        features={name: int(shape[0]) for name, shape in features(centroid, _filters(model)).items()},
    )
