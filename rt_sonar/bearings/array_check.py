"""Watches an array for a dead hydrophone, and for delays that its places cannot produce."""

import logging
import math

import numpy as np

from rt_sonar.bearings.direction import MOST_COST
from rt_sonar.bearings.geometry import Geometry
from rt_sonar.dsp.pulses import Pulses, count
from rt_sonar.settings.places import MAX_SPACING_M

CLEAR_DB = 20.0  # a working hydrophone hears a pulse that is this clear on another
DEAD_AFTER = 48  # such pulses in a row that it did not hear: one animal's can be shadowed for a while
DEAD_FROM_THE_START = 8

# Doubt in the places rises with each pulse that does not fit them, and falls by 1 with each that does. So it
# grows if more than a third do not. Its limit is high, so that a train which happens to fit cannot clear it.
MISFIT_DOUBT = 2
LEAST_DOUBT, FIRST_DOUBT, MOST_DOUBT = -12, 4, 400
WITHHOLDING_DOUBT, WARNING_DOUBT = 6, 16
CLOSE_COST = 0.02  # while there is any doubt, only a pulse that fits this well keeps its direction
CENTIMETRE = 0.012  # of a metre, with some room

log = logging.getLogger(__name__)


class ArrayCheck:
    """The step that reports faults of the array, and withholds directions while its places are in doubt.

    Some pulses fit even wrong places, so no one pulse can tell. The step removes the columns `cost`,
    `peak_db`, `heard` and `delays`. `channels` are the hydrophones'.
    """

    def __init__(self, source: str, geometry: Geometry, channels: tuple[int, ...]) -> None:
        self._source, self._geometry, self._channels = source, geometry, np.array(channels)
        self._missed = np.full(len(channels), DEAD_AFTER - DEAD_FROM_THE_START)
        self._alone = 0  # clear pulses in a row that only one hydrophone heard
        self._doubt = FIRST_DOUBT
        self._last_sample, self._last_heard = -math.inf, 0
        self._warned: set[str] = set()

    @property
    def dead(self) -> list[int]:
        """The channels that do not hear what the others hear."""
        channels: list[int] = self._channels[self._missed >= DEAD_AFTER].tolist()
        return channels

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, int]:
        if not pulses:
            return pulses, settled
        pulses = dict(pulses)
        costs, heard, delays = (pulses.pop(name) for name in ("cost", "heard", "delays"))
        self._count_misses(heard[pulses.pop("peak_db") >= CLEAR_DB])
        bits = heard @ (1 << np.arange(heard.shape[1]))
        columns = pulses["sample"], bits, costs, self._huddled(delays), pulses["crowded"]
        trusted = np.fromiter(map(self._trusts, *(each.tolist() for each in columns)), bool, count(pulses))
        for name in ("bearing_deg", "elevation_deg"):
            pulses[name] = np.where(trusted, pulses[name], np.nan)
        return pulses, settled

    def finish(self) -> None:
        """Gives the warning that too few pulses came for, if their directions were withheld."""
        if self._doubt >= WITHHOLDING_DOUBT:
            self._warn_of_places()

    def _count_misses(self, heard: np.ndarray) -> None:
        # A pulse that all heard only resets the counts, so one stands for a run of them.
        by_all = heard.sum(axis=1) == len(self._channels)
        for row in heard[~(by_all & np.append(False, by_all[:-1]))]:
            self._missed = np.where(row, 0, self._missed + 1)
            for channel in self.dead:
                self._warn(
                    f"the hydrophone on channel {channel} does not hear what the others hear: "
                    "it is dead, or farther from them than --hydrophones says, and is left out"
                )
            self._alone = self._alone + 1 if row.sum() == 1 and not self.dead else 0
            if self._alone >= 2 * DEAD_FROM_THE_START:
                self._warn_of_places()

    def _huddled(self, delays: np.ndarray) -> np.ndarray:
        """Whether each pulse's delays would suit the places if those were centimetres.

        A line or a plane has such delays from nearly broadside too. No delay at all is broadside in any unit.
        """
        geometry, spans = self._geometry, np.ptp(delays, axis=1)
        possible = geometry.dimensions < 3 and geometry.aperture >= geometry.samples_per_m
        huddled: np.ndarray = possible & (spans > 0.5) & (spans < CENTIMETRE * geometry.aperture + 1)
        return huddled

    def _trusts(self, sample: int, heard: int, cost: float, huddled: bool, crowded: bool) -> bool:
        """Weighs one more pulse. `heard` has a bit for each hydrophone that heard it."""
        # A pulse that comes to other hydrophones later than their places allow is detected twice.
        again = sample - self._last_sample < MAX_SPACING_M * self._geometry.samples_per_m
        again = again and heard > 0 and self._last_heard > 0 and not heard & self._last_heard
        self._last_sample, self._last_heard = sample, heard
        # Those two signs can be chance, so they count only until the places have been borne out.
        misfits = cost > MOST_COST or ((again or huddled) and self._doubt > 0)
        if misfits and not crowded:  # A crowded pulse may misfit because it was mistaken for its neighbour.
            self._doubt = min(self._doubt + MISFIT_DOUBT, MOST_DOUBT)
        elif heard.bit_count() > 1 and not crowded:
            self._doubt = max(self._doubt - 1, LEAST_DOUBT)
        if self._doubt >= WARNING_DOUBT:
            self._warn_of_places()
        return self._doubt <= 0 or (self._doubt < WITHHOLDING_DOUBT and cost <= CLOSE_COST and not huddled)

    def _warn_of_places(self) -> None:
        self._warn(
            "the delays between the hydrophones do not fit their places, so bearings are withheld until they "
            "do: check that --hydrophones is in metres and in the channels' order, and --sound-speed"
        )

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s: %s", self._source, text)
