"""The 1993 paper's Figures 1, 3, 4 and 5, and its scores as a chart."""

from pathlib import Path
from typing import Any

import numpy as np

from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.evaluation.figures import COLUMNS, GUIDE, add_key, draw_traces
from rt_sonar.evaluation.score import interval
from rt_sonar.papers.roitblat.experiments import Rerun1993
from rt_sonar.papers.roitblat.hearing import TRIALS
from rt_sonar.papers.roitblat.report import PUBLISHED, subject

TOP_KHZ = 200
ONE_SIDED_95 = 1.645  # standard errors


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
    """Draws each design's scores with their bounds, set apart from the published ones."""
    designs = results.designs.values()
    spent = [design.table.stopped.echoes for design in designs]
    charts = {
        "Table 1: right, %": (
            [_share(design.table.right.mean(), len(design.table.right)) for design in designs],
            _share(PUBLISHED.table_right / PUBLISHED.table_trains, PUBLISHED.table_trains),
        ),
        "Table 1: echoes": (
            [(own.mean(), *[ONE_SIDED_95 * own.std(ddof=1) / np.sqrt(len(own))] * 2) for own in spent],
            (PUBLISHED.table_mean_echoes, 0, 0),
        ),
        # The trials reuse the held-out trains, so those set the bounds.
        "Matching: right, %": (
            [_share(design.matching.right, len(design.held_out.right)) for design in designs],
            (100 * PUBLISHED.matching_right, 0, 0),
        ),
    }
    with figure(path, 10.5, 3.8) as drawing:
        panels = zip(drawing.subplots(1, 3), charts.items(), ("network", "network", "dolphin"), strict=True)
        for axes, (title, (here, stated)), whose in panels:
            for place, (value, below, above) in enumerate([*here, stated]):
                style: dict[str, Any] = (
                    {"fmt": "o", "color": COLOURS[place]} if place < len(here) else {"fmt": "ks", "mfc": "w"}
                )
                axes.errorbar(place, value, [[below], [above]], **style)
                axes.annotate(f"{value:.3g}", (place, value), (6, 0), textcoords="offset points", va="center")
            axes.axvspan(len(here) - 0.5, len(here) + 0.6, color="0.94", zorder=0)
            axes.set_xticks(range(len(here) + 1), [*results.designs, f"published\n{whose}"])
            axes.set(title=title, xlim=(-0.5, len(here) + 0.6), ylim=(0, 105 if "%" in title else None))
        chance = axes.axhline(100 * results.designs["paper"].matching.chance, **GUIDE)
        drawing.legend([chance], ["chance"], loc="outside right center")
        drawing.suptitle(f"Three designs on {subject(results)}. Each bound is at 95% confidence.")
        drawing.supxlabel(
            "Shaded: published figures, from other echoes of real bottles, and so not directly comparable. "
            "Only the first has known bounds.",
            fontsize="small",
        )


def _share(right: float, cases: int) -> tuple[float, float, float]:
    """A share in per cent, and how far its bounds lie below and above it."""
    low, high = interval(right * cases, cases)
    return 100 * right, 100 * max(0, right - low), 100 * max(0, high - right)


FIGURES = {
    "filters": _filters,
    "audiogram": _audiogram,
    "limens": _limens,
    "traces": _traces,
    "scores": _scores,
}
