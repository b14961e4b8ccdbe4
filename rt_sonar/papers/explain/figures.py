"""A weight analysis as figures, after the paper's Figures 7 to 10."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import leaves_list

from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.papers.explain.report import members, what_is_shown
from rt_sonar.papers.explain.weight_analysis import WeightAnalysis, features

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
MOST_NAMED = 3  # labels over one centroid
LONGEST_NAME = 16


def _bands(analysis: WeightAnalysis) -> np.ndarray:
    return np.arange(1, len(analysis.unit.weights) + 1)


def _mark_bands(axes: "Axes", analysis: WeightAnalysis, count: int) -> str:
    """Puts about `count` ticks along the bands, by frequency if that is known. Returns the axis's label."""
    bands, centres_hz = _bands(analysis), analysis.centres_hz
    if centres_hz is None:
        axes.set_xticks([1, *bands[len(bands) // count - 1 :: len(bands) // count]])
        return "band"
    centres_khz = centres_hz / 1000
    if analysis.filters > 1:
        filters = bands.reshape(analysis.filters, -1)
        axes.set_xticks(filters.mean(axis=1), [f"{khz:.3g}" for khz in centres_khz[filters[:, 0] - 1]])
        axes.set_xticks(filters[1:, 0] - 0.5, minor=True)
        axes.tick_params("x", which="major", length=0, pad=6)
        axes.tick_params("x", which="minor", length=8)
        return "time within each filter, named by its kHz"
    round_khz = np.array(MaxNLocator(count + 1, steps=[1, 2, 5, 10]).tick_values(*centres_khz[[0, -1]]))
    round_khz = round_khz[(round_khz >= centres_khz[0]) & (round_khz <= centres_khz[-1])]
    axes.set_xticks(np.interp(round_khz, centres_khz, bands), [f"{khz:g}" for khz in round_khz])
    return "kHz"


def _hinton(axes: "Axes", weights: np.ndarray) -> None:
    """A square for each weight, its area the weight's size: white if it excites, black if it inhibits."""
    rows, columns = np.indices(weights.shape).reshape(2, -1)
    sides = 0.95 * np.sqrt(np.abs(weights) / (np.abs(weights).max() or 1)).ravel()
    squares = np.c_[columns + 1, rows][:, None] + sides[:, None, None] * SQUARE
    axes.add_collection(PolyCollection(list(squares), color=np.where(weights.ravel() > 0, "w", "k"), lw=0))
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
        bands.set_xlabel(_mark_bands(bands, analysis, 6))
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
            rasterized=True,  # As vectors, its cells would make a PDF of megabytes.
        )
        states.set(xlabel=_mark_bands(states, analysis, 6))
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
    with figure(path, max(6, 1.75 * columns), 0.7 + 1.9 * rows) as drawing:
        panels = drawing.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for number, (axes, cluster) in enumerate(zip(panels, analysis.clusters, strict=False), 1):
            axes.fill_between(
                _bands(analysis), cluster.centroid / (cluster.centroid.max() or 1), color="0.45"
            )
            names = [f"{label[:LONGEST_NAME]} × {count}" for label, count in cluster.labels.items()]
            names = names if len(names) <= MOST_NAMED else [*names[: MOST_NAMED - 1], "and others"]
            axes.text(0.03, 1, "\n".join(names), transform=axes.transAxes, va="top", fontsize="small")
            axes.set(title=f"{number}: activation {cluster.activation:+.1f}", ylim=(0, 1.5), yticks=[0, 1])
            along = _mark_bands(axes, analysis, 3)
        for axes in panels[len(analysis.clusters) :]:
            axes.set_axis_off()
        drawing.suptitle(f"Unit {analysis.unit.number}: cluster centroids, from inhibiting to exciting")
        drawing.supxlabel(along, fontsize="medium")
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
