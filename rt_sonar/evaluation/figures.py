"""What `evaluate --plot` draws."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.evaluation.outcomes import STRANGER, Evaluation
from rt_sonar.evaluation.score import interval, share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RATIO_STEPS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.99)
CRITERIA = (0.6, 0.8, 0.9, 0.96, 0.99, 0.999)
STYLES = ("o-", "x--", "^-", "s-")
TRACES = 10  # of a label, as many as the 1993 paper shows
TRACE_ECHOES = 50  # or as many as a train took to stop
MOST_PANELS = 12
COLUMNS = 4
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 0}
MARKS = {"right": (COLOURS[0], "o"), "wrong": (COLOURS[1], "X"), "not decided": ("0.45", "s")}


def _reliability(evaluation: Evaluation, path: Path) -> None:
    """Draws the share that is right against the ratio.

    A series counts each train once, so its bounds hold.
    """
    series = {"where the train stopped": evaluation}
    if evaluation.data.lengths.max() > 1:
        series["after its first echo"] = evaluation.at(0)
    with figure(path, 8.5, 5) as drawing:
        whole, corner = drawing.subplots(2, 2, sharex="col", height_ratios=[3, 1]).T
        for (name, judged), style in zip(series.items(), "os", strict=False):
            bins = _binned(judged) * [100, 100, 100, 100, 1]
            for (axes, below), shown in (whole, bins), (corner, bins[bins[:, 0] >= 90]):
                claimed, right, low, high, counts = shown.T
                points = axes.errorbar(
                    claimed, right, (right - low, high - right), fmt=style, label=name, ms=4, lw=1
                )
                below.vlines(claimed, 0.7, counts, color=points[0].get_color(), linewidth=0.8)
                below.plot(claimed, counts, style, color=points[0].get_color(), ms=3)
        for (axes, below), lowest in (whole, 0), (corner, 90):
            axes.plot([lowest, 100], [lowest, 100], **GUIDE)
            axes.set(ylabel="right, %")
            below.set(
                xlabel="the leading label's ratio, %",
                ylabel="trains",
                yscale="log",
                ylim=(0.7, 2 * len(evaluation.truth)),
            )
            below.yaxis.set_major_formatter("{x:g}")
            below.yaxis.set_minor_formatter("")
        whole[0].set_title("Reliability: under the line is overconfident")
        corner[0].set_title("Ratios from 90%")
        drawing.legend(handles=whole[0].containers, loc="outside lower center", ncols=2)


def _binned(evaluation: Evaluation) -> np.ndarray:
    """A row for each step of the ratio: its mean, the share that is right, its bounds, and the trains."""
    stopped, named = evaluation.stopped, evaluation.named
    ratios, hits = stopped.ratio[named], (stopped.choice == evaluation.truth)[named]
    steps = np.digitize(ratios, RATIO_STEPS)
    bins = [steps == step for step in np.unique(steps)]
    rows = [(ratios[b].mean(), hits[b].mean(), *interval(hits[b].sum(), b.sum()), b.sum()) for b in bins]
    return np.array(rows).reshape(-1, 5)


def _criteria(evaluation: Evaluation, path: Path) -> None:
    criteria = sorted({*CRITERIA, evaluation.criterion})
    names = [f"{criterion:g}" for criterion in criteria]
    scores: list[dict[str, Any]] = [evaluation.at(criterion).scorecard().figures() for criterion in criteria]
    echoes = np.array([score["mean_echoes"] for score in scores], float)
    shares = {
        "right among decided": [score["right_among_decided"] for score in scores],
        "right if forced": [score["right_if_forced"] for score in scores],
        "decided": [score["share_decided"] for score in scores],
        "strangers decided": [share(score["strangers_decided"], score["strangers"]) for score in scores],
    }
    curves = 100 * np.array(list(shares.values()), float)
    panels = 2 if np.ptp(echoes) > 0 else 1  # trains of one echo have nothing to spend
    with figure(path, 3.5 + 3 * panels, 3.8) as drawing:
        axes = drawing.add_subplot(1, panels, panels)
        for name, curve, style in zip(shares, curves, STYLES, strict=True):
            axes.plot(curve, style, ms=4, label=name if np.isfinite(curve).any() else None)
        axes.set_xticks(range(len(names)), names)
        axes.set(title="What each criterion gives", xlabel="criterion", ylabel="%", ylim=(-3, 103))
        drawing.legend(loc="outside lower center", ncols=len(shares))
        if panels == 2:
            axes = drawing.add_subplot(1, panels, 1, xmargin=0.1, ymargin=0.1)
            for curve, style in zip(curves[:2], STYLES, strict=False):
                axes.plot(echoes, curve, style, ms=4)
            _name_criteria(axes, names, echoes)
            axes.set(xlabel="mean echoes spent", ylabel="%")


def _name_criteria(axes: "Axes", names: list[str], echoes: np.ndarray) -> None:
    """Marks the criteria along the top. Those that spend nearly the same echoes share one mark."""
    marks = [[0]]
    for index in range(1, len(names)):
        if echoes[index] - echoes[marks[-1][0]] < np.ptp(echoes) / 8:
            marks[-1].append(index)
        else:
            marks.append([index])
    texts = [" to\n".join(dict.fromkeys([names[own[0]], names[own[-1]]])) for own in marks]
    top = axes.secondary_xaxis("top")
    top.set_xticks([echoes[own[0]] for own in marks], texts, fontsize="small")
    top.set_xlabel("criterion")


def _traces(evaluation: Evaluation, path: Path) -> None:
    every = evaluation.true_labels()
    labels = every[:MOST_PANELS]
    columns, rows = min(len(labels), COLUMNS), -(-len(labels) // COLUMNS)
    with figure(path, max(5, 3 * columns), 0.4 + 2.8 * rows) as drawing:
        for place, label in enumerate(labels, 1):
            axes = drawing.add_subplot(rows, columns, place)
            (draw_traces if evaluation.data.lengths.max() > 1 else _draw_returns)(axes, evaluation, label)
        if len(every) > len(labels):
            drawing.suptitle(f"The first {len(labels)} of {len(every):,} labels")
        add_key(axes)


def draw_traces(axes: "Axes", evaluation: Evaluation, label: str) -> None:
    """A label's first trains, echo by echo, each with a mark where it stopped and faint from there on."""
    data, (trains, course) = evaluation.data, _panel(axes, evaluation, label)
    for train, kind in zip(trains[:TRACES], _kinds(evaluation)[trains], strict=False):
        (colour, marker), stop = MARKS[kind], evaluation.stopped.echoes[train]
        ratios = course[data.starts[train] :][: min(data.lengths[train], max(stop, TRACE_ECHOES))]
        echoes = np.arange(1, len(ratios) + 1)
        axes.plot(echoes, ratios, color=colour, linewidth=0.8, alpha=0.25)
        axes.plot(echoes[:stop], ratios[:stop], marker + "-", color=colour, markevery=[-1], ms=4, lw=1)
    axes.set(xlabel="echo", xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:.1e}"[:3] in ("2.0", "5.0") else "")


