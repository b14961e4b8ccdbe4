"""What a hydrophone gives when there is no echo."""

import numpy as np

# Amplitudes over the hiss's rms
RUMBLE = 4.0
HUM = 3.0
OFFSET = 5.0
PEAK = 6 + 4 * RUMBLE + HUM + OFFSET

MAINS_HZ = 50.0
RUMBLE_TOP_HZ = 120.0
RUMBLE_OCTAVES = 5
_RUMBLE_TONES = 16
_KNOTS_PER_S = 4000


class Sea:
    """White hiss of rms 1, over rumble, mains hum and an offset. It is the same at any block size."""

    def __init__(self, seed: int, rate_hz: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._rate_hz = rate_hz
        self._frames = 0
        self._offset = rng.uniform(-OFFSET, OFFSET)
        rumble_hz = RUMBLE_TOP_HZ / 2 ** rng.uniform(0, RUMBLE_OCTAVES, _RUMBLE_TONES)
        self._tone_hz = np.append(rumble_hz, MAINS_HZ)
        self._amplitude = np.append(np.full(_RUMBLE_TONES, RUMBLE * np.sqrt(2 / _RUMBLE_TONES)), HUM)
        self._phase = rng.uniform(0, 2 * np.pi, len(self._tone_hz))

    def read(self, frames: int) -> np.ndarray:
        """The next samples, as float32."""
        start, self._frames = self._frames, self._frames + frames
        noise = self._rng.standard_normal(frames, dtype=np.float32)
        noise += self._slow_part(start, frames)
        return noise

    def _slow_part(self, start: int, frames: int) -> np.ndarray:
        """Worked out at a low rate and joined by straight lines: a sine for every sample would dominate."""
        step = max(1, self._rate_hz // _KNOTS_PER_S)
        knots_s = np.arange(start // step, (start + frames) // step + 2) * step / self._rate_hz
        tones = np.sin(2 * np.pi * np.outer(knots_s, self._tone_hz) + self._phase)
        level = (tones @ self._amplitude + self._offset).astype(np.float32)
        lines = level[:-1, None] + np.diff(level)[:, None] * (np.arange(step, dtype=np.float32) / step)
        slow: np.ndarray = lines.ravel()[start % step :][:frames]
        return slow
