"""One whole train, as the numbers that the page draws."""

from collections.abc import Sequence
from typing import Any, TypeVar

from rt_sonar.events.messages import Echo, Train
from rt_sonar.monitor.review.averages import Averages
from rt_sonar.monitor.sound import slowing
from rt_sonar.monitor.traces import FLOOR_DB, drawn, under_peak_db, waveform
from rt_sonar.store.whole_train import EchoPoint, WholeTrain

MOST_BYTES = 4_000_000  # of windows
MOST_STEPS = 200
MOST_MARKS = 1500  # of the train, and as many of its neighbours
MOST_BANDS = 400
# Neighbours are shown for half of the train's length before and after it, but at most this long.
MARGIN_S = 1.0

Item = TypeVar("Item")


def drawn_train(train: Train, whole: WholeTrain) -> dict[str, Any]:
    echoes = whole.heard(MOST_BYTES)
    return {
        "floor_db": FLOOR_DB,
        "steps": [(ratios.echoes, ratios.ratios) for ratios in _spread(whole.ratios(), MOST_STEPS)],
        "course": _course(train, whole.marks()),
        "echoes": list(map(drawn, echoes)),
        "mean": _mean(train, echoes) if echoes else None,
    }


def _course(train: Train, marks: list[EchoPoint]) -> dict[str, Any] | None:
    """The train's echoes over time, and those around it. It is None if no timed echo of it is left."""
    timed = [(mark.time_s, mark) for mark in marks if mark.time_s is not None]
    if not (own := [(time_s, mark) for time_s, mark in timed if mark.train == train.train]):
        return None
    (first_s, _), (last_s, _) = own[0], own[-1]
    margin_s = min(MARGIN_S, (last_s - first_s) / 2) or MARGIN_S
    since_s, until_s = first_s - margin_s, last_s + margin_s
    near = [mark for time_s, mark in timed if since_s <= time_s <= until_s and mark.train != train.train]
    return {
        "span_s": (since_s, until_s),
        "own": [mark._asdict() for _, mark in _spread(own, MOST_MARKS)],
        "near": [mark._asdict() for mark in _spread(near, MOST_MARKS)],
    }


def _mean(train: Train, echoes: list[Echo]) -> dict[str, Any]:
    averages = Averages(train, echoes)
    bins = round(averages.length * averages.top_hz / averages.rate_hz)
    return {
        "waveform": waveform(averages.waveform()).round(7).tolist(),
        "window_s": averages.length / averages.rate_hz,
        "spectrum_db": under_peak_db(averages.spectrum(averages.top_hz, min(max(2, bins), MOST_BANDS))),
        "top_hz": averages.top_hz,
        "slowing": slowing(averages.rate_hz),
    }


def _spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Evenly chosen if there are too many, with the first and the last."""
    if len(items) <= most:
        return items
    return [items[n * (len(items) - 1) // (most - 1)] for n in range(most)]
