"""What a model hears with: a front end, which owns its window, and the band in which echoes are found."""

from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
from msgspec import Meta, Struct, structs

from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.dsp.trigger import Trigger
from rt_sonar.errors import InputError
from rt_sonar.settings import KEPT, Analysis, Rate

CLICK_LENGTH = 256  # samples in the window of the 1993 paper and of the shipped click models
CLICK_ONSET = 48  # where the first highlight lies in that window
MAX_LENGTH = 4096
ENVELOPE_STEP = 4  # samples between the trigger's envelope points, at the front end's rate
CLICK_GUARD = 7  # trigger frames on each side of an echo that belong to it, for each 256 samples of window
NARROWEST = 1 / 500  # the narrowest and lowest band that a window resolves, as a share of the rate


class FrontEnd(Protocol):
    """Turns each echo's window into the response that the gateway integrates.

    A window is `length` samples at `rate_hz`, with the echo's first highlight at sample `onset`.
    """

    takes_envelopes: ClassVar[bool]  # whether a row of an envelope table can stand in for a response
    is_long: ClassVar[bool]  # whether its echoes last for milliseconds, and so need the long detector

    @property
    def rate_hz(self) -> int: ...
    @property
    def length(self) -> int: ...
    @property
    def onset(self) -> int: ...

    @property
    def listening_s(self) -> tuple[float, float] | None:
        """The times after an outgoing pulse between which echoes lie, if it has learnt them."""

    @property
    def needs_range(self) -> bool:
        """Whether it would take an outgoing pulse for the echo, unless it is given the range."""

    @property
    def frames(self) -> int:
        """The spans of time that a response has for each filter. A spectrum has one."""

    @property
    def centres_hz(self) -> np.ndarray:
        """The frequency of each value of a response."""

    def trigger(self, rate_hz: int, band_hz: tuple[float, float]) -> Trigger:
        """The filter that finds echoes in a source of this rate. Raises InputError for an unusable band."""

    def clean(self, windows: np.ndarray, low_hz: float) -> np.ndarray:
        """Removes what lies far below a band that starts at `low_hz`. Gives echoes × samples as float32."""

    def respond(self, windows: np.ndarray) -> np.ndarray:
        """The responses, as echoes × values, to clean windows."""

    def powers(self, responses: np.ndarray) -> np.ndarray:
        """Its responses as powers, which is how messages and pictures give them."""

    def describe(self) -> str:
        """What it takes, as a phrase for `rt-sonar models`."""


class FrontEndBase(Struct, frozen=True):
    """The defaults of a `FrontEnd`: it hears short echoes at any time, and gives no response."""

    takes_envelopes: ClassVar[bool] = False
    is_long: ClassVar[bool] = False

    @property
    def listening_s(self) -> tuple[float, float] | None:
        return None

    @property
    def needs_range(self) -> bool:
        return False

    @property
    def frames(self) -> int:
        return 1

    @property
    def centres_hz(self) -> np.ndarray:
        return np.empty(0)

    def respond(self, windows: np.ndarray) -> np.ndarray:
        return np.empty((len(windows), 0), np.float32)

    def powers(self, responses: np.ndarray) -> np.ndarray:
        return responses


class Ear(Struct, frozen=True):
    """A model's front end, with the band and the threshold by which the segmenter finds its echoes.

    The trainer has an ear before it has a network. Without a threshold, the rate of false echoes sets one.
    `trained_with` has the segmenter's other settings in training, which are the defaults in use. A model that
    has learnt from slower recordings takes any from `lowest_rate_hz` up, in as much of the band as they hold.
    """

    front_end: FrontEnd
    band_hz: tuple[float, float]
    threshold_db: float | None = None
    trained_with: Analysis = Analysis()
    lowest_rate_hz: int | None = None

    def keeping(self, settings: Analysis) -> Self:
        """The ear with those of the settings that a model keeps."""
        return structs.replace(
            self, trained_with=Analysis(**{name: getattr(settings, name) for name in KEPT})
        )

    def kept(self) -> dict[str, Any]:
        """The settings that it keeps, where they differ from the usual ones."""
        values = {name: getattr(self.trained_with, name) for name in KEPT}
        return {name: value for name, value in values.items() if value != getattr(Analysis(), name)}

    def kept_options(self) -> str:
        """The settings that it keeps, as a command line would give them."""
        spans = {
            name: ":".join(f"{part:g}" for part in np.ravel(value)) for name, value in self.kept().items()
        }
        return " ".join(f"--{name.replace('_', '-')} {span}" for name, span in spans.items())


def require_resolved(low_hz: float, high_hz: float, rate_hz: int, narrowest: float) -> None:
    """Raises InputError unless the band's start and width are at least `narrowest` times the rate."""
    if min(low_hz, high_hz - low_hz) < narrowest * rate_hz:
        raise InputError(
            f"the band {low_hz:g}:{high_hz:g} is too low or too narrow at {rate_hz} Hz: "
            f"give it in Hz, with its start and its width at least {narrowest * rate_hz:g}"
        )


class ClickWindow(FrontEndBase, frozen=True, kw_only=True):
    """The front end of `--model none`, and the base of others: it cuts windows, and gives no response."""

    rate_hz: Rate
    length: Annotated[int, Meta(ge=32, le=MAX_LENGTH)] = CLICK_LENGTH
    onset: Annotated[int, Meta(ge=0)] = CLICK_ONSET

    def trigger(self, rate_hz: int, band_hz: tuple[float, float]) -> Trigger:
        low_hz, high_hz = band_hz
        require_resolved(low_hz, high_hz, rate_hz, NARROWEST)
        step = max(1, round(ENVELOPE_STEP * rate_hz / self.rate_hz))
        guard = CLICK_GUARD * max(1, round(self.length / CLICK_LENGTH))
        return Trigger.for_band(low_hz / rate_hz, high_hz / rate_hz, step, guard)

    def clean(self, windows: np.ndarray, low_hz: float) -> np.ndarray:
        return without_rumble(windows, self.rate_hz, low_hz)

    def describe(self) -> str:
        return f"echoes of {self.length} samples at {self.rate_hz} Hz"
