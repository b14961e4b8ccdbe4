"""The first stage's logic: input of each kind, cut into the items that the segmenter takes."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rt_sonar.events.internal import Block, Closed, Echoes, Source
from rt_sonar.events.messages import Train, iso_utc

ROW_INTERVAL_S = 0.03  # how a replay spaces echoes that have no times
BLOCK_BYTES = 4 << 20  # four seconds of 16 bits at 500 kHz: enough to make each block's fixed cost small


def block_frames(source: Source, span_s: float | None = None) -> int:
    assert source.rate_hz
    most = BLOCK_BYTES // source.channels // (2 if source.resolution >= 2**-15 else 4)
    return min(most, max(1, round(span_s * source.rate_hz))) if span_s else most


def blocks(source: Source, arrays: Iterator[np.ndarray], unix_s: float | None) -> Iterator[Block]:
    """Successive arrays of frames × channels; `unix_s` is the first frame's time."""
    assert source.rate_hz
    sample = 0
    for samples in arrays:
        yield Block(source, sample, None if unix_s is None else unix_s + sample / source.rate_hz, samples)
        sample += len(samples)


def recorded_echoes(
    source: Source,
    windows: np.ndarray,
    train: np.ndarray,
    channel: np.ndarray,
    time_s: np.ndarray,
    stops: np.ndarray,
    band_hz: tuple[float, float] | tuple[None, None] = (None, None),
    origin_unix_s: float | None = None,
) -> Iterator[Echoes]:
    """Recorded trains in batches that end at the rows `stops`. A train ends with its last row."""
    order = np.lexsort((train, channel))
    firsts = np.flatnonzero(train_starts(channel[order], train[order]))
    counts = np.diff(firsts, append=len(order))
    position = np.empty_like(order)
    position[order] = np.arange(len(order)) - np.repeat(firsts, counts)
    number_ending_at = {row: number for number, row in enumerate(order[firsts + counts - 1].tolist())}
    spans_s = np.stack(
        [extreme.reduceat(time_s[order], firsts) for extreme in (np.minimum, np.maximum)], axis=1
    )
    unix_s = time_s + (np.nan if origin_unix_s is None else origin_unix_s)

    def ended(last: int) -> Train:
        start_s, end_s = (
            None if math.isnan(value) else value for value in spans_s[number_ending_at[last]].tolist()
        )
        utc = None if start_s is None or origin_unix_s is None else iso_utc(origin_unix_s + start_s)
        echoes = int(position[last]) + 1
        return Train(source.name, int(channel[last]), int(train[last]), start_s, end_s, utc, echoes, *band_hz)

    for since, until in pairwise([0, *stops.tolist()]):
        rows = slice(since, until)
        ends = [(row - since + 1, ended(row)) for row in range(since, until) if row in number_ending_at]
        columns = (channel[rows], train[rows], position[rows], time_s[rows], unix_s[rows])
        yield Echoes(source, since, until, *columns, ends, windows[rows])


def table_rows(source: Source, since: int, envelopes: np.ndarray) -> Echoes:
    """Each row of an envelope table is a train of one echo, numbered by its row."""
    count = len(envelopes)
    ends = [(row + 1, Train(source.name, None, since + row, None, None, None, 1)) for row in range(count)]
    zeros, unknown = np.zeros(count, np.int64), np.full(count, np.nan)
    columns = (zeros, since + np.arange(count), zeros, unknown, unknown)
    return Echoes(source, since, since + count, *columns, ends, responses=envelopes)


def closed_after(item: Block | Echoes) -> Closed:
    """How a source that started at 0 ends, if `item` is its last."""
    if isinstance(item, Echoes):
        return Closed(item.source.name, item.until)
    assert item.source.rate_hz
    frames = item.sample + len(item.samples)
    return Closed(item.source.name, frames, frames / item.source.rate_hz, iso_utc(item.unix_s_at(0)))


def train_starts(channel: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Marks each row whose train is not that of the row before."""
    starts = np.ones(len(train), bool)
    starts[1:] = (train[1:] != train[:-1]) | (channel[1:] != channel[:-1])
    return starts
