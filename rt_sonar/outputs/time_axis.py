"""The overview's time axis: each train while they are few, counts once they are many, and strays."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from rt_sonar.errors import needs_extra

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
    from matplotlib.ticker import MaxNLocator

MOST_TRAINS = 300  # that are drawn one by one
MOST_BINS = 250
DAY_S = 86_400
# Each is a multiple of the one before, so that bins can be merged.
WIDTHS_S = (1, 2, 10, 30, 60, 120, 600, 1800, 3600, 10_800, 21_600)
UNITS = (("d", DAY_S), ("h", 3600), ("min", 60), ("s", 1))


class Lane(NamedTuple):
    """Labels have rank 0, and come before the trains that have none."""

    rank: int
    name: str


STRAYS = Lane(3, "strays")


class TimeAxis:
    """Trains along one measure: Unix seconds, seconds of recording, or their count."""

    def __init__(self) -> None:
        self._placed_all = True
        self._first, self._last = math.inf, -math.inf
        self._trains: list[tuple[Lane, float, float]] = []
        self._bins: Counter[tuple[Lane, int]] = Counter()
        self._widths = chain(WIDTHS_S, (DAY_S << doublings for doublings in count()))
        self._width = next(self._widths)

    @property
    def usable(self) -> bool:
        return self._placed_all and self._first <= self._last

    @property
    def crowded(self) -> bool:
        return len(self._trains) > MOST_TRAINS

    def cover(self, start: float, length: float) -> None:
        """Stretches the axis over a span."""
        self._first, self._last = min(self._first, start), max(self._last, start + length)
        while self._last - self._first > MOST_BINS * self._width:
            narrow, self._width = self._width, next(self._widths)
            merged: Counter[tuple[Lane, int]] = Counter()
            for (lane, index), trains in self._bins.items():
                merged[lane, index * narrow // self._width] += trains
            self._bins = merged

    def add(self, lane: Lane, start: float | None, length: float) -> None:
        """Adds a train or, in the lane `STRAYS`, a stray."""
        if start is None:
            self._placed_all = False
        elif self._placed_all:
            self.cover(start, length)
            self._bins[lane, int(start // self._width)] += 1
            if lane is not STRAYS and not self.crowded:
                self._trains.append((lane, start, length))

    def draw(
        self, rows: Sequence[Axes], kind: str, names: Mapping[Lane, str], colours: Mapping[Lane, str]
    ) -> None:
        """`kind` is "utc", "seconds" or "trains". It takes a row for each lane if crowded, and else one."""
        if self.crowded:
            for axes, (lane, name) in zip(rows, names.items(), strict=True):
                self.draw_counts(axes, kind, lane, name, colours[lane])
            rows[0].set_title(f"Trains in each {self.bin_name(kind)}")
        else:
            (axes,) = rows
            for row, lane in enumerate(names):
                own = [(start, start + length) for of, start, length in self._trains if of == lane]
                spans = self.position(kind, own)
                # The edge keeps a train in sight however short it is.
                axes.barh(
                    row, spans[:, 1] - spans[:, 0], 0.6, spans[:, 0], fc=colours[lane], ec=colours[lane]
                )
            axes.set_yticks(range(len(names)), list(names.values()))
            axes.set_ylim(max(len(names), 1) - 0.5, -0.5)

    def draw_counts(self, axes: Axes, kind: str, lane: Lane, name: str, colour: str) -> None:
        indices = range(int(self._first // self._width), int(self._last // self._width) + 1)
        edges = self.position(kind, np.arange(indices.start, indices.stop + 1) * self._width)
        axes.stairs([self._bins[lane, index] for index in indices], edges, fill=True, color=colour)
        axes.set_ylabel(name, rotation=0, ha="right", va="center")
        axes.yaxis.set_major_locator(MaxNLocator(2, integer=True))

    def bin_name(self, kind: str) -> str:
        """What each count covers, such as `10 min`."""
        step, step_s = ("trains", 1) if kind == "trains" else _unit(self._width)
        return f"{self._width // step_s:,} {step}"

    def position(self, kind: str, values: object) -> np.ndarray:
        """Where values lie on the axis. Matplotlib counts dates in days."""
        if kind == "utc":
            return np.asarray(np.array(values, float) / DAY_S + date2num(np.datetime64(0, "s")))  # type: ignore[no-untyped-call]
        return np.asarray(np.array(values, float) / self._unit(kind)[1])

    def label(self, axes: Axes, kind: str) -> None:
        """Makes this the x axis of some axes."""
        margin = max(self._last - self._first, 1) / 100
        axes.set_xlim(*self.position(kind, [self._first - margin, self._last + margin]))
        _label_axis(axes, kind, self._unit(kind)[0])

    def _unit(self, kind: str) -> tuple[str, int]:
        return _unit(max(self._last / 3, 1)) if kind == "seconds" else ("", 1)


def _unit(span_s: float) -> tuple[str, int]:
    return next((name, unit_s) for name, unit_s in UNITS if span_s >= unit_s)


def _label_axis(axes: Axes, kind: str, unit: str) -> None:
    if kind == "utc":
        locator = AutoDateLocator(tz=UTC)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=UTC))  # type: ignore[no-untyped-call]
        axes.set_xlabel("Time (UTC)")
    elif kind == "seconds":
        axes.set_xlabel(f"Time through the recordings ({unit})")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("Train, in the order of the input")
