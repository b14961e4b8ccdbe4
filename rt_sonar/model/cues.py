"""What the gateway may be told besides a response: the echo's shape in time, and the train's steadiness."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from rt_sonar.model.analytic import analytic, power
from rt_sonar.model.front_end import Ear

# A change from one echo to the next is told as a soft step at each of these sizes.
RHYTHM_CHANGES = np.array([0.002, 0.01, 0.05, 0.25])  # of the interval
PITCH_CHANGES = np.array([0.003, 0.015, 0.06])  # of the pitch
INTERVALS_S = np.array([0.01, 0.1])
MOST_BEATS = 3  # that one interval can span, where pulses were missed
NO_MARKS = np.full(3, np.nan)


class Observed(NamedTuple):
    """Echoes of trains that lie end to end, one row an echo. `starts` marks each train's first row.

    Envelopes have no `windows`. Times that are not known are NaN.
    """

    responses: np.ndarray
    windows: np.ndarray | None
    times_s: np.ndarray
    starts: np.ndarray


class Cues(Struct, frozen=True, omit_defaults=True):
    """Which cues a model uses.

    `timing` is the span of samples over which it hears each echo's envelope. A spectrum shows how far apart
    the highlights are only by a ripple, which noise soon hides, while the envelope shows where each one is.
    With `steadiness` it also hears how the interval and the pitch change from echo to echo.
    """

    timing: tuple[int, int] | None = None
    steadiness: bool = False

    def evidence(
        self, ear: Ear | None, echoes: Observed, before: np.ndarray = NO_MARKS
    ) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Each cue's columns, and the marks (time, interval and pitch) that each echo leaves for the next.

        `before` has, for each train, the marks of its last echo before these.
        """
        columns, marks = [], None
        if self.timing and ear and echoes.windows is not None:
            envelopes = power(analytic(ear, echoes.windows, self.timing))
            columns.append(envelopes / (envelopes.mean(axis=1, keepdims=True) + 1e-30))
        if self.steadiness and ear:
            steadiness, marks = _steadiness(ear, echoes, before)
            columns.append(steadiness)
        return columns, marks


def _steadiness(ear: Ear, echoes: Observed, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns that run from 0 to 1, and are 0 where a value is not known; and the echoes' marks."""

    def previous(values: np.ndarray, mark: int) -> np.ndarray:
        shifted = np.roll(values, 1)
        shifted[echoes.starts] = before[..., mark]
        return shifted

    with np.errstate(all="ignore"):
        peaked = np.square(echoes.responses, dtype=np.float64)  # Squaring keeps the noise out of the pitch.
        pitches = np.log(peaked @ ear.front_end.centres_hz / peaked.sum(axis=1))
        intervals_s = abs(echoes.times_s - previous(echoes.times_s, 0))
        beats = np.exp(abs(np.log(intervals_s / previous(intervals_s, 1))))
        changes = beats / np.minimum(beats.round(), MOST_BEATS) - 1
        sizes = (
            (changes, RHYTHM_CHANGES),
            (intervals_s, INTERVALS_S),
            (pitches - previous(pitches, 2), PITCH_CHANGES),
        )
        steps = [1 / (1 + (size / values[:, None]) ** 2) for values, size in sizes]
    columns = np.nan_to_num(np.column_stack([np.isfinite(changes), *steps]))
    return columns, np.column_stack([echoes.times_s, intervals_s, pitches])
