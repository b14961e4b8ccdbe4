"""Finds the pulses of an array: one for all its hydrophones, whichever of them detect it.

The clearest detection of a pulse leads. The beamformer finds the same pulse on the other hydrophones, and the
leader takes their detections of it. What is left over may lead in turn. A detection waits for every clearer
one within its reach, so the result does not depend on how the stream is cut into blocks.
"""

import numpy as np

from rt_sonar.bearings.beamformer import Beamformer
from rt_sonar.dsp.arrays import runs
from rt_sonar.dsp.detector import Detector
from rt_sonar.dsp.pulses import Pulses, count, joined, taken
from rt_sonar.dsp.trigger import POINTS, Trigger
from rt_sonar.events.internal import full_scale

NOISE_FRAMES = 32  # of the trigger, before a pulse, from which each hydrophone's noise is taken
LEAST_NOISE = 1e-10  # of the leader's power: a silent hydrophone has no noise to divide by


class ArrayDetector:
    """Wraps a detector of `channels`, and is used like one. `hydrophones` are the array's channels.

    A pulse has its leader's columns and the beamformer's, with the first hydrophone's `channel` and `sample`.
    Those of any other channel, which hears outgoing clicks, pass through with no direction.
    """

    def __init__(
        self,
        detector: Detector,
        trigger: Trigger,
        beamformer: Beamformer,
        channels: tuple[int, ...],
        hydrophones: tuple[int, ...],
        start: int,
    ) -> None:
        self._detector, self._trigger, self._beamformer, self._start = detector, trigger, beamformer, start
        self.noise = self._detector.noise
        self._hydrophones, self._columns = np.array(hydrophones), np.searchsorted(channels, hydrophones)
        self._before = beamformer.before
        self._noise_length = NOISE_FRAMES * trigger.frame + len(trigger.taps)
        self._same = trigger.guard * trigger.frame // 2  # a detection so near an arrival is of that pulse
        self._reach = beamformer.reach + self._same
        self._waiting: Pulses = {}
        self._sound: np.ndarray | None = None
        self._kept = start - self._before  # the first sample of `_sound`

    @property
    def settled(self) -> int:
        return self._undecided - self._beamformer.reach

    @property
    def noise_powers(self) -> np.ndarray | None:
        return self._detector.noise_powers

    @property
    def _undecided(self) -> int:
        """No detection that is waiting or still to come lies before this sample."""
        settled: int = self._detector.settled
        return min(settled, int(self._waiting["sample"][0])) if self._waiting else settled

    def push(self, samples: np.ndarray) -> Pulses:
        earlier = np.repeat(samples[:1], self._before, axis=0) if self._sound is None else self._sound
        self._sound = sound = np.concatenate([earlier, samples])
        detections = self._detector.push(samples)
        whole_until = self._kept + len(sound) + self._before - self._beamformer.size
        pulses = self._gather(sound, detections, min(self._detector.settled - self._reach, whole_until))
        spent = max(0, self._undecided - self._before - self._noise_length - self._kept)
        self._sound, self._kept = sound[spent:], self._kept + spent
        return pulses

    def finish(self) -> Pulses:
        if self._sound is None:
            return {}
        sound = np.pad(self._sound, ((0, self._beamformer.size + self._noise_length), (0, 0)), "edge")
        return self._gather(sound, self._detector.finish(), self._kept + len(sound))

    def _gather(self, sound: np.ndarray, detections: Pulses, until: int) -> Pulses:
        """The pulses whose leaders lie before `until`, and wait for no later detection."""
        parts = []
        if detections:
            own = np.isin(detections["channel"], self._hydrophones)
            if others := taken(detections, ~own):
                parts.append(others | self._beamformer.undirected(count(others)))
            waiting = joined([self._waiting, taken(detections, own)])
            self._waiting = waiting and taken(waiting, np.lexsort((waiting["channel"], waiting["sample"])))
        if not self._waiting or self._waiting["sample"][0] >= until:
            return joined(parts)

        waiting = self._waiting
        samples, hydrophones = waiting["sample"], np.searchsorted(self._hydrophones, waiting["channel"])
        clearer, fainter = self._rivals(samples, hydrophones, waiting["snr_db"])
        left = np.ones(len(samples), bool)
        while True:
            leads = left & (samples < until)
            leads[fainter[left[clearer]]] = False
            if not leads.any():
                break
            pulses = self._steered(sound, taken(waiting, leads), hydrophones[leads])
            parts.append(pulses)
            led, rivals = clearer[leads[clearer]], fainter[leads[clearer]]
            at = np.cumsum(leads)[led] - 1, hydrophones[rivals]
            same = abs(samples[rivals] - samples[led] - pulses["delays"][at]) <= self._same
            left[leads] = left[rivals[same]] = False
        self._waiting = taken(waiting, left)
        return joined(parts)

    def _rivals(
        self, samples: np.ndarray, hydrophones: np.ndarray, snr_db: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the clearer and the fainter in each pair of detections that may be of one pulse."""
        rows = np.arange(len(samples))
        followers = np.searchsorted(samples, samples + self._reach, "right") - rows - 1
        earlier = np.repeat(rows, followers)
        later = earlier + 1 + np.arange(len(earlier)) - np.repeat(np.cumsum(followers) - followers, followers)
        apart = hydrophones[earlier] != hydrophones[later]
        earlier, later = earlier[apart], later[apart]
        swap = snr_db[later] > snr_db[earlier]
        return np.where(swap, later, earlier), np.where(swap, earlier, later)

    def _steered(self, sound: np.ndarray, leaders: Pulses, references: np.ndarray) -> Pulses:
        parts, scale = [], np.float32(1 / full_scale(sound))
        for first in range(0, len(references), self._beamformer.at_once):
            rows = slice(first, first + self._beamformer.at_once)
            starts = leaders["sample"][rows] - self._before
            noise_starts = np.maximum(starts - self._noise_length, self._start)
            before = self._stretches(sound, noise_starts, self._noise_length)
            frames = self._trigger.envelope(before.reshape(-1, self._noise_length))
            means = frames.reshape(*before.shape[:2], -1, POINTS) @ np.full(POINTS, 1 / POINTS, np.float32)
            noises = np.sort(means)[..., NOISE_FRAMES // 2] + LEAST_NOISE * leaders["power"][rows, None]
            stretches = self._stretches(sound, starts, self._beamformer.size)
            parts.append(self._beamformer.steer(stretches, noises, references[rows]))
        pulses = leaders | joined(parts)
        first_arrivals = leaders["sample"] + np.rint(pulses["delays"][:, 0]).astype(np.int64)
        return pulses | {
            "sample": np.maximum(first_arrivals, self._start),
            "channel": np.full(len(references), self._hydrophones[0]),
            "cut": pulses["cut"] * scale,
        }

    def _stretches(self, sound: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
        """The sound from each start, as float32 pulses × hydrophones × samples."""
        return np.asarray(runs(sound.T, length)[self._columns, starts[:, None] - self._kept], np.float32)
