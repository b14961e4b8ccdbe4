"""The paper's Figures 4 to 6, and its two tables as a chart."""

from itertools import cycle
from pathlib import Path

import numpy as np

from rt_sonar.display.drawing import figure
from rt_sonar.papers.gorman_sejnowski.experiments import Rerun1988
from rt_sonar.papers.gorman_sejnowski.report import series_of

TITLES = {"Table 1": "Aspect-independent", "Table 2": "Aspect-dependent"}


def _accuracy(results: Rerun1988, path: Path) -> None:
    series = list(series_of(results))
    sizes = list(results.aspect_independent)
    with figure(path, 4.5 * len(series), 3.5) as drawing:
        panels = drawing.subplots(1, len(series), sharey=True, squeeze=False)[0]
        for axes, (table, measured, published) in zip(panels, series, strict=True):
            for name, rows, shift, style in (
                ("here", measured, -0.07, "o"),
                ("published", published, 0.07, "s"),
            ):
                points = [
                    (at + shift, rows[n].test, rows[n].test_sd) for at, n in enumerate(sizes) if n in rows
                ]
                if points:
                    axes.errorbar(*zip(*points, strict=True), fmt=style, label=name)
            axes.set_xticks(range(len(sizes)), sizes)
            axes.set(title=f"{TITLES[table]} ({table})", xlabel="hidden units", xlim=(-0.5, len(sizes) - 0.5))
        panels[0].set_ylabel("test accuracy ± deviation, %")
        panels[-1].legend(loc="lower right")


def _learning_curves(results: Rerun1988, path: Path) -> None:
    series = list(series_of(results))
    with figure(path, 9, 3.2 * len(series)) as drawing:
        panels = drawing.subplots(len(series), 2, sharex=True, sharey=True, squeeze=False)
        for (training, test), (table, measured, _) in zip(panels, series, strict=True):
            for hidden, row in measured.items():
                epochs = range(1, len(row.train_curve) + 1)
                training.plot(epochs, row.train_curve, linewidth=1, label=str(hidden))
                test.plot(epochs, row.test_curve, linewidth=1)
            training.set(title=f"{TITLES[table]}, training rows", ylabel="mean accuracy, %")
            test.set(title=f"{TITLES[table]}, test rows")
        for axes in panels[-1]:
            axes.set_xlabel("epoch")
        drawing.legend(handles=panels[0, 0].lines, title="hidden units", loc="outside right upper")


def _folds(results: Rerun1988, path: Path) -> None:
    with figure(path, 7.5, 3.5) as drawing:
        axes = drawing.subplots()
        rows = results.aspect_independent
        shifts = np.linspace(-0.4, 0.4, len(rows) + 2)[1:-1]
        for shift, marker, (hidden, row) in zip(shifts, cycle("osD^vP"), rows.items(), strict=False):
            folds = np.arange(1, len(row.tests) + 1)
            axes.plot(folds + shift, row.tests, marker, markersize=4, label=str(hidden))
        for fold in folds[1::2]:
            axes.axvspan(fold - 0.5, fold + 0.5, color="0.95", zorder=0)
        axes.set(title="Aspect-independent, fold by fold", xticks=folds, xlim=(0.5, len(folds) + 0.5))
        axes.set(xlabel="fold", ylabel="mean test accuracy, %")
        drawing.legend(title="hidden units", loc="outside right upper")


FIGURES = {"accuracy": _accuracy, "learning-curves": _learning_curves, "folds": _folds}
