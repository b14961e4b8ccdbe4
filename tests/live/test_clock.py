import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.sources.live.sample_clock import WINDOW_S, SampleClock

RATE_HZ = 500_000
EPOCH_S = 1.7e9
seeds = st.integers(0, 2**32 - 1)


def arrivals(seed, seconds, drift=0.0):
    """Sample counts, their true times, and delays of up to a second of which some are under 1 ms."""
    until = np.arange(1, seconds * 20) * RATE_HZ // 20
    delays_s = np.random.default_rng(seed).uniform(0, 1, len(until))
    delays_s[::20] /= 1000
    return zip(until.tolist(), EPOCH_S + until / RATE_HZ * (1 + drift), delays_s, strict=True)


def test_the_guess_stands_until_samples_arrive():
    clock = SampleClock(RATE_HZ, RATE_HZ, 100.0)
    assert (clock.time_of(0), clock.sample_at(101.0)) == (99.0, 2 * RATE_HZ)
    clock.arrived(RATE_HZ, 103.0)
    assert clock.time_of(0) == 102.0


@given(seeds, st.floats(-1e-4, 1e-4))
def test_drift_is_followed_through_delays(seed, drift):
    clock = SampleClock(RATE_HZ, 0, 0.0)
    for until, true_s, delay_s in arrivals(seed, 120, drift):
        clock.arrived(until, true_s + delay_s)
        assert abs(clock.time_of(until) - true_s) <= 0.00101 + abs(drift) * (WINDOW_S + 1)


@given(seeds, st.floats(-1e8, 1e8))
def test_a_step_of_the_host_clock_is_followed(seed, step_s):
    clock = SampleClock(RATE_HZ, 0, 0.0)
    for until, true_s, delay_s in arrivals(seed, 40):
        host_s = true_s + step_s * (until > 15 * RATE_HZ)
        clock.arrived(until, host_s + delay_s)
        assert clock.time_of(until) <= host_s + delay_s + 1e-6
        if until > (17 + WINDOW_S) * RATE_HZ:
            assert clock.time_of(until) == pytest.approx(host_s, abs=0.00101, rel=0)


@given(st.integers(0, RATE_HZ * 86_400 * 365))
def test_times_and_samples_are_inverse(sample):
    clock = SampleClock(RATE_HZ, 0, EPOCH_S)
    assert clock.sample_at(clock.time_of(sample)) == sample
