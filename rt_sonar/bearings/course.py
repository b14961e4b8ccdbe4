"""Sums up a train's directions: where it lay, and how fast its bearing turned."""

import numpy as np

from rt_sonar.bearings.geometry import turn_deg

LEAST_FOR_A_TURN = 4  # echoes with a bearing


def course_of(times_s: np.ndarray, bearings_deg: np.ndarray, elevations_deg: np.ndarray) -> dict[str, float]:
    """Those of `Train`'s direction fields that can be known from its echoes, which are in time order.

    The bearing is that of a straight track, halfway through the train. Medians fit the track, so a few
    wrong bearings do not move it: the turn is the median slope between echoes half a train apart.
    """
    middle_s, known = (times_s[0] + times_s[-1]) / 2, np.isfinite(bearings_deg)
    if not known.any():
        return {}
    times_s, radians, course = times_s[known] - middle_s, np.radians(bearings_deg[known]), {}
    mean_deg = np.degrees(np.arctan2(np.sin(radians).sum(), np.cos(radians).sum()))
    offsets = turn_deg(mean_deg, bearings_deg[known])
    half, rate = len(offsets) // 2, 0.0
    if len(offsets) >= LEAST_FOR_A_TURN and (spans_s := times_s[half:] - times_s[:-half]).all():
        rate = float(np.median((offsets[half:] - offsets[:-half]) / spans_s))
        course["turn_deg_per_s"] = round(rate, 2) + 0.0
    offset = np.clip(np.median(offsets - rate * times_s), offsets.min(), offsets.max())
    course["bearing_deg"] = round(float(mean_deg + offset) % 360, 2) % 360
    if len(elevations_deg := elevations_deg[np.isfinite(elevations_deg)]):
        course["elevation_deg"] = round(float(np.median(elevations_deg)), 2)
    return course
