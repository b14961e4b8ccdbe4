"""One picture of a run: trains over time by label, strays, bearings, and how the ratios rose."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.display.wording import counted
from rt_sonar.errors import needs_extra
from rt_sonar.events.messages import (
    UNKNOWN,
    Closed,
    Confidence,
    Decision,
    Echo,
    Message,
    Opened,
    Train,
    TrainKey,
    unix_s_or_none,
)
from rt_sonar.outputs.bearing_panel import BearingPanel
from rt_sonar.outputs.reservoir import Reservoir
from rt_sonar.outputs.time_axis import STRAYS, Lane, TimeAxis

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator

TRACES = 25  # drawn for each lane
TRACE_ECHOES = 300
UNDECIDED, UNJUDGED, NEITHER = Lane(1, "undecided"), Lane(2, "not judged"), Lane(1, UNKNOWN)
GREYS = {UNDECIDED: "#999999", NEITHER: "#444444", UNJUDGED: "#666666", STRAYS: "#b8b8b8"}
LONGEST_NAME = 30
STRAYS_IN, BEARINGS_IN = 0.9, 3.2  # the heights of their panels


class OverviewPlot:
    """Draws when the run ends. It keeps only counts and a fixed sample of traces, so memory stays level."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened: Opened | None = None
        # The first of these that can place every train is drawn.
        self._axes = {"utc": TimeAxis(), "seconds": TimeAxis(), "trains": TimeAxis()}
        self._axes["trains"].cover(0, 0)
        self._counts: Counter[Lane] = Counter()
        self._rising: dict[TrainKey, list[dict[str, float]]] = {}
        self._traces: dict[Lane, Reservoir[list[float]]] = defaultdict(partial(Reservoir, TRACES))
        self._bearings = BearingPanel()
        self._labels: set[str] = set()
        self._first_source: str | None = None
        self._sources = self._strays = 0

    def write(self, messages: Sequence[Message]) -> None:
        for message in messages:
            match message:
                case Opened():
                    self._opened = message
                case Echo():
                    self._bearings.add_echo(message, self._offset_s)
                    if message.train is None:
                        self._strays += 1
                        self._place(STRAYS, message.utc, message.time_s)
                case Confidence():
                    ratios = self._rising.setdefault(message.key, [])
                    if len(ratios) + 1 == message.echoes <= TRACE_ECHOES:
                        ratios.append(message.ratios)
                case Decision():
                    self._trace(message, self._rising.pop(message.key, []))
                case Train():
                    self._add(message)
                case Closed():
                    self._closed(message)

    @property
    def _offset_s(self) -> float:
        return self._opened.offset_s if self._opened else 0.0

    def _trace(self, decision: Decision, ratios: list[dict[str, float]]) -> None:
        if ratios:
            self._labels.update(ratios[0])
            self._traces[_lane(decision)].add([step.get(decision.label or UNKNOWN, 0.0) for step in ratios])

    def _add(self, train: Train) -> None:
        lane = _lane(train.decision)
        if reviewed := train.reviewed_label:
            lane = NEITHER if reviewed == UNKNOWN else Lane(0, reviewed)
        self._place(lane, train.utc, train.start_s, (train.end_s or 0.0) - (train.start_s or 0.0))
        self._axes["trains"].add(lane, self._counts.total(), 0.0)
        self._bearings.add_train(train, self._offset_s, lane)
        self._counts[lane] += 1
        self._first_source = self._first_source or train.source

    def _place(self, lane: Lane, utc: str | None, time_s: float | None, length_s: float = 0.0) -> None:
        self._axes["utc"].add(lane, unix_s_or_none(utc), length_s)
        self._axes["seconds"].add(lane, None if time_s is None else self._offset_s + time_s, length_s)

    def _closed(self, closed: Closed) -> None:
        if closed.duration_s and self._opened:
            self._axes["seconds"].cover(self._opened.offset_s, closed.duration_s)
            if (start := unix_s_or_none(self._opened.utc)) is not None:
                self._axes["utc"].cover(start, closed.duration_s)
        self._first_source = self._first_source or closed.source
        self._sources += 1

    def close(self) -> None:
        if self._first_source is None:
            return
        lanes = sorted(self._counts)
        # Every label of the model has its colour, whether or not this run decided for it.
        labelled = {Lane(0, label) for label in self._labels - {UNKNOWN}} | {*lanes, *self._traces}
        colours = dict(zip(sorted(labelled), cycle(COLOURS))) | GREYS
        kind = next((kind for kind in ("utc", "seconds") if self._axes[kind].usable), "trains")
        time_axis = self._axes[kind]
        rows_in = [0.7] * len(lanes) if time_axis.crowded else [0.35 * max(1, len(lanes))]
        with_bearings = bool(self._bearings) and kind != "trains"
        with_strays, train_rows = bool(self._strays) and kind != "trains", len(rows_in)
        rows_in += [STRAYS_IN] * with_strays + [BEARINGS_IN] * with_bearings
        heights_in = [0.6 + sum(rows_in)]
        heights_in += [2.6] if self._traces else []
        with figure(self._path, 9, 0.4 + sum(heights_in)) as drawing:
            what = f"{self._sources:,} sources" if self._sources > 1 else Path(self._first_source).name
            drawing.suptitle(
                f"{_short(what, 90)}: {counted(self._counts.total(), 'train')}", x=0.01, ha="left"
            )
            panels = drawing.subfigures(len(heights_in), height_ratios=heights_in, squeeze=False)[:, 0]
            names = {lane: f"{_short(lane.name)} ({self._counts[lane]:,})" for lane in lanes}
            rows = [
                *panels[0].subplots(len(rows_in), sharex=True, squeeze=False, height_ratios=rows_in)[:, 0]
            ]
            time_axis.draw(rows[:train_rows], kind, names, colours)
            if with_strays:
                time_axis.draw_counts(
                    rows[train_rows], kind, STRAYS, f"strays ({self._strays:,})", GREYS[STRAYS]
                )
                rows[train_rows].set_title(
                    f"Pulses that belong to no train, in each {time_axis.bin_name(kind)}"
                )
            if with_bearings:
                self._bearings.draw(rows[-1], kind, partial(time_axis.position, kind), colours)
            elif time_axis.crowded:
                panels[0].align_ylabels()
            time_axis.label(rows[-1], kind)
            if self._traces:
                self._draw_traces(panels[1].subplots(), colours)

    def _draw_traces(self, axes: Axes, colours: dict[Lane, str]) -> None:
        drawn = sum(len(traces.kept) for traces in self._traces.values())
        style = {"marker": "o", "markersize": 2.5, "linewidth": 1, "alpha": min(1, 3 / math.sqrt(drawn))}
        samples = []
        for lane, traces in sorted(self._traces.items()):
            for trace in traces.kept:
                echoes = np.arange(1, len(trace) + 1)
                axes.plot(echoes, trace, color=colours[lane], markevery=[-1], **style)  # type: ignore[arg-type]
            samples += axes.plot([], [], color=colours[lane])
        names = [_short(lane.name) for lane in sorted(self._traces)]
        if criterion := self._opened and self._opened.criterion:
            samples.append(axes.axhline(criterion, color="black", linestyle="--", linewidth=0.8))
            names.append(f"criterion, {criterion:g}")
        axes.legend(samples, names, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(names) // 12)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        total = sum(traces.added for traces in self._traces.values())
        sample = f": {drawn} of {total:,} trains, drawn at random within each label" if drawn < total else ""
        axes.set(xlabel="Echo of the train", ylabel="Confidence ratio", ylim=(0, 1.03))
        axes.set_title(f"The ratio of the label that led in the end{sample}")


def _lane(decision: Decision | None) -> Lane:
    if decision is None:
        return UNJUDGED
    if decision.label is None:
        return NEITHER
    return Lane(0, decision.label) if decision.outcome == "decided" else UNDECIDED


def _short(text: str, longest: int = LONGEST_NAME) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
