"""The places of an array's hydrophones, as users write them."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import combinations

from rt_sonar.errors import UsageError

MAX_HYDROPHONES = 16
MAX_SPACING_M = 10.0
MIN_SPACING_M = 0.001


def split_places(written: object) -> list[list[object]]:
    """The coordinates in `0,0,0; 0,-0.25,0`, or in a list. Raises ValueError unless each place has three."""
    if isinstance(written, str):
        written = [part for part in re.split(r"[;\n]|[])]\s*,", written) if part.strip()]
    places = [_parts(place) for place in _parts(written)]
    for number, place in enumerate(places, 1):
        if len(place) != 3:
            raise ValueError(
                f"place {number} has {len(place)} values: write X,Y,Z;X,Y,Z in metres, with decimal points"
            )
    return places


def check_places(places: Sequence[Sequence[float]]) -> None:
    """Raises UsageError unless hydrophones at these places can be one array."""
    if not 2 <= len(places) <= MAX_HYDROPHONES:
        raise UsageError(
            f"an array has 2 to {MAX_HYDROPHONES} hydrophones, but --hydrophones gives {len(places)}: "
            'part the places by semicolons, in quotes, as in "0,0,0;0,-0.25,0"'
        )
    for (first, here), (second, there) in combinations(enumerate(places, 1), 2):
        spacing_m, both = round(math.dist(here, there), 6), f"hydrophones {first} and {second}"
        if spacing_m < MIN_SPACING_M:
            raise UsageError(f"{both} are at the same point: give each its own place, in metres")
        if spacing_m > MAX_SPACING_M:
            raise UsageError(
                f"{both} are {spacing_m:g} m apart, and the limit of spacing is {MAX_SPACING_M:g} m: "
                "give the places in metres"
            )


def _parts(written: object) -> list[object]:
    if isinstance(written, str):
        text = written.replace("−", "-").strip("()[] \t\r")
        return [*text.split("," if "," in text else None)]
    return [*written] if isinstance(written, Iterable) else [written]
