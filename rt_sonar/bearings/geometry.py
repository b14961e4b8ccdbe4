"""Where an array's hydrophones are, and how its directions are told as angles."""

from collections.abc import Sequence

import numpy as np

FLAT = 0.01  # an array has no extent along an axis where its rms spread is under this share of its aperture
SAME_DEG = 1.0  # mirror images that differ by less in an angle leave that angle known


class Geometry:
    """A line, a plane or a volume of hydrophones: `dimensions` is 1, 2 or 3.

    Lengths are in samples of the sound's travel. x is to starboard or east, y ahead or north, and z up.
    """

    def __init__(self, places_m: Sequence[Sequence[float]], sound_speed: float, rate_hz: int) -> None:
        self.samples_per_m = rate_hz / sound_speed
        places = (np.array(places_m) - np.mean(places_m, axis=0)) * self.samples_per_m
        self.aperture = float(np.linalg.norm(places[:, None] - places, axis=2).max())
        variances, axes = np.linalg.eigh(places.T @ places / len(places))
        spanned = self.spans(variances)
        self.dimensions = int(spanned.sum())
        self._onto_span = axes[:, spanned] @ axes[:, spanned].T
        self.places = places @ self._onto_span
        self._ahead = axes[:, 2] * np.copysign(1, axes[:, 2] @ (places[0] - places[-1]))  # along a line
        self._facing = axes[:, 0] * next(np.sign(part) for part in axes[::-1, 0] if abs(part) > FLAT)

    def __len__(self) -> int:
        return len(self.places)

    def spans(self, variances: np.ndarray) -> np.ndarray:
        """Whether hydrophones whose places have these variances along some axes are spread along each."""
        return variances > (FLAT * self.aperture) ** 2

    def angles_toward(self, toward: np.ndarray) -> np.ndarray:
        """The angles that the whole array tells for sources in these directions."""
        return self.angles(toward @ self._onto_span, np.zeros(3), np.full(len(toward), self.dimensions))

    def angles(self, seen: np.ndarray, blind: np.ndarray, dimensions: np.ndarray) -> np.ndarray:
        """Bearings and elevations in degrees, along a new first axis, with NaN for what is not known.

        The hydrophones that heard a pulse span `dimensions`. `seen` is the part of the unit vector toward
        the source that lies in their span, and `blind` is their normal, if they form a plane.

        A line gives the angle from its axis. A plane cannot tell its two sides apart, and gives the upper
        one; an upright plane gives the side ahead, or else that to starboard. A volume that is left with
        only a plane gives the angles on which both sides agree.
        """
        if self.dimensions == 1:
            bearings = np.degrees(np.arccos(np.clip(seen @ self._ahead, -1, 1)))
            angles = np.array([bearings, np.full_like(bearings, np.nan)])
        else:
            unseen = np.sqrt(np.maximum(1 - np.vecdot(seen, seen), 0) * (dimensions == 2))[..., None]
            if self.dimensions == 2:
                angles = angles_of(seen + unseen * self._facing)
            else:
                angles, mirrored = angles_of(seen + unseen * blind), angles_of(seen - unseen * blind)
                angles[abs(turn_deg(angles, mirrored)) > SAME_DEG] = np.nan
                angles[1, np.isnan(angles[0])] = np.nan
        angles[:, dimensions < min(self.dimensions, 2)] = np.nan
        return angles


def angles_of(toward: np.ndarray) -> np.ndarray:
    """The bearings and the elevations, in degrees, of vectors × 3."""
    x, y, z = np.moveaxis(toward, -1, 0)
    return np.array([np.degrees(np.arctan2(x, y)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))])


def unit_vectors(bearing_deg: np.ndarray | float, elevation_deg: np.ndarray | float) -> np.ndarray:
    """The vectors toward these angles, with x, y and z along a new last axis."""
    bearing, elevation = np.radians(np.broadcast_arrays(bearing_deg, elevation_deg))
    level = np.cos(elevation)
    return np.stack([np.sin(bearing) * level, np.cos(bearing) * level, np.sin(elevation)], axis=-1)


def turn_deg(start_deg: np.ndarray, end_deg: np.ndarray) -> np.ndarray:
    """The shorter turn from one bearing to another, clockwise."""
    turns: np.ndarray = (end_deg - start_deg + 180) % 360 - 180
    return turns
