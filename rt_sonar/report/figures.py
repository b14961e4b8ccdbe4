"""The report's figures: presence over time, the diel plot, bearings, and noise and strays.

Times are the zone's.
"""

from collections.abc import Callable
from datetime import UTC
from pathlib import Path

import numpy as np

from rt_sonar.display.bearing_time import draw_courses, label_bearings
from rt_sonar.display.drawing import COLOURS, figure
from rt_sonar.display.wording import printable
from rt_sonar.errors import needs_extra
from rt_sonar.report.periods import DAY_MIN, HOUR_MIN, MINUTE, SECOND, local_minutes
from rt_sonar.report.presence import Kind, Presence
from rt_sonar.report.sun import Position
from rt_sonar.report.tables import Table

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.colors import LinearSegmentedColormap, to_rgb
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator

WIDTH_IN = 8.0
MOST_KINDS = 6
MOST_BARS = 400
MOST_COLUMNS = 750  # of the diel plot
CELL_MIN = 10
NO_EFFORT = "#d9d9d9"
# For ticks that are years, months, days, hours, minutes or seconds apart.
DATE_FORMATS = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
    "offset_formats": ["", "", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"],
}
BARS = {1: "minute", 10: "ten minutes", HOUR_MIN: "hour", DAY_MIN: "day"}


