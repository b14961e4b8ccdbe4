"""A scene as an array of hydrophones hears it: every sound is a plane wave, over each one's own noise."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter

import numpy as np
from msgspec import Struct, structs

from rt_sonar.bearings.geometry import Geometry, unit_vectors
from rt_sonar.settings import Analysis
from rt_sonar.sim import sea
from rt_sonar.sim.recording import Scene, Sound, TrueTrain, Voice, interleaved

TURN_DEG_PER_S = 3.0  # the fastest that a target's bearing changes
ELEVATION_DEG = 50.0  # the farthest that a target lies above or below the array
_MARGIN = 32  # samples for the ripple of a fractional delay


class Course(Struct, frozen=True):
    """Where a target lies at its first echo, and how fast its bearing turns."""

    bearing_deg: float
    elevation_deg: float
    turn_deg_per_s: float = 0.0

    def toward(self, elapsed_s: np.ndarray | float) -> np.ndarray:
        return unit_vectors(self.bearing_deg + self.turn_deg_per_s * elapsed_s, self.elevation_deg)


class ArrayScene(Scene, frozen=True, kw_only=True):
    """A scene with a channel for each place. Its true samples are those at the first hydrophone.

    `courses` holds each train's by its seed. Every pulse of the company comes from a direction of its own.
    """

    places_m: Sequence[Sequence[float]]
    courses: dict[int, Course]

    @property
    def channels(self) -> int:
        return len(self.places_m)

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.places_m, Analysis().sound_speed, self.rate_hz)

    def toward(self, train: TrueTrain, samples: np.ndarray | int) -> np.ndarray:
        """The unit vectors toward a train's target at these samples."""
        return self.courses[train.seed].toward((samples - train.samples[0]) / self.rate_hz)

    def _noise(self) -> Callable[[int], np.ndarray]:
        seas = [sea.Sea(self.seed + number, self.rate_hz) for number in range(self.channels)]
        return lambda frames: np.column_stack([each.read(frames) for each in seas])

    def _all_sounds(self) -> Iterator[Sound]:
        geometry = self.geometry
        offsets = (np.array(self.places_m) - self.places_m[0]) * geometry.samples_per_m
        room = math.ceil(geometry.aperture) + _MARGIN

        def arriving(sound: Sound, toward: np.ndarray) -> Sound:
            first, waveform = sound
            return first - room, _delayed(np.pad(waveform, room), -offsets @ toward)

        def of_train(train: TrueTrain) -> Iterator[Sound]:
            return (arriving(sound, self.toward(train, sound[0])) for sound in self.sounds(train))

        def of_voice(number: int, voice: Voice) -> Iterator[Sound]:
            rng = np.random.default_rng([self.seed, number])
            for sound in voice.sounds():
                yield arriving(sound, unit_vectors(rng.uniform(0, 360), rng.uniform(-60, 0)))

        voices = map(of_voice, range(len(self.company)), self.company)
        return heapq.merge(interleaved(map(of_train, self.trains)), *voices, key=itemgetter(0))

    def _further_truth(self) -> dict[str, list[float]]:
        """The angles that the array should tell at each train's first echo."""
        toward = np.array([self.toward(train, train.samples[0]) for train in self.trains])
        bearings, elevations = self.geometry.angles_toward(toward).round(2).tolist()
        return {"Bearing (deg)": bearings} | (
            {} if math.isnan(elevations[0]) else {"Elevation (deg)": elevations}
        )


def on_array(scene: Scene, rng: np.random.Generator, places_m: Sequence[Sequence[float]]) -> ArrayScene:
    """The scene on hydrophones at these places, with each target on a course of its own."""
    limits = np.array([180, ELEVATION_DEG, TURN_DEG_PER_S])
    courses = {train.seed: Course(*rng.uniform(-limits, limits).tolist()) for train in scene.trains}
    return ArrayScene(**structs.asdict(scene), places_m=places_m, courses=courses)


def _delayed(waveform: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """The waveform after each delay, as samples × delays."""
    size = 1 << len(waveform).bit_length()
    shifts = np.exp(-2j * np.pi * np.outer(np.fft.rfftfreq(size), delays))
    return np.fft.irfft(np.fft.rfft(waveform, size)[:, None] * shifts, axis=0)[: len(waveform)]
