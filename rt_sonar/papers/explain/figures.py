"""A weight analysis as figures, after the paper's Figures 7 to 10."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import leaves_list

from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.papers.explain.report import members, what_is_shown
from rt_sonar.papers.explain.weight_analysis import WeightAnalysis, features

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _bands(analysis: WeightAnalysis) -> np.ndarray:
    return np.arange(1, len(analysis.unit.weights) + 1)


def _ticks(analysis: WeightAnalysis, step: int = 10) -> list[int]:
    return [1, *range(step, len(analysis.unit.weights) + 1, step * -(-len(analysis.unit.weights) // 130))]


def _along(analysis: WeightAnalysis) -> str:
    return f"frame, in one filter after another ({analysis.filters})" if analysis.filters > 1 else "band"


def _hinton(axes: "Axes", weights: np.ndarray) -> None:
    """A square for each weight, its area the weight's size: white if it excites, black if it inhibits."""
    rows, columns = np.indices(weights.shape).reshape(2, -1)
    sides = 0.95 * np.sqrt(np.abs(weights) / (np.abs(weights).max() or 1)).ravel()
    axes.bar(columns + 1, sides, sides, rows - sides / 2, color=np.where(weights.ravel() > 0, "w", "k"))
    axes.set(facecolor="0.6", xlim=(0.3, weights.shape[1] + 0.7), ylim=(len(weights) - 0.3, -0.7))
    axes.set_aspect("equal")
    axes.spines[:].set_visible(False)


def _weights(analysis: WeightAnalysis, path: Path) -> None:
    units = analysis.units
    outputs = list(analysis.unit.output_weights)
    panels = {
        "bias": np.array([[unit.bias] for unit in units]),
        f"weights from each {analysis.band}": np.array([unit.weights for unit in units]),
        "out": np.array([list(unit.output_weights.values()) for unit in units]),
    }
    with figure(path, max(12, 2 + len(analysis.unit.weights) / 6), 1.8 + 0.17 * len(units)) as drawing:
        widths = [weights.shape[1] + 0.4 for weights in panels.values()]
        bias, bands, output = every = drawing.subplots(1, 3, width_ratios=widths)
        for axes, (name, weights) in zip(every, panels.items(), strict=True):
            _hinton(axes, weights)
            axes.set(yticks=[], xticks=[])
            axes.set_title(f"{name}\n≤ {np.abs(weights).max():.2g}", loc="center")
        bias.set_yticks(range(len(units)), [f"unit {unit.number}" for unit in units])
        bands.set_xticks(_ticks(analysis))
        output.set_xticks(range(1, len(outputs) + 1), outputs, rotation=90)
        drawing.suptitle(f"{what_is_shown(analysis)}. White excites, black inhibits; area is size.")


def _weight_states(analysis: WeightAnalysis, path: Path) -> None:
    order = leaves_list(analysis.tree)
    places = np.argsort(order)
    with figure(path, 10, 8) as drawing:
        tree, states = drawing.subplots(1, 2, sharey=True, width_ratios=[1, 2])
        tree.plot(*_branches(analysis.tree, places), color="0.2", linewidth=0.6)
        tree.set(xlim=(1.02 * analysis.tree[-1, 2] or 1, 0), xlabel="distance", yticks=[])
        tree.spines["left"].set_visible(False)

        limit = np.quantile(np.abs(analysis.weight_states), 0.995) or 1
        image = states.pcolormesh(
            _bands(analysis),
            range(len(order)),
            analysis.weight_states[order],
            cmap="RdBu_r",
            clim=(-limit, limit),
        )
        states.set(xlabel=_along(analysis), xticks=_ticks(analysis))
        states.hlines(
            [places[c.rows].min() - 0.5 for c in analysis.clusters],
            0.5,
            len(analysis.unit.weights) + 0.5,
            "k",
            lw=0.5,
        )
        names = [f"{number}  {members(cluster)}" for number, cluster in enumerate(analysis.clusters, 1)]
        side = states.secondary_yaxis("right")
        middles = np.array([places[cluster.rows].mean() for cluster in analysis.clusters])
        side.set_yticks(_kept_apart(middles, gap=len(order) / 70, top=len(order) - 1), names, fontsize=7)
        drawing.colorbar(image, label="weight × input", shrink=0.4, extend="both")
        drawing.suptitle(f"Unit {analysis.unit.number}: each return's weight-state vector, clustered")


def _kept_apart(places: np.ndarray, gap: float, top: float) -> np.ndarray:
    """Moves labels up until none overlap, and back down if that passes the top."""
    room = gap * np.arange(len(places))
    moved: np.ndarray = np.maximum.accumulate(np.sort(places) - room).clip(max=top - room[-1]) + room
    return moved[places.argsort().argsort()]


def _branches(tree: np.ndarray, places: np.ndarray) -> tuple[list[float], list[float]]:
    """A dendrogram as one broken line. Unlike scipy's, it does not recurse, so no tree is too deep."""
    nodes = [(0.0, float(place)) for place in places]
    across, down = [], []
    for left, right, distance, _ in tree:
        (x0, y0), (x1, y1) = nodes[int(left)], nodes[int(right)]
        across += [x0, distance, distance, x1, np.nan]
        down += [y0, y0, y1, y1, np.nan]
        nodes.append((distance, (y0 + y1) / 2))
    return across, down


def _centroids(analysis: WeightAnalysis, path: Path) -> None:
    columns = min(7, len(analysis.clusters))
    rows = -(-len(analysis.clusters) // columns)
    with figure(path, max(6, 1.75 * columns), 0.7 + 1.6 * rows) as drawing:
        panels = drawing.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for number, (axes, cluster) in enumerate(zip(panels, analysis.clusters, strict=False), 1):
            axes.fill_between(
                _bands(analysis), cluster.centroid / (cluster.centroid.max() or 1), color="0.45"
            )
            title = f"{number}: activation {cluster.activation:+.1f}\n{members(cluster)}"
            axes.set(title=title, xticks=_ticks(analysis, 30), ylim=(0, 1.05))
        for axes in panels[len(analysis.clusters) :]:
            axes.set_axis_off()
        drawing.suptitle(f"Unit {analysis.unit.number}: cluster centroids, from inhibiting to exciting")
        drawing.supxlabel(_along(analysis), fontsize="medium")
        drawing.supylabel("response over its peak", fontsize="medium")


def _features(analysis: WeightAnalysis, path: Path) -> None:
    table, clusters = analysis.table, analysis.clusters
    labels = np.full(len(table.values), "returns") if table.labels is None else table.labels
    with figure(path, 11, 3.6) as drawing:
        panels = drawing.subplots(1, 3, sharey=True)
        for axes, (name, shape) in zip(panels, features(table.values, analysis.filters).items(), strict=True):
            for label in np.unique(labels):
                own = labels == label
                axes.plot(shape[own], analysis.activations[own], ".", alpha=0.6, label=label)
            centroids = [c.features[name] for c in clusters], [c.activation for c in clusters]
            axes.plot(*centroids, "D", color="k", fillstyle="none", markersize=5, label="centroids")
            r = analysis.unit.correlations[name]
            axes.set(xlabel=f"{name}, {analysis.band}s", title="" if r is None else f"r = {r:+.2f}")
        panels[0].set_ylabel(f"activation of unit {analysis.unit.number}")
        if len(panels[0].lines) <= len(COLOURS):
            drawing.legend(handles=panels[0].lines, loc="outside right upper")


FIGURES = {
    "weights": _weights,
    "weight-states": _weight_states,
    "centroids": _centroids,
    "features": _features,
}