def _draw_returns(axes: "Axes", evaluation: Evaluation, label: str) -> None:
    """Draws a label's trains of one echo side by side, each as a point."""
    trains, course = _panel(axes, evaluation, label)
    kinds = _kinds(evaluation)[trains]
    for kind, (colour, marker) in MARKS.items():
        shown = trains[kinds == kind]
        axes.plot(shown, course[shown], marker, color=colour, markersize=3)
    axes.set_xlabel("place in the data")


def _panel(axes: "Axes", evaluation: Evaluation, label: str) -> tuple[np.ndarray, np.ndarray]:
    """Sets up a label's panel. Gives its trains, and for every echo the ratio that the panel shows."""
    trains = np.flatnonzero(evaluation.data.labels == label)
    axes.axhline(evaluation.criterion, **GUIDE)
    axes.set_ylim(-0.03, 1.03)
    if (truth := evaluation.truth[trains[0]]) == STRANGER:
        axes.set(title=f"{label} (stranger)", ylabel="highest ratio of a label")
        return trains, evaluation.ratios[:, evaluation.is_target].max(axis=1)
    axes.set(title=label, ylabel="ratio of the true label")
    return trains, evaluation.ratios[:, truth]


def _kinds(evaluation: Evaluation) -> np.ndarray:
    return np.where(evaluation.decided, np.where(evaluation.right, "right", "wrong"), "not decided")


def add_key(axes: "Axes") -> None:
    """Explains the traces' marks, below the figure that `axes` is in."""
    marks = [
        axes.plot([], [], marker, color=colour, label=kind)[0] for kind, (colour, marker) in MARKS.items()
    ]
    axes.figure.legend(handles=marks, loc="outside lower center", ncols=len(marks))


FIGURES = {"reliability": _reliability, "criteria": _criteria, "traces": _traces}
