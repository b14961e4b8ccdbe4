import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rt_sonar.sources.live.silent_losses import LATE_S, SilentLosses

RATE_HZ, PERIOD = 100_000, 300


def watched(seed, drift, lost=0):
    """Ten seconds of a counting device, whose reader is held up now and then. It loses frames halfway.

    Returns the frames that came through, and each loss as the number of frames before it and its length.
    """
    random, losses = np.random.default_rng(seed), SilentLosses(RATE_HZ, 4)
    counts = np.arange(10 * RATE_HZ // PERIOD * PERIOD, dtype=np.int32).reshape(-1, PERIOD)
    counts[len(counts) // 2 :] += lost
    through, found, now_s = bytearray(), [], 0.0
    for number, period in enumerate(counts):
        held_up_s = random.uniform(0, 1) if number % 1000 == 300 else 0
        now_s = max(now_s + 1e-4, period[-1] / RATE_HZ * (1 + drift) + random.uniform(0, 0.002) + held_up_s)
        missing, raw = losses.push(period.tobytes(), now_s)
        found += [(len(through) // 4, missing)] if missing else []
        through += raw
    assert through + losses.release() == counts.tobytes()
    return len(counts) // 2 * PERIOD, found


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.floats(-1e-3, 1e-3))
def test_delays_and_drift_are_no_loss(seed, drift):
    assert watched(seed, drift)[1] == []


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.floats(-1e-4, 1e-4), st.integers(round(1.2 * LATE_S * RATE_HZ), RATE_HZ))
def test_a_loss_is_found_at_its_place_and_measured_to_a_millisecond(seed, drift, lost):
    place, [(found_at, length)] = watched(seed, drift, lost)
    assert found_at == place
    assert abs(length - lost) < 0.001 * RATE_HZ
