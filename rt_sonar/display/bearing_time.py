"""Draws bearing against time, with a stroke for each train."""

import numpy as np

from rt_sonar.errors import needs_extra

with needs_extra("plot"):
    from matplotlib.axes import Axes

MOST_STROKES = 2000  # beyond this many trains, each is only a dot


def draw_courses(
    axes: Axes, spans: np.ndarray, bearings_deg: np.ndarray, swings_deg: np.ndarray, colour: str, name: str
) -> None:
    """Draws trains that last from `spans[0]` to `spans[1]`, and turn by `swings_deg` meanwhile."""
    many = len(bearings_deg) > MOST_STROKES
    axes.plot(
        spans.mean(axis=0), bearings_deg, "o", color=colour, ms=1 if many else 3, label=name, rasterized=many
    )
    if not many:
        ends = bearings_deg + np.nan_to_num(swings_deg) * np.array([[-0.5], [0.5], [np.nan]])
        axes.plot(spans[[0, 1, 1]].T.ravel(), ends.T.ravel(), color=colour, linewidth=1.2)


def label_bearings(axes: Axes, greatest_deg: float) -> None:
    """Shows half a circle if that holds every bearing, as it does for a line of hydrophones."""
    top = 180 if greatest_deg <= 180 else 360
    axes.set(ylabel="Bearing (°)", ylim=(0, top), yticks=range(0, top + 1, top // 4))
    axes.grid(axis="y", color="#e6e6e6")
    axes.set_axisbelow(True)
