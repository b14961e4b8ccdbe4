"""Pulses as columns: the form in which they pass from one step of the segmenter to the next."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

# Each array has one row a pulse. No pulses at all are an empty dict. Every step can rely on `sample`, that of
# the first highlight, and on `channel`, from 1.
Pulses = dict[str, np.ndarray]
FOREVER = 1 << 62  # `settled` once the source has ended


class Step(Protocol):
    """Takes pulses in time order, and may add columns, drop pulses or hold them back.

    `settled` is a promise that no pulse still to come lies before that sample. A step returns the same
    promise about its own output, so results do not depend on how the sound was cut into blocks.
    """

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]: ...


class Pulse(NamedTuple):
    """One row of the detector's columns, for the steps that go pulse by pulse."""

    sample: int
    channel: int
    power: float
    snr_db: float


def one_by_one(pulses: Pulses) -> Iterator[Pulse]:
    return map(Pulse, *(pulses[name].tolist() for name in Pulse._fields)) if pulses else iter(())


def count(pulses: Pulses) -> int:
    return len(next(iter(pulses.values()))) if pulses else 0


def taken(pulses: Pulses, rows: slice | np.ndarray) -> Pulses:
    """The pulses in some rows."""
    picked = {name: column[rows] for name, column in pulses.items()}
    return picked if count(picked) else {}


def joined(parts: Iterable[Pulses]) -> Pulses:
    """The pulses of one part after another's."""
    first, *others = [part for part in parts if part] or [{}]
    return (
        {name: np.concatenate([first[name], *(part[name] for part in others)]) for name in first}
        if others
        else first
    )


class InTimeOrder:
    """Sorts pulses by sample and channel. It holds each back until no earlier one can still come."""

    def __init__(self) -> None:
        self._held: Pulses = {}

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        if not (pulses := joined([self._held, pulses])):
            return pulses, settled
        samples = pulses["sample"]
        if samples[-1] < settled and (samples[1:] > samples[:-1]).all():
            self._held = {}
            return pulses, settled
        order = np.lexsort((pulses["channel"], pulses["sample"]))
        ready = np.count_nonzero(samples < settled)
        self._held = taken(pulses, order[ready:])
        return taken(pulses, order[:ready]), settled
