"""Makes one pulse, with its direction, of each click that another detector stored on several channels."""

import numpy as np

from rt_sonar.bearings.beamformer import Beamformer
from rt_sonar.dsp.placing import extended
from rt_sonar.dsp.pulses import Pulses, joined, taken
from rt_sonar.events.internal import Clicks

QUIET = 24  # samples at each end of a stored waveform that are taken for its noise
LEAST_NOISE = 1e-5  # of the click's peak power: eight bits leave none around a loud click


def steered_clicks(
    clicks: Clicks, pulses: Pulses, beamformer: Beamformer, hydrophones: tuple[int, ...]
) -> Pulses:
    """Takes a pulse for each waveform. Those on channels that are not `hydrophones` stay as they are."""
    own = np.flatnonzero(np.isin(clicks.channel, hydrophones))
    parts = []
    if others := taken(pulses, ~np.isin(clicks.channel, hydrophones)):
        parts.append(others | beamformer.undirected(len(others["channel"])))
    # The channels of one click follow each other, in rising order.
    begins = (np.diff(clicks.start[own], prepend=-1) != 0) | (np.diff(clicks.channel[own], prepend=0) <= 0)
    rows = np.full((begins.sum(), len(hydrophones)), -1)
    rows[begins.cumsum() - 1, np.searchsorted(hydrophones, clicks.channel[own])] = own
    firsts = clicks.length.cumsum() - clicks.length
    for first in range(0, len(rows), beamformer.at_once):
        steered = _steered(clicks, firsts, pulses, beamformer, rows[first : first + beamformer.at_once])
        parts.append(steered | {"channel": np.full_like(steered["channel"], hydrophones[0])})
    return joined(parts)


def _steered(
    clicks: Clicks, firsts: np.ndarray, pulses: Pulses, beamformer: Beamformer, rows: np.ndarray
) -> Pulses:
    """`rows` holds each click's waveform on each hydrophone, or -1 where the click was not stored."""
    stored = rows >= 0

    def sound(starts: np.ndarray | int, length: int) -> np.ndarray:
        each = np.broadcast_to(starts, rows.shape).ravel()
        cuts = extended(clicks.waveforms, firsts[rows.ravel()], clicks.length[rows.ravel()], each, length)
        return np.asarray(cuts.reshape(*rows.shape, length) * stored[..., None])

    peaks = np.ptp(pulses["cut"][rows], axis=2) ** 2 / 4 * stored
    references = np.where(stored, peaks, -1).argmax(axis=1)
    leaders = taken(pulses, rows[np.arange(len(rows)), references])
    ends = np.stack([sound(0, QUIET), sound(clicks.length[rows] - QUIET, QUIET)])
    noises = _band_powers(ends, beamformer.band).mean(axis=0) + LEAST_NOISE * peaks.max(axis=1)[:, None]
    onsets = leaders["sample"] - clicks.start[rows.max(axis=1)]
    stretches = sound(onsets[:, None] - beamformer.before, beamformer.size)
    steered = beamformer.steer(stretches, noises + 1e-30, references)
    later = np.maximum(np.rint(steered["delays"][:, 0]).astype(np.int64), -onsets)
    # A hydrophone in another of the detector's channel groups is not dead.
    return leaders | steered | {"sample": leaders["sample"] + later, "heard": steered["heard"] | ~stored}


def _band_powers(pieces: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    """The mean squared envelope, inside the band, of the noise in each short piece."""
    taper = np.hanning(QUIET + 2)[1:-1]
    tones = taper[:, None] * np.exp(2j * np.pi * np.outer(np.arange(QUIET), np.linspace(*band, QUIET)))
    densities = abs((pieces - pieces.mean(axis=-1, keepdims=True)) @ tones) ** 2 / (taper @ taper)
    powers: np.ndarray = 4 * (band[1] - band[0]) * densities.mean(axis=-1)
    return powers
