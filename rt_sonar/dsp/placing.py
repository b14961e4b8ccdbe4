"""Finds the first highlight in waveforms that another detector has cut out, and cuts them as ours does."""

import math

import numpy as np

from rt_sonar.dsp.arrays import runs
from rt_sonar.dsp.detector import first_highlights
from rt_sonar.dsp.trigger import POINTS, Trigger


def onsets_in(waveforms: np.ndarray, lengths: np.ndarray, trigger: Trigger) -> np.ndarray:
    """Finds the first highlight of each waveform's strongest pulse. The waveforms lie end to end."""
    onsets, firsts = np.empty(len(lengths), np.int64), lengths.cumsum() - lengths
    octaves = np.log2(lengths).astype(int)  # Those of about the same length are filtered together.
    for octave in np.unique(octaves).tolist():
        rows = np.flatnonzero(octaves == octave)
        width = math.ceil(lengths[rows].max() / trigger.frame) * trigger.frame + len(trigger.taps)
        sound = extended(waveforms, firsts[rows], lengths[rows], -int(trigger.delay), width)
        onsets[rows] = _onsets(trigger.envelope(sound), lengths[rows], trigger)
    return onsets


def cuts_from(waveforms: np.ndarray, lengths: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """`length` samples of each waveform from its index in `starts`, as waveforms × samples."""
    return extended(waveforms, lengths.cumsum() - lengths, lengths, starts, length)


def _onsets(envelope: np.ndarray, lengths: np.ndarray, trigger: Trigger) -> np.ndarray:
    rows, points = np.arange(len(envelope)), -(-lengths // trigger.step)
    inside = np.arange(envelope.shape[1]) < points[:, None]
    noise = np.sort(np.where(inside, envelope, np.inf))[rows, points // 2]
    envelope, reach = envelope * inside, (trigger.reach + 1) * POINTS
    peaks = envelope.argmax(axis=1)
    rising = runs(np.pad(envelope, ((0, 0), (reach, 1))), reach + 2)[rows, peaks]
    places = (peaks - reach + first_highlights(rising, noise)) * trigger.step + trigger.delay % 1
    onsets: np.ndarray = np.rint(places).clip(0, lengths - 1)
    return onsets


def extended(
    waveforms: np.ndarray, firsts: np.ndarray, lengths: np.ndarray, starts: np.ndarray | int, length: int
) -> np.ndarray:
    """Runs of samples in which each waveform's ends stand in for what lies beyond them, so no step rings."""
    places = (firsts + starts).astype(np.int32)[:, None] + np.arange(length, dtype=np.int32)
    np.maximum(places, firsts.astype(np.int32)[:, None], out=places)
    np.minimum(places, (firsts + lengths - 1).astype(np.int32)[:, None], out=places)
    sound: np.ndarray = waveforms.take(places)
    return sound
