"""A plain click trigger in scipy, against which tools/benchmark.py times rt-sonar.

    python tools/yardstick.py FILE

It prints the sample at which each click on the first channel starts, and neither measures nor classifies.
Its settings are the defaults of PAMGuard's click detector, but it is not PAMGuard, and says nothing of that
program's speed.
"""

import sys

import numpy as np
import soundfile
from scipy.signal import butter, lfilter, sosfilt

HIGH_PASSES = {500: 4, 2000: 2}  # the order at each corner, in Hz: the pre-filter, and the trigger's filter
SIGNAL_WEIGHT, NOISE_WEIGHT = 0.1, 1e-5  # of each new sample, in the two running means
THRESHOLD = 10 ** (10 / 20)
SEPARATION = 100  # samples under the threshold that part two clicks
BLOCK = 1 << 16


class RunningMean:
    """An exponential mean that carries on from block to block. It starts at the first block's mean."""

    def __init__(self, weight):
        self._weight, self._state = weight, None

    def __call__(self, values):
        state = values.mean(keepdims=True) if self._state is None else self._state
        means, self._state = lfilter([self._weight], [1, self._weight - 1], values, zi=state)
        return means


def rectified(path):
    """Yields the size of each high-passed sample, in blocks."""
    rate_hz = soundfile.info(path).samplerate
    sections = np.concatenate(
        [butter(order, hz, "highpass", output="sos", fs=rate_hz) for hz, order in HIGH_PASSES.items()]
    )
    state = np.zeros((len(sections), 2))
    for samples in soundfile.blocks(path, BLOCK, dtype="int16", always_2d=True):
        passed, state = sosfilt(sections, samples[:, 0], zi=state)
        yield np.abs(passed, out=passed)


def click_starts(path):
    signal, noise, latest = RunningMean(SIGNAL_WEIGHT), RunningMean(NOISE_WEIGHT), -np.inf
    for number, sizes in enumerate(rectified(path)):
        (loud,) = np.nonzero(signal(sizes) > THRESHOLD * noise(sizes))
        if loud.size:
            loud += number * BLOCK
            yield from loud[loud - np.append(latest, loud[:-1]) > SEPARATION].tolist()
            latest = loud[-1]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.stdout.writelines(f"{start}\n" for start in click_starts(sys.argv[1]))
