"""Checks that an array is a matrix with one ping's whole record in each row."""

import numpy as np

FEWEST_SAMPLES = 128  # A row of an envelope table, with all its names and labels, is shorter.
MOST_SAMPLES = 1 << 24
RAGGED = "cut all the pings to one length, or save each in a file of its own"
SWINGS = -0.3  # Sound is at least this unlike itself half a cycle later.
LOOKED_AT = 32  # rows or columns


def as_ping_matrix(stored: np.ndarray) -> np.ndarray:
    """The pings as rows of signed numbers. Raises ValueError, which says what is wrong and what to do."""
    if stored.dtype == object:
        raise ValueError(f"the pings are not one matrix, as if their lengths differ: {RAGGED}")
    if stored.dtype.kind not in "iuf":
        raise ValueError(f"the pings hold {stored.dtype.name}: save the waveforms as real numbers")
    pings = np.atleast_2d(stored.squeeze())
    if pings.ndim > 2 or not pings.size or pings.shape[1] > MOST_SAMPLES:
        raise ValueError(
            f"the pings have the shape {stored.shape}: save one channel's, with one ping a row "
            f"of up to {MOST_SAMPLES:,} samples"
        )
    rows, samples = pings.shape
    if rows >= FEWEST_SAMPLES and (samples < FEWEST_SAMPLES or (_swings(pings.T) and not _swings(pings))):
        raise ValueError(
            f"the matrix is {rows:,} × {samples:,}, and the sound seems to run down its columns: "
            "transpose it, so that each row is one ping, and leave out any column of times"
        )
    if samples < FEWEST_SAMPLES:
        raise ValueError(f"each ping has {samples} samples: a record needs at least {FEWEST_SAMPLES}")
    if (padded := np.isnan(pings[:, -1])).any():
        raise ValueError(f"row {padded.argmax()} ends in NaN, as if it were shorter than others: {RAGGED}")
    return pings.astype(np.float32) if pings.dtype.kind == "u" else pings


def _swings(rows: np.ndarray) -> bool:
    """Whether the loudest rows oscillate as sound does. From one ping to the next, a sample does not."""
    with np.errstate(all="ignore"):
        loudest = np.argsort(rows.max(axis=1).astype(float) - rows.min(axis=1))[-LOOKED_AT:]
        some = rows[loudest, : MOST_SAMPLES // LOOKED_AT].astype(float)
        powers = abs(np.fft.rfft(some - some.mean(axis=1, keepdims=True), 2 * some.shape[1])) ** 2
        likeness = np.fft.irfft(powers.sum(axis=0))[: max(2, some.shape[1] // 8)]
        return bool(likeness.min() < SWINGS * likeness[0])
