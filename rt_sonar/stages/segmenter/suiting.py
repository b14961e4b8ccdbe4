"""Suits the settings and a model's ear to one source. What cannot be suited raises InputError."""

from msgspec import structs

from rt_sonar.errors import InputError
from rt_sonar.events.internal import Source
from rt_sonar.model.front_end import ClickWindow, Ear, FrontEnd
from rt_sonar.model.long_window import LongWindow
from rt_sonar.settings import Analysis

USABLE = 0.46  # of the sample rate; above it, anti-aliasing filters cut in
HIGHEST = 0.49  # of the sample rate: the top of a band that a slow recorder cuts short


def default_band(rate_hz: int) -> tuple[float, float]:
    """Where toothed whales and sonars click, as far as the rate allows."""
    return min(40_000, rate_hz / 8), min(170_000, USABLE * rate_hz)


def bare_window(clip_length: int | None, rate_hz: int, pulse_length_s: float | None) -> FrontEnd:
    """The window of `--model none`."""
    if clip_length:
        return ClickWindow(rate_hz=rate_hz, length=clip_length)
    return LongWindow.lasting(pulse_length_s, rate_hz) if pulse_length_s else ClickWindow(rate_hz=rate_hz)


def band_for(rate_hz: int, analysis: Analysis, ear: Ear | None) -> tuple[float, float]:
    """The band in which to find echoes: the user's, or else the model's, or else the default."""
    band_hz = analysis.band or (ear.band_hz if ear else default_band(rate_hz))
    if ear and ear.lowest_rate_hz and rate_hz >= ear.lowest_rate_hz and not analysis.band:
        band_hz = band_hz[0], min(band_hz[1], HIGHEST * rate_hz)
    _check_rate(rate_hz, band_hz, ear)
    return band_hz


def analysis_for(source: Source, analysis: Analysis, ear: Ear | None) -> Analysis:
    """The settings, without those that a model keeps but that mean nothing for this kind of source."""
    if analysis.range and source.kind not in ("sound", "pings"):
        if not ear or analysis.range != ear.trained_with.range:  # The model's own range is no request.
            raise InputError("its echoes are already cut, so --range does not apply")
        analysis = structs.replace(analysis, range=None, click_channel=None)
    if analysis.hydrophones and source.kind in ("clips", "pings"):
        raise InputError(
            "each of its rows is from one channel, so it gives no bearing: leave out --hydrophones"
        )
    # Each record of a ping starts at its click.
    return structs.replace(analysis, click_channel=None) if source.kind == "pings" else analysis


def front_end_for(source: Source, analysis: Analysis, ear: Ear | None) -> FrontEnd:
    """The model's front end, or a bare window if there is no model."""
    assert source.rate_hz
    clip_length = source.clip_length if source.kind == "clips" else None
    front_end = ear.front_end if ear else bare_window(clip_length, source.rate_hz, analysis.pulse_length)
    if analysis.hydrophones and front_end.is_long:
        raise InputError("bearings are found only for clicks, not for long pulses: leave out --hydrophones")
    if source.kind == "clips" and clip_length != front_end.length:
        raise InputError(
            f"its echoes are cut to {clip_length} samples, but the model takes {front_end.length}: "
            "use the model or the chirp that they were cut for"
        )
    if source.kind == "pings" and front_end.needs_range and not analysis.range:
        raise InputError(
            "the model has learnt only from cut windows, so it would take an outgoing pulse for the echo: "
            "give --range MIN:MAX and --sound-speed, with a MIN of 0 if the records hold no outgoing pulse"
        )
    return front_end


def channels_for(source: Source, analysis: Analysis) -> tuple[int, ...]:
    """The channels to listen to, counted from 1, with the click channel among them."""
    wanted = {*(analysis.channel or range(1, source.channels + 1)), *filter(None, [analysis.click_channel])}
    # A file of stored clicks shows only the channels that have clicked.
    if max(wanted) > source.channels and source.kind != "clicks":
        raise InputError(f"there is no channel {max(wanted)}; it has {source.channels}, counted from 1")
    if wanted == {analysis.click_channel}:
        raise InputError("its only channel is the click channel: leave out --click-channel")
    hearing = len(wanted - {analysis.click_channel})
    if analysis.hydrophones and len(analysis.hydrophones) != hearing:
        raise InputError(
            f"--hydrophones gives {len(analysis.hydrophones)} places, but {hearing} of its channels "
            f"{'is' if hearing == 1 else 'are'} analysed: give a place for each, or choose with --channel"
        )
    return tuple(sorted(wanted))


def _check_rate(rate_hz: int, band_hz: tuple[float, float], ear: Ear | None) -> None:
    needed_hz = band_hz[1]
    if ear and ear.lowest_rate_hz:
        needed_hz = ear.lowest_rate_hz / 2 if rate_hz < ear.lowest_rate_hz else needed_hz
    elif ear and rate_hz < ear.front_end.rate_hz:
        needed_hz = max(needed_hz, float(ear.front_end.centres_hz.max())) * 0.5 / USABLE
    if needed_hz > rate_hz / 2:
        whose = "the model" if ear and band_hz == ear.band_hz else "the band"
        made_for = f", made at {ear.front_end.rate_hz} Hz" if ear else ""
        raise InputError(
            f"its rate of {rate_hz} Hz is too low for {whose} ({band_hz[0]:.0f} to {band_hz[1]:.0f} Hz"
            f"{made_for}), which needs {2 * needed_hz:.0f} Hz or more: record faster, or use --model none"
        )
