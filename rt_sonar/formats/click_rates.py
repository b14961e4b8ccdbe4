"""Works out the sample rate of clicks that have only a count of samples and a time to the millisecond."""

import numpy as np

from rt_sonar.settings import MAX_RATE_HZ, MIN_RATE_HZ

USUAL_HZ = 1000 * np.array([
    2, 4, 8, 10, 11.025, 12, 16, 20, 22.05, 24, 25, 30, 32, 36, 40, 44.1, 48, 50, 60, 64, 72, 80, 88.2, 96,
    100, 120, 125, 128, 144, 150, 160, 176.4, 192, 200, 240, 250, 256, 288, 300, 312.5, 320, 352.8, 375,
    384, 400, 480, 500, 512, 576, 600, 625, 750, 768, 800, 1000, 1250, 2000,
])  # fmt: skip
STAMP_ERROR_S = 0.002  # in the time between two stamps
CLOCK_ERROR = 0.003  # the share by which a converter and a computer's clock can differ
MOST_ERROR = 0.03  # With more, an unusual rate would too often be taken for a usual one.


def rate_by_ends(samples: int, length_s: float) -> int | None:
    """The rate by a file's header and footer, whose samples PAMGuard reckons from their times."""
    if length_s <= 0 or not MIN_RATE_HZ <= samples / length_s <= MAX_RATE_HZ:
        return None
    return _usual(samples / length_s, 2 / samples + 1e-5)


def rate_by_clicks(unix_s: np.ndarray, counted: np.ndarray, by_ends: int | None) -> int | None:
    """The rate `by_ends` unless the clicks contradict it; otherwise theirs, if they span long enough."""
    order = np.unique(unix_s, return_index=True)[1]
    apart = max(1, len(order) // 2)
    spans_s, counts = (column[order[apart:]] - column[order[:-apart]] for column in (unix_s, counted))
    forward = counts > 0  # The count starts again when PAMGuard does.
    if not forward.any():
        return by_ends
    rate_hz = float(np.median(counts[forward] / spans_s[forward]))
    error = CLOCK_ERROR + STAMP_ERROR_S / float(np.median(spans_s[forward]))
    if by_ends and abs(rate_hz / by_ends - 1) <= error:
        return by_ends
    if error > MOST_ERROR or not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        return None
    return _usual(rate_hz, error) or (round(float(f"{rate_hz:.4g}")) if error < 1.1 * CLOCK_ERROR else None)


def _usual(rate_hz: float, error: float) -> int | None:
    """The usual rate within this share of `rate_hz`, if there is just one."""
    near = USUAL_HZ[abs(rate_hz / USUAL_HZ - 1) <= error]
    return round(near[0]) if len(near) == 1 else None
