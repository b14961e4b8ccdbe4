"""The 1993 paper's Figures 1, 3, 4 and 5, and its scores as a chart."""

from pathlib import Path

import numpy as np

from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.evaluation.figures import COLUMNS, GUIDE, add_key, draw_traces
from rt_sonar.papers.roitblat.experiments import Rerun1993
from rt_sonar.papers.roitblat.hearing import TRIALS
from rt_sonar.papers.roitblat.report import PUBLISHED, subject

TOP_KHZ = 200


def _filters(results: Rerun1993, path: Path) -> None:
    with figure(path, 8, 6) as drawing:
        panels = drawing.subplots(len(results.designs), sharex=True)
        for axes, colour, (name, design) in zip(panels, COLOURS, results.designs.items(), strict=False):
            cochlea = design.cochlea
            bins_khz = np.arange(len(cochlea.bank)) * cochlea.rate_hz / cochlea.length / 1000
            axes.plot(bins_khz, cochlea.bank, color=colour, linewidth=0.7)
            inferred = ", with widths and heights inferred" if name == "paper" else ""
            axes.set(title=f"{name}: {cochlea.count} filters{inferred}", ylabel="weight", ylim=0)
        axes.set(xlabel="frequency, kHz", xlim=(0, TOP_KHZ))


def _audiogram(results: Rerun1993, path: Path) -> None:
    with figure(path, 7.5, 4) as drawing:
        axes = drawing.subplots()
        for name, design in results.designs.items():
            axes.plot(np.divide(design.hearing.tones_hz, 1000), design.hearing.sensitivity_db, label=name)
        axes.axvspan(*np.divide(PUBLISHED.best_hz, 1000), color="0.92", label="dolphin's best, published")
        axes.axvline(PUBLISHED.highest_hz / 1000, **GUIDE, label="dolphin's limit, published")
        axes.set(title=f"Simulated audiogram, {TRIALS:,} trials a tone", xlim=(0, TOP_KHZ))
        axes.set(xlabel="frequency, kHz", ylabel="distance from noise alone, dB re the best tone")
        drawing.legend(loc="outside lower center", ncols=5)


def _limens(results: Rerun1993, path: Path) -> None:
    with figure(path, 7.5, 4) as drawing:
        axes = drawing.subplots()
        for name, design in results.designs.items():
            axes.loglog(np.divide(design.hearing.tones_hz, 1000), design.hearing.limens_hz, label=name)
        tones_hz, limens_hz = np.transpose(PUBLISHED.limens_hz)
        axes.plot(tones_hz / 1000, limens_hz, "ko", label="dolphin, published")
        power_law_hz = limens_hz[-1] * (tones_hz / tones_hz[-1]) ** PUBLISHED.limen_exponent
        axes.plot(tones_hz / 1000, power_law_hz, **GUIDE, label=f"its exponent, {PUBLISHED.limen_exponent}")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:g}")
        axes.set_title("Frequency limens, on a scale set by the dolphin's at 100 kHz")
        axes.set(xlabel="frequency, kHz", ylabel="smallest noticeable change, Hz")
        drawing.legend(loc="outside lower center", ncols=5)


def _traces(results: Rerun1993, path: Path) -> None:
    every = results.designs["paper"].table.true_labels()
    labels = every[:COLUMNS]
    with figure(path, 3 * len(labels) + 1, 7.5) as drawing:
        panels = drawing.subplots(len(results.designs), len(labels), sharex=True, sharey=True)
        for row, (name, design) in zip(panels, results.designs.items(), strict=True):
            for axes, label in zip(row, labels, strict=True):
                draw_traces(axes, design.table, label)
                axes.set_title(f"{name}: {label}")
                axes.label_outer()
        some = f", the first {len(labels)} of {len(every)} targets" if every != labels else ""
        drawing.suptitle(f"Confidence in Table 1's trains, on {subject(results)}{some}")
        add_key(axes)


def _scores(results: Rerun1993, path: Path) -> None:
    designs = results.designs.values()
    network = 100 * PUBLISHED.table_right / PUBLISHED.table_trains
    charts = {
        "Table 1: right, %": ([100 * d.table.right.mean() for d in designs], network),
        "Table 1: echoes": ([d.table.stopped.echoes.mean() for d in designs], PUBLISHED.table_mean_echoes),
        "Matching: right, %": ([100 * d.matching.right for d in designs], 100 * PUBLISHED.matching_right),
    }
    with figure(path, 10.5, 3.6) as drawing:
        panels = zip(drawing.subplots(1, 3), charts.items(), ("network", "network", "dolphin"), strict=True)
        for axes, (title, (values, stated)), whose in panels:
            names = [*results.designs, f"published\n{whose}"]
            axes.bar_label(axes.bar(names, [*values, stated], color=[*COLOURS[:3], "0.7"]), fmt="{:.3g}")
            axes.set(title=title, ymargin=0.1)
        chance = axes.axhline(100 * results.designs["paper"].matching.chance, color="k", ls="--", lw=0.8)
        drawing.legend([chance], ["chance"], loc="outside right center")
        drawing.suptitle(f"Three designs on {subject(results)}, beside the published figures on real bottles")


FIGURES = {
    "filters.png": _filters,
    "audiogram.png": _audiogram,
    "limens.png": _limens,
    "traces.png": _traces,
    "scores.png": _scores,
}
