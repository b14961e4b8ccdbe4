"""Decodes uncompressed samples, from files and devices alike. numpy does it faster than libsndfile."""

import numpy as np


def decode(raw: bytes | memoryview, width: int, dtype: str, big_endian: bool = False) -> np.ndarray:
    """Converts samples of `width` bytes to a flat array of `dtype`. 24 bits get the full scale of int32."""
    order = ">" if big_endian else "<"
    if width != 3:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.frombuffer(raw, f"{order}{np.dtype(dtype).kind}{width}").astype(dtype, copy=False)
    # Each sample is read as a 32-bit word whose extra byte is the next sample's. The last one is padded.
    samples = np.empty(len(raw) // 3, dtype)
    samples[:-1] = np.ndarray(len(samples[:-1]), f"{order}i4", raw, strides=3)
    samples[-1:] = np.frombuffer(bytes(raw[-3:]).ljust(4), f"{order}i4")
    return np.bitwise_and(samples, -256, samples) if big_endian else np.left_shift(samples, 8, samples)
