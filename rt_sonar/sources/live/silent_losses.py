"""Notices, from the host's clock, samples that a driver has lost without saying so."""

import math

from rt_sonar.sources.live.sample_clock import SampleClock

LATE_S = 0.005  # Shorter losses cannot be told from the scatter of arrival times.
PROOF_S = 0.5
PROOF_READS = 20
MEMORY_S = 1.0  # This is short, so that a converter whose clock runs slow does not seem to lose samples.


class SilentLosses:
    """Watches one unbroken stretch of a device's stream.

    Frames that were only delayed are soon followed by frames that come on time. After a loss, all frames
    come late by its length. So late frames are held back until it is clear which has happened.
    """

    def __init__(self, rate_hz: int, frame_bytes: int) -> None:
        self._rate_hz, self._frame_bytes = rate_hz, frame_bytes
        self._clock: SampleClock | None = None
        self._frames = 0
        self._held: list[bytes] = []
        self._late_since_s = self._least_late_s = self._period_s = math.inf

    def push(self, raw: bytes, now_s: float) -> tuple[int, bytes]:
        """Takes frames that arrived at `now_s`.

        Returns how many were lost, and the frames that follow those.
        """
        self._frames += (frames := len(raw) // self._frame_bytes)
        self._period_s = min(self._period_s, frames / self._rate_hz)
        self._held.append(raw)
        self._clock = self._clock or SampleClock(self._rate_hz, self._frames, now_s, MEMORY_S)
        lost = 0
        # PortAudio's delay can change for good by up to a period, without any loss.
        if (late_s := now_s - self._clock.time_of(self._frames)) > max(LATE_S, 1.5 * self._period_s):
            self._late_since_s = min(self._late_since_s, now_s)
            self._least_late_s = min(self._least_late_s, late_s)
            if now_s < self._late_since_s + PROOF_S or len(self._held) < PROOF_READS:
                return 0, b""
            lost = round(self._least_late_s * self._rate_hz)
            self._frames += lost
            now_s = self._clock.time_of(self._frames)
        self._clock.arrived(self._frames, now_s)
        return lost, self.release()

    def release(self) -> bytes:
        """Returns the frames that are held back."""
        raw, self._held = b"".join(self._held), []
        self._late_since_s = self._least_late_s = math.inf
        return raw
