"""The overview's panel of bearing against time."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from rt_sonar.display.bearing_time import draw_courses, label_bearings
from rt_sonar.errors import needs_extra
from rt_sonar.events.messages import Echo, Train, unix_s_or_none
from rt_sonar.outputs.reservoir import Reservoir
from rt_sonar.outputs.time_axis import Lane

with needs_extra("plot"):
    from matplotlib.axes import Axes

MOST_DRAWN = 20_000  # trains, and as many echoes


class _Mark(NamedTuple):
    """A train or an echo. `start` holds its time on each kind of axis."""

    start: dict[str, float | None]
    bearing_deg: float
    length_s: float = 0.0
    swing_deg: float = 0.0


class BearingPanel:
    """Collects trains and echoes with bearings. `offset_s` is where their source starts in the run."""

    def __init__(self) -> None:
        self._trains: Reservoir[tuple[Lane, _Mark]] = Reservoir(MOST_DRAWN)
        self._echoes: Reservoir[_Mark] = Reservoir(MOST_DRAWN)

    def __bool__(self) -> bool:
        return bool(self._trains.added or self._echoes.added)

    def add_echo(self, echo: Echo, offset_s: float) -> None:
        if echo.bearing_deg is not None:
            self._echoes.add(_Mark(_start(echo.utc, echo.time_s, offset_s), echo.bearing_deg))

    def add_train(self, train: Train, offset_s: float, lane: Lane) -> None:
        if train.bearing_deg is not None:
            length_s = (train.end_s or 0) - (train.start_s or 0)
            start, swing_deg = (
                _start(train.utc, train.start_s, offset_s),
                (train.turn_deg_per_s or 0) * length_s,
            )
            self._trains.add((lane, _Mark(start, train.bearing_deg, length_s, swing_deg)))

    def draw(
        self, axes: Axes, kind: str, position: Callable[[object], np.ndarray], colours: Mapping[Lane, str]
    ) -> None:
        """`position` puts seconds of this `kind` on the axes."""
        echoes, trains = self._echoes.kept, self._trains.kept
        times = position([echo.start[kind] for echo in echoes])
        bearings = [echo.bearing_deg for echo in echoes]
        axes.plot(times, bearings, ".", color="#b8b8b8", ms=3, mew=0, rasterized=True)
        for lane in sorted({lane for lane, _ in trains}):
            rows = [(mark.start[kind], *mark[1:]) for own, mark in trains if own == lane]
            starts, bearings_deg, lengths_s, swings_deg = np.array(rows, float).T
            spans = position([starts, starts + lengths_s])
            draw_courses(axes, spans, bearings_deg, swings_deg, colours[lane], lane.name)
        label_bearings(axes, max(bearings + [mark.bearing_deg for _, mark in trains]))
        is_sampled = max(self._trains.added, self._echoes.added) > MOST_DRAWN
        sample = f" (at most {MOST_DRAWN:,} of each, at random)" if is_sampled else ""
        axes.set_title(f"Each train's course in its label's colour, over the echoes in grey{sample}")


def _start(utc: str | None, time_s: float | None, offset_s: float) -> dict[str, float | None]:
    return {"utc": unix_s_or_none(utc), "seconds": offset_s + (time_s or 0.0)}
