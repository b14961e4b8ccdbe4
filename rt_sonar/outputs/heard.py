"""A picture of what was heard: echoes in their records, their windows, and each label's mean response."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.display.wording import counted
from rt_sonar.model.front_end import FrontEnd
from rt_sonar.outputs.examples import SHOWN, Example, HeardExamples, HeardLabel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import SubFigure

MOST_LABELS = 8
MOST_POINTS = 1500  # of a drawn waveform
LONGEST_NAME = 30
FLOOR = 1e-3  # of a response's peak


class _Stack(NamedTuple):
    """Waveforms that are drawn one under another in a panel."""

    axes: "Axes"
    colour: str

    def add(self, row: int, samples: np.ndarray, rate_hz: int, zero: int, height: float) -> None:
        """Draws a waveform so that `height` fills its row. Whatever is higher is cut off."""
        scaled = np.clip((samples - samples.mean()) / (height or 1), -1, 1) * 0.46 - row
        starts = np.arange(0, len(scaled), math.ceil(len(scaled) / MOST_POINTS))
        extremes = np.c_[np.minimum.reduceat(scaled, starts), np.maximum.reduceat(scaled, starts)]
        self.axes.plot(
            (starts.repeat(2) - zero) * 1000 / rate_hz, extremes.ravel(), color=self.colour, lw=0.4
        )
        self.axes.set(yticks=[], ylim=(0.5 - SHOWN, 0.5), xmargin=0)
        self.axes.spines["left"].set_visible(False)


def draw_heard(heard: HeardExamples, path: Path) -> None:
    labels, front_end = heard.labels[:MOST_LABELS], heard.front_end
    columns = []
    if any(label.examples for label in labels):
        columns.append((_records, "ms from the record's start; the window is shaded"))
    if any(label.windows is not None for label in labels):
        columns.append((_windows, "ms from the onset"))
    responding = [
        (colour, label) for colour, label in zip(COLOURS, labels, strict=False) if label.responses.size
    ]
    count = len(columns) + bool(responding)
    with figure(path, 4.2 * max(1.5, count), max(4, 0.8 + 1.7 * len(labels) * bool(columns))) as drawing:
        title = f"What was heard: {front_end.describe() if front_end else 'envelopes'}"
        if len(heard.labels) > MOST_LABELS:
            title += f" (the first {MOST_LABELS} of {len(heard.labels)} labels)"
        drawing.suptitle(title if any(label.echoes for label in labels) else "No echo was heard")
        parts = drawing.subfigures(1, max(1, count), squeeze=False)[0]
        for part, (draw, along) in zip(parts, columns, strict=False):
            panels = part.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
            for axes, colour, label in zip(panels, COLOURS, labels, strict=False):
                draw(_Stack(axes, colour), label, front_end)
            panels[-1].set_xlabel(along)
        if responding:
            _responses(parts[-1], responding, front_end)


def _records(stack: _Stack, label: HeardLabel, front_end: FrontEnd | None) -> None:
    """Each record is scaled to its echo, since the outgoing pulse would dwarf that."""
    stack.axes.set_title(f"{label.name[:LONGEST_NAME]}: records")
    for row, example in enumerate(label.examples):
        samples, rate_hz = example.samples, example.rate_hz
        start, stop = _span(example, front_end)
        stack.add(row, samples, rate_hz, 0, abs(samples - samples.mean())[max(0, start) : stop].max())
        if example.onset is None:
            corner = {"transform": stack.axes.get_yaxis_transform(), "ha": "right", "va": "top"}
            stack.axes.text(0.99, -row + 0.45, "no echo", corner, backgroundcolor="w")
        else:
            span_ms = np.array([start, stop]) * 1000 / rate_hz
            stack.axes.fill_between(span_ms, -row - 0.48, -row + 0.48, color="0.88", linewidth=0, zorder=0)


def _span(example: Example, front_end: FrontEnd | None) -> tuple[int, int]:
    """The samples of a record that its window covers, or all of them if it has no echo."""
    if example.onset is None or not front_end:
        return 0, len(example.samples)
    ratio = example.rate_hz / front_end.rate_hz
    start = example.onset - round(front_end.onset * ratio)
    return start, start + math.ceil(front_end.length * ratio)


def _windows(stack: _Stack, label: HeardLabel, front_end: FrontEnd | None) -> None:
    if label.windows is None or not front_end:
        stack.axes.set_yticks([])
        return
    stack.axes.set_title(f"{label.name[:LONGEST_NAME]}: windows of {counted(label.echoes, 'echo', 'es')}")
    for row, window in enumerate(label.windows):
        stack.add(row, window, front_end.rate_hz, front_end.onset, abs(window).max())
    stack.axes.axvline(0, color="0.5", linewidth=0.6, linestyle="--")


def _responses(
    part: "SubFigure", labels: Sequence[tuple[str, HeardLabel]], front_end: FrontEnd | None
) -> None:
    """Draws each label's mean in decibels, and shades its middle half.

    An envelope has one panel for each filter.
    """
    size = labels[0][1].responses.shape[1]
    places, along, titles = np.arange(1.0, size + 1), "band", ["mean response, with the middle half"]
    if front_end and front_end.frames > 1:
        samples = np.linspace(0, front_end.length, 2 * front_end.frames + 1)[1::2] - front_end.onset
        places, along = samples * 1000 / front_end.rate_hz, "ms from the onset"
        titles = [
            f"mean response at {hz / 1000:.3g} kHz, with the middle half"
            for hz in front_end.centres_hz[:: front_end.frames]
        ]
    elif front_end:
        places, along = front_end.centres_hz / 1000, "kHz"
    panels = part.subplots(len(titles), sharex=True, sharey=True, squeeze=False)[:, 0]
    for colour, label in labels:
        logs = np.log(label.responses + FLOOR * label.responses.max(axis=1, keepdims=True) + 1e-30)
        levels = (10 / math.log(10) * (logs - logs.max(axis=1, keepdims=True))).reshape(
            len(logs), len(titles), -1
        )
        for axes, own in zip(panels, levels.swapaxes(0, 1), strict=True):
            axes.fill_between(places, *np.quantile(own, [0.25, 0.75], axis=0), color=colour, alpha=0.15, lw=0)
            axes.plot(places, own.mean(axis=0), color=colour, label=label.name[:LONGEST_NAME])
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, ylabel="dB re the peak")
    panels[-1].set_xlabel(along)
    panels[0].legend(panels[0].lines, [label.name[:LONGEST_NAME] for _, label in labels])
