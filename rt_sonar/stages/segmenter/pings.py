"""The segmenter's work on pings: whole records that each start as a ping goes out, and hold one echo."""

import numpy as np

from rt_sonar.dsp.arrays import decibels
from rt_sonar.dsp.echo_finder import cut_around
from rt_sonar.dsp.pulses import Pulses
from rt_sonar.stages.segmenter.plan import SegmenterPlan


def echoes_in(records: np.ndarray, plan: SegmenterPlan) -> tuple[np.ndarray, Pulses]:
    """Marks the records that hold an echo, and gives those echoes. `sample` counts within a record."""
    finder = plan.echo_finder
    records = finder.cleaned(records)
    heard, onsets, powers, noises = finder.find(records, plan.gate or (0, records.shape[1]))
    echoes = {
        "sample": onsets[heard],
        "snr_db": decibels(2 * powers[heard] / noises[heard]).round(1),
        "cut": cut_around(records[heard], onsets[heard], plan.windowing.cut) if heard.any() else records[:0],
    }
    if plan.analysis.range:
        echoes["range_m"] = (echoes["sample"] * plan.metres_a_sample).round(4)
    return heard, echoes


def advice_on_silent_pings(plan: SegmenterPlan) -> str:
    """Says where echoes were looked for, and what to check."""
    low_hz, high_hz = plan.band_hz
    where, checks = f"in {low_hz:.0f} to {high_hz:.0f} Hz", "the sample rate, --band and --threshold"
    if gate := plan.gate:
        where += (
            f", {1000 * gate[0] / plan.rate_hz:.3g} to {1000 * gate[1] / plan.rate_hz:.3g} ms after the ping"
        )
        checks = f"--range, --sound-speed ({plan.analysis.sound_speed:g} m/s; 343 in air), {checks}"
    return f"nothing stands out from the noise {where}: check {checks}"