class Figures:
    """Draws a deployment that has at least one minute. `kinds` are its commonest labels, or any train."""

    def __init__(self, presence: Presence, conditions: Table, position: Position | None) -> None:
        self._presence, self._conditions, self._position = presence, conditions, position
        heard = [kind for kind in presence.labels if len(kind.positive)]
        self.kinds = sorted(heard, key=lambda kind: -len(kind.positive))[:MOST_KINDS] or [presence.any_train]
        self._first, self._last = int(presence.local.min()), int(presence.local.max())

    def by_name(self) -> dict[str, Callable[[Path], None]]:
        """The figures that there is something to show in. Each draws itself into a file."""
        drawers = {"presence": self._draw_presence, "diel": self._draw_diel}
        drawers |= {"bearings": self._draw_bearings} if self._presence.deployment.has_bearings else {}
        return drawers | ({"conditions": self._draw_conditions} if len(self._conditions["channel"]) else {})

    def _draw_presence(self, path: Path) -> None:
        presence, span = self._presence, self._last - self._first + 1
        days = -(-span // (MOST_BARS * DAY_MIN))
        width = next((width for width in BARS if span <= width * MOST_BARS / 2), days * DAY_MIN)
        origin = self._first - self._first % min(width, DAY_MIN)
        bar_of = (presence.local - origin) // width
        bars = int(bar_of.max()) + 1
        edges = (origin + np.arange(bars + 1) * width) / DAY_MIN
        with figure(path, WIDTH_IN, 1.3 + 1.15 * len(self.kinds)) as drawing:
            effort, *rows = drawing.subplots(
                1 + len(self.kinds), sharex=True, height_ratios=[0.55] + [1] * len(self.kinds)
            )
            listened = np.bincount(bar_of, presence.listened)
            effort.stairs(100 * listened / width, edges, fill=True, color="#7f8c96")
            effort.set(title="Effort", ylabel="%", ylim=(0, None))
            for axes, kind, colour in zip(rows, self.kinds, COLOURS, strict=False):
                axes.stairs(
                    listened == 0, edges, fill=True, color=NO_EFFORT, transform=axes.get_xaxis_transform()
                )
                for minutes, shade, name in (
                    (kind.positive, _paler(colour), "positive"),
                    (kind.buzzing, colour, "with a buzz"),
                ):
                    counts = np.bincount(bar_of[minutes], minlength=bars)
                    axes.stairs(counts, edges, fill=True, color=shade, label=name)
                axes.set(title=_title(kind), ylabel="Minutes")
                axes.set_ylim(0, max(1, axes.get_ylim()[1]))
                axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
                legend = axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
                legend.set_in_layout(False)
            self._label_times(rows[-1], edges, f"Each {BARS.get(width, f'{days} days')}")
            drawing.align_ylabels()

    def _draw_diel(self, path: Path) -> None:
        presence, first_day = self._presence, self._first // DAY_MIN
        days = -(-(self._last // DAY_MIN - first_day + 1) // MOST_COLUMNS)
        column_of = (presence.local // DAY_MIN - first_day) // days
        row_of = presence.local % DAY_MIN // CELL_MIN
        shape = DAY_MIN // CELL_MIN, int(column_of.max()) + 1
        edges = first_day + np.arange(shape[1] + 1) * days

        def shares(group_of: np.ndarray, groups: int, kind: Kind) -> np.ndarray:
            """The per cent of each group's minutes that are positive, masked where it has none."""
            minutes = np.ma.masked_equal(np.bincount(group_of, minlength=groups), 0)
            return np.ma.asarray(100 * np.bincount(group_of[kind.positive], minlength=groups) / minutes)

        with figure(path, WIDTH_IN, 0.5 + 2.3 * len(self.kinds)) as drawing:
            rows = drawing.subplots(
                len(self.kinds), 2, sharex="col", sharey=True, width_ratios=[6, 1], squeeze=False
            )
            for (axes, side), kind, colour in zip(rows, self.kinds, COLOURS, strict=False):
                image = axes.imshow(
                    shares(row_of * shape[1] + column_of, shape[0] * shape[1], kind).reshape(shape),
                    LinearSegmentedColormap.from_list("", ["white", colour]).with_extremes(bad=NO_EFFORT),
                    vmin=0,
                    vmax=100,
                    aspect="auto",
                    interpolation="nearest",
                    origin="lower",
                    extent=(edges[0], edges[-1], 0, 24),
                )
                self._draw_sun(axes, edges)
                axes.set(title=_title(kind), ylabel="Hour of the day", yticks=range(0, 25, 6), ylim=(0, 24))
                by_hour = np.ma.filled(shares(presence.local % DAY_MIN // HOUR_MIN, 24, kind), 0)
                side.barh(np.arange(24), by_hour, 0.9, align="edge", color=colour)
                drawing.colorbar(image, ax=side, label="% of minutes positive", aspect=16, fraction=0.1)
            self._label_times(rows[-1, 0], edges, "Date")
            if shape[1] < 7:  # The ticks would otherwise show hours.
                rows[-1, 0].set_xticks(edges[:-1] + 0.5, edges[:-1].astype("datetime64[D]").astype(str))
            rows[-1, 1].set_xlabel("% by hour")

    def _draw_sun(self, axes: Axes, edges: np.ndarray) -> None:
        """Draws sunrise and sunset as the contour on which the sun is at the horizon."""
        if self._position:
            midnights, of_day = edges * DAY_MIN, np.arange(0, DAY_MIN + 1, CELL_MIN)
            noons = midnights + DAY_MIN // 2
            offsets = local_minutes(noons, self._presence.zone) - noons
            heights = self._position.sun_over_horizon_deg((midnights - offsets + of_day[:, None]) * 60.0)
            if heights.min() < 0 < heights.max():
                axes.contour(edges, of_day / HOUR_MIN, heights, [0], colors="black", linewidths=1)

    def _draw_bearings(self, path: Path) -> None:
        presence = self._presence
        trains = presence.deployment.trains
        trains = trains[np.isfinite(trains["bearing_deg"])]
        minutes = trains["start"] // MINUTE
        ahead_min = local_minutes(minutes, presence.zone) - minutes
        days = (np.array([trains["start"], trains["end"]]) / MINUTE + ahead_min) / DAY_MIN
        swings_deg = trains["turn_deg_per_s"] * (trains["end"] - trains["start"]) / SECOND
        shown = [kind.verdicts[trains["verdict"]] for kind in self.kinds]
        groups = [(~np.any(shown, axis=0), "#999999", "other trains")]
        groups += zip(shown, COLOURS, map(_title, self.kinds), strict=False)
        with figure(path, WIDTH_IN, 3.4) as drawing:
            axes = drawing.subplots()
            for own, colour, name in groups:
                if own.any():
                    draw_courses(
                        axes, days[:, own], trains["bearing_deg"][own], swings_deg[own], colour, name
                    )
            label_bearings(axes, trains["bearing_deg"].max())
            drawing.legend(loc="outside upper right", ncols=4)
            margin = np.ptp(days) / 50 + SECOND / MINUTE / DAY_MIN
            self._label_times(axes, np.array([days.min() - margin, days.max() + margin]), "Time")

    def _draw_conditions(self, path: Path) -> None:
        conditions, (suffix, unit) = self._conditions, self._presence.deployment.level_unit
        hours = local_minutes(
            conditions["start_utc"].astype("datetime64[m]").astype(np.int64), self._presence.zone
        )
        channels = np.unique(conditions["channel"]).tolist()
        with figure(path, WIDTH_IN, 3.4) as drawing:
            noise, strays = drawing.subplots(2, sharex=True)
            for axes, column in ((noise, f"noise_{suffix}"), (strays, "strays_per_minute")):
                for channel in channels:
                    own = conditions["channel"] == channel
                    axes.plot(*_steps(hours[own], conditions[column][own]), lw=1, label=f"Channel {channel}")
            noise.set(title="Noise in the band, each hour's median", ylabel=unit)
            noise.ticklabel_format(axis="y", useOffset=False)
            if not len(self._presence.deployment.noise):
                noise.set(title="Noise is not measured in stored clicks", yticks=[])
            strays.set(title="Strays: pulses that belong to no train", ylabel="Each minute")
            strays.set_ylim(0, max(1, strays.get_ylim()[1]))
            if 1 < len(channels) <= len(COLOURS):
                drawing.legend(handles=noise.lines, loc="outside upper right", ncols=4)
            self._label_times(strays, np.array([hours.min(), hours.max() + HOUR_MIN]) / DAY_MIN, "Time")
            drawing.align_ylabels()

    def _label_times(self, axes: Axes, edges: np.ndarray, name: str) -> None:
        """Makes the x axis show days since 1970 as dates. They are local already, so none is shifted."""
        locator = AutoDateLocator(UTC, minticks=3, maxticks=9, interval_multiples=not 5 < np.ptp(edges) < 100)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, UTC, **DATE_FORMATS))  # type: ignore[no-untyped-call]
        axes.set(xlim=(edges[0], edges[-1]), xlabel=f"{name} ({self._presence.zone})")


def _steps(hours: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line that holds each value for its hour, and breaks where an hour is missing."""
    joined = np.append(np.diff(hours) <= HOUR_MIN, False)
    days = np.column_stack([hours, hours + HOUR_MIN, hours + HOUR_MIN]) / DAY_MIN
    return days.ravel(), np.column_stack([values, values, np.where(joined, values, np.nan)]).ravel()


def _paler(colour: str) -> tuple[float, ...]:
    return tuple(0.6 + 0.4 * part for part in to_rgb(colour))


def _title(kind: Kind) -> str:
    return printable(kind.name[:60])
