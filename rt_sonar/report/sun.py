"""Whether the sun is up, by the usual low-precision formulas. Sunrise is right to about a minute."""

import re
from typing import NamedTuple, Self

import numpy as np

from rt_sonar.errors import UsageError

HORIZON_DEG = -0.833  # the sun's centre at sunrise, allowing for its radius and for refraction
_J2000_UNIX_S = 946_728_000
_ANGLE = r"\s*([-+]?)(\d+(?:\.\d*)?)\s*[°º]?\s*([{}]?)\s*"
_TYPED = re.compile(rf"\(?{_ANGLE.format('NS')}[,; ]{_ANGLE.format('EW')}\)?")


class Position(NamedTuple):
    """A place in degrees, north and east positive."""

    latitude: float
    longitude: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads decimal degrees, with signs or with letters: `56.1,-2.5` or `56.1° N, 2.5° W`."""
        if found := _TYPED.fullmatch(" ".join(text.upper().replace("−", "-").split())):
            angles = found.groups()[:3], found.groups()[3:]
            place = cls(
                *(float(sign + size) * (-1 if side in ("S", "W") else 1) for sign, size, side in angles)
            )
            ambiguous = any(sign and side for sign, _, side in angles)
            if abs(place.latitude) <= 90 and abs(place.longitude) <= 180 and not ambiguous:
                return place
        raise UsageError(
            f"{text!r} is not a position: give the latitude and then the longitude in decimal degrees, "
            "as 56.1,-2.5 or 56.1N,2.5W"
        )

    def __str__(self) -> str:
        latitude, longitude = self
        return f"{abs(latitude):g}° {'NS'[latitude < 0]}, {abs(longitude):g}° {'EW'[longitude < 0]}"

    def sun_over_horizon_deg(self, unix_s: np.ndarray) -> np.ndarray:
        """The sun's height at each time. It is positive from sunrise to sunset."""
        days = (unix_s - _J2000_UNIX_S) / 86_400
        anomaly = np.radians(357.529 + 0.98560028 * days)
        along_ecliptic = np.radians(
            280.459 + 0.98564736 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly)
        )
        obliquity = np.radians(23.439 - 3.6e-7 * days)
        right_ascension = np.arctan2(np.cos(obliquity) * np.sin(along_ecliptic), np.cos(along_ecliptic))
        declination = np.arcsin(np.sin(obliquity) * np.sin(along_ecliptic))
        hour_angle = np.radians(280.46061837 + 360.98564736629 * days + self.longitude) - right_ascension
        latitude = np.radians(self.latitude)
        sine = np.sin(latitude) * np.sin(declination)
        sine += np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)
        heights: np.ndarray = np.degrees(np.arcsin(np.clip(sine, -1, 1))) - HORIZON_DEG
        return heights
