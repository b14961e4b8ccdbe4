"""A sample of the labelled sound, as records that each hold a pulse, from which the echoes are surveyed."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rt_sonar.dsp.arrays import runs
from rt_sonar.dsp.echo_finder import QUIET_SHARE
from rt_sonar.events.internal import Block
from rt_sonar.events.messages import UNKNOWN, folded
from rt_sonar.settings import LONGEST_PULSE_S, Analysis
from rt_sonar.sources.registry import open_input
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.data.recordings import LabelledRecording

MOST_RECORDS = 200  # of a label
MOST_SAMPLES = 30_000_000  # that are searched for a label's
MOST_RECORDINGS = 60  # of a label
STRETCH_S = 4 * LONGEST_PULSE_S  # A longer recording is searched in stretches of this length.
ONE_PING_S = 0.25  # A recording up to this long may be one ping's record.
FRAME_S = 0.001
SHORTEST_FRAME = 16
CLICK_FRAME = 32
CLICK_BINS = 3  # A longer pulse shows in a click frame within this many bins of its own frequency.
STANDS_OUT = 10  # times the noise's power at its own frequency


@dataclass(frozen=True)
class Record:
    """Some labelled sound. A `whole` one is all of a ping or a file. Only a ping's `train` is known."""

    label: str
    samples: np.ndarray
    rate_hz: int
    whole: bool
    source: str
    train: int | None = None

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The spectrum of whatever pulse stands out in it, with a sum of 1. Without one it is empty."""
        longest = min(max(256, 2 * FRAME_S * self.rate_hz), len(self.samples) / 8)
        if longest < SHORTEST_FRAME:
            return np.empty(0)
        excess = _standing_out(self.samples, 2 ** int(math.log2(longest)))
        if self.train is None:  # A recording, however short, may hold clicks.
            # Long frames drown a click, and would leave only the knocks and whistles that lie among clicks.
            brief = _standing_out(self.samples, CLICK_FRAME)
            apart = abs(brief.argmax() - excess.argmax() * len(brief) / len(excess)) > CLICK_BINS
            excess = brief if brief.any() and (apart or not excess.any()) else excess
        return excess / excess.sum() if excess.any() else np.empty(0)


def sample_records(files: LabelledFiles, settings: Analysis) -> list[Record]:
    """Records of each label, spread over its pings and its recordings.

    There are none if a label's recordings show no pulse, as that label may be one of rare or faint clicks.
    """
    pings, recordings = defaultdict(list), defaultdict(list)
    for each in (each for each in files.pings if each.rows.pings):
        rows, labels = each.rows, list(map(folded, each.labels))
        for row in each.wanted(settings).tolist():
            record = Record(
                labels[row], rows.windows[row], rows.rate_hz, True, each.name, int(rows.train[row])
            )
            pings[record.label].append(record)
    for recording in files.recordings:
        for label in recording.places:
            recordings[folded(label)].append(recording)

    records: list[Record] = []
    for own in pings.values():
        records += own[:: math.ceil(len(own) / min(MOST_RECORDS, MOST_SAMPLES // len(own[0].samples)))]
    for label, holders in recordings.items():
        holders = holders[:: math.ceil(len(holders) / MOST_RECORDINGS)]
        for recording in holders:
            records += _records_in(recording, label, settings, 1 / len(holders))
        if label != UNKNOWN and not any(record.label == label for record in records):
            return []
    return records


def _records_in(recording: LabelledRecording, label: str, settings: Analysis, share: float) -> list[Record]:
    """A recording's `share` of a label's records. Stretches without a pulse are left out."""
    records: list[Record] = []
    searched = 0
    for record in _stretches(recording, label, settings):
        records += [record] if record.whole or len(record.spectrum) else []
        searched += len(record.samples)
        if len(records) >= share * MOST_RECORDS or searched >= share * MOST_SAMPLES:
            break
    return records


def _stretches(recording: LabelledRecording, label: str, settings: Analysis) -> Iterator[Record]:
    """The stretches that bear a label, on one channel."""
    own = [each for each in recording.selections if folded(each.label) == label]
    begins_s, ends_s = np.array([(each.begin_s, each.end_s) for each in own] or [(0, math.inf)]).T
    with open_input(recording.path, settings) as reader:
        source = reader.source
        if source.kind != "sound" or not source.rate_hz:
            return
        wanted = [each.channel for each in own if each.channel] or settings.channel or (1, 2)
        channel = min(next(each for each in (*wanted, 1) if each != settings.click_channel), source.channels)
        whole = (source.frames or math.inf) <= ONE_PING_S * source.rate_hz
        length = round((ONE_PING_S if whole else STRETCH_S) * source.rate_hz)
        for block in (item for item in reader.items() if isinstance(item, Block)):
            for start in range(0, len(block.samples), length):
                start_s = (block.sample + start) / source.rate_hz
                if start_s > ends_s.max():
                    return
                if ((begins_s < start_s + length / source.rate_hz) & (ends_s >= start_s)).any():
                    samples = block.samples[start : start + length, channel - 1].astype(np.float32)
                    yield Record(
                        label, np.nan_to_num(samples, posinf=0, neginf=0), source.rate_hz, whole, source.name
                    )


def _standing_out(samples: np.ndarray, frame: int) -> np.ndarray:
    """The power at each frequency by which the loudest frame stands out from the others, or else 0.

    A steady tone is part of the noise, and a spike is alike at all frequencies: neither counts.
    """
    scaled = (samples - samples.mean()) / (np.ptp(samples) + np.float32(1e-30))
    frames = runs(np.pad(scaled, frame // 2, "reflect", reflect_type="odd"), frame)[:: frame // 2]
    powers = np.sort(abs(np.fft.rfft(frames * np.hanning(frame).astype(np.float32), norm="forward").T) ** 2)
    noise = powers[:, int(QUIET_SHARE * len(frames))] / -math.log(1 - QUIET_SHARE)
    excess: np.ndarray = np.maximum(powers[:, -1] - (math.log(len(frames)) + 4) * noise, 0)
    excess[:2] = 0  # These bins hold the offset's drift.
    excess[excess <= STANDS_OUT * (noise + np.quantile(powers[:, -1], QUIET_SHARE))] = 0
    return excess
