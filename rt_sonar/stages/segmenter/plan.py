"""How one source is listened to: the settings and the model, resolved against its rate and channels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rt_sonar.dsp.detector import Detector
from rt_sonar.dsp.noise import NoiseFloor
from rt_sonar.dsp.ranging import Ranging
from rt_sonar.dsp.trigger import Trigger
from rt_sonar.dsp.windows import Windowing
from rt_sonar.errors import InputError
from rt_sonar.events.internal import Source
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.model import Hearing
from rt_sonar.settings import Analysis

USABLE = 0.46  # of the rate; above it, anti-aliasing filters cut in
NARROWEST = 1 / 500  # of the rate: a window cannot resolve less
FALSE_ECHO_EVERY_S = 3600
FALSE_ECHO_EVERY_CLICKS = 200
STEP = 4  # samples between envelope points, at the model's rate


@dataclass(frozen=True)
class SegmenterPlan:
    """`channels` are the ones to listen to, from 1, the click channel among them."""

    source: Source
    settings: Analysis
    channels: tuple[int, ...]
    band_hz: tuple[float, float]
    threshold_db: float | None
    trigger: Trigger
    windowing: Windowing

    @classmethod
    def to(cls, source: Source, settings: Analysis, model: Hearing | None) -> Self:
        """Raises InputError if the source cannot serve the settings and the model."""
        front_end, rate_hz = model and model.front_end, source.rate_hz
        assert rate_hz
        if model and not front_end:
            raise InputError(
                f"{source.name}: the model {model.name} takes envelope tables, not sound: "
                "choose another with --model"
            )
        own_band_hz = model.band_hz if model else None
        low_hz, high_hz = band_hz = settings.band or own_band_hz or _default_band(rate_hz)
        _check_band(source, band_hz, model)
        window_rate_hz = front_end.rate_hz if front_end else rate_hz
        rumble_hz = min(low_hz, (own_band_hz or band_hz)[0])  # a narrower band must not change the features
        if isinstance(front_end, Chirp):
            trigger = Trigger.for_chirp(front_end, rate_hz)
            windowing = Windowing(rate_hz, window_rate_hz, rumble_hz, front_end.onset, front_end.window)
        else:
            step = max(1, round(STEP * rate_hz / window_rate_hz))
            trigger = Trigger.for_band(low_hz / rate_hz, high_hz / rate_hz, step)
            windowing = Windowing.between(rate_hz, window_rate_hz, rumble_hz)
        threshold_db = settings.threshold or (model.threshold_db if model else None)
        return cls(source, settings, _channels(source, settings), band_hz, threshold_db, trigger, windowing)

    @property
    def rate_hz(self) -> int:
        return self.windowing.source_rate_hz

    def detector(self, start: int, full_scale: float) -> Detector:
        """For an unbroken stretch from sample `start`. Without a threshold, false echoes set one."""
        chance = self.trigger.frame / self.rate_hz / FALSE_ECHO_EVERY_S
        for_clicks = for_echoes = self.trigger.threshold_db(chance)
        if self.settings.range:
            nearest_m, farthest_m = self.settings.range
            frames = max(1, (farthest_m - nearest_m) / self._metres_a_sample / self.trigger.frame)
            for_echoes = self.trigger.threshold_db(max(chance, 1 / FALSE_ECHO_EVERY_CLICKS / frames))
        hears_clicks = np.array(self.channels) == self.settings.click_channel
        thresholds_db = np.where(hears_clicks, for_clicks, self.threshold_db or for_echoes)
        rounding = (max(self.source.resolution, 2**-32) * full_scale) ** 2 / 12
        noise = NoiseFloor(
            self.trigger, thresholds_db, self.threshold_db is None, rounding * self.trigger.noise_gain
        )
        return Detector(self.trigger, noise, self.windowing.cut, start)

    def ranging(self) -> Ranging | None:
        if not self.settings.range:
            return None
        click_channel = self.settings.click_channel
        column = self.channels.index(click_channel) if click_channel else None
        overlap = self.trigger.reach * self.trigger.frame
        return Ranging(self.settings.range, self._metres_a_sample, self.rate_hz, column, overlap)

    @property
    def _metres_a_sample(self) -> float:
        return self.settings.sound_speed / 2 / self.rate_hz


def _default_band(rate_hz: int) -> tuple[float, float]:
    """Where toothed whales and sonars click, as far as the rate allows."""
    return min(40_000, rate_hz / 8), min(170_000, USABLE * rate_hz)


def _check_band(source: Source, band_hz: tuple[float, float], model: Hearing | None) -> None:
    (low_hz, high_hz), front_end, rate_hz = band_hz, model and model.front_end, source.rate_hz
    assert rate_hz
    needed_hz = high_hz
    if front_end and rate_hz < front_end.rate_hz:
        needed_hz = max(high_hz, front_end.band_hz[1]) * 0.5 / USABLE
    if needed_hz > rate_hz / 2:
        whose = f"the model {model.name}" if model and band_hz == model.band_hz else "the band"
        made_for = f", made at {front_end.rate_hz} Hz" if front_end else ""
        raise InputError(
            f"{source.name}: its rate of {rate_hz} Hz is too low for {whose} "
            f"({low_hz:.0f} to {high_hz:.0f} Hz{made_for}), which needs {2 * needed_hz:.0f} Hz or more: "
            "record faster, or use --model none"
        )
    if min(low_hz, high_hz - low_hz) < NARROWEST * rate_hz and not isinstance(front_end, Chirp):
        raise InputError(
            f"{source.name}: the band {low_hz:g}:{high_hz:g} is too low or too narrow at {rate_hz} Hz: "
            f"give it in Hz, with its start and its width at least {NARROWEST * rate_hz:g}"
        )


def _channels(source: Source, settings: Analysis) -> tuple[int, ...]:
    wanted = {*(settings.channel or range(1, source.channels + 1)), *filter(None, [settings.click_channel])}
    if max(wanted) > source.channels:
        raise InputError(
            f"{source.name}: there is no channel {max(wanted)}; it has {source.channels}, counted from 1"
        )
    if wanted == {settings.click_channel}:
        raise InputError(f"{source.name}: its only channel is the click channel: leave out --click-channel")
    return tuple(sorted(wanted))
