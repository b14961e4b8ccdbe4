"""Finds from the data the echoes' band, their length, a rate to work at, and any outgoing pulse."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import structs
from scipy.ndimage import maximum_filter1d

from rt_sonar.dsp.detector import HIGHLIGHT_UNDER_PEAK
from rt_sonar.dsp.echo_finder import NEARLY_THE_STRONGEST, OVER_NOISE, EchoFinder, noise_powers
from rt_sonar.dsp.long_detector import NEXT_PING
from rt_sonar.model.front_end import CLICK_LENGTH, CLICK_ONSET
from rt_sonar.model.long_window import NARROWEST, LongWindow
from rt_sonar.settings import LONGEST_PULSE_S, Analysis
from rt_sonar.stages.segmenter.suiting import USABLE
from rt_sonar.training.long_echoes.records import Record

EDGE = 0.01  # of the peak's power: where a band and an echo end
WIDTH = 0.1  # of the peak's power: where a pulse's width is measured
BAND_MARGIN = 0.2  # of its width, on each side
NARROWEST_BAND = 0.2  # of its centre
LONGEST_CLICK = 80  # samples: a wider pulse leaves no room in the click window for a second highlight
NARROWEST_CLICK = 1.6  # the top of its band over the bottom
LONGEST_PAUSE = 10  # pulse widths, within one echo
SHORTEST_ECHO = 3  # pulse widths
LENGTH_MARGIN = 1.15
OVERSAMPLING = 3  # samples a cycle of the band's top, at the working rate
# The outgoing pulse comes this early, and is this steady from one record to the next.
EARLY_WIDTHS, EARLY_SHARE, STEADY_DB = 2, 0.12, 3
OUTGOING_SHARE = 0.4  # of a record, by which the outgoing pulse has ended
# In passive listening, what lies below both of these is taken for the sea's knocks unless --band names it.
KNOCKS_HZ, KNOCKS_SHARE = 10_000, 1 / 64


@dataclass(frozen=True)
class Survey:
    """What the data's echoes are like. Those that are not `long` suit the click window."""

    band_hz: tuple[float, float]
    window: LongWindow
    long: bool


class _Trace(NamedTuple):
    """A record's squared envelope, at points that are alike in all records, and its noise's power."""

    label: str
    envelope: np.ndarray
    noise: float
    whole: bool


def survey(records: Sequence[Record], settings: Analysis, of_pings: bool) -> Survey | None:
    """Surveys the records, if any holds a pulse. Every label counts equally."""
    if not (records := [record for record in records if len(record.spectrum)]):
        return None
    rate_hz = min(record.rate_hz for record in records)
    band_hz = settings.band or band_of(records, rate_hz)
    if band_hz[1] > rate_hz / 2:
        return None
    step_s = finder_of(rate_hz, band_hz).trigger.step / rate_hz
    traces = [_trace(record, band_hz, step_s) for record in records]
    width = min(
        _by_label(traces, [pulse_width(trace.envelope, trace.envelope.argmax()) for trace in traces], 0.5)
    )
    gate = [2 * metres / settings.sound_speed / step_s for metres in settings.range or (0, math.inf)]

    whole = all(trace.whole for trace in traces)
    blank = _outgoing_pulse(traces, width, even_alone=bool(gate[0]) or not settings.range) if whole else 0
    if not (whole or settings.range) and (pings := _as_pings(traces, width)):
        blank = _outgoing_pulse(pings, width, even_alone=False)
        traces = pings if blank else traces
    pinged = bool(settings.range and not settings.click_channel)
    traces = [_from_its_ping(trace, width) if pinged and not trace.whole else trace for trace in traces]
    gate = [max(gate[0], blank), gate[1]] if whole or pinged or blank else [0, math.inf]
    echo_s = _echo_length(traces, gate, width) * step_s

    working_hz = OVERSAMPLING * band_hz[1]
    window = LongWindow.lasting(
        echo_s,
        rate_hz if working_hz > 0.7 * rate_hz else max(1000, round(_rounded(working_hz, 2))),
        width * step_s,
    )
    if blank:
        listened_s = max(len(trace.envelope) for trace in traces) * step_s
        window = structs.replace(window, listening_s=(_rounded(blank * step_s), _rounded(listened_s)))
    clear = (
        min(_by_label(traces, [trace.envelope.max() / trace.noise for trace in traces], 0.5)) > 2 * OVER_NOISE
    )
    long = clear and LONGEST_CLICK / rate_hz < width * step_s <= LONGEST_PULSE_S
    long &= bool(whole or settings.range or settings.band) or band_hz[0] > min(
        KNOCKS_HZ, KNOCKS_SHARE * rate_hz
    )
    # Pings hold clicks only if those are broad in band, fit the click window, and follow no outgoing pulse.
    overflows = echo_s * rate_hz > CLICK_LENGTH - CLICK_ONSET
    long |= of_pings and (overflows or bool(blank) or band_hz[1] < NARROWEST_CLICK * band_hz[0])
    return Survey(band_hz, window, long)


def band_of(records: Sequence[Record], rate_hz: int) -> tuple[float, float]:
    """The band that covers the main lobe of each label's mean spectrum."""
    frequencies_hz = np.linspace(0, rate_hz / 2, max(len(record.spectrum) for record in records))
    spectra: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(frequencies_hz)))
    for record in records:
        own_hz = np.linspace(0, record.rate_hz / 2, len(record.spectrum))
        spectra[record.label] += np.interp(frequencies_hz, own_hz, record.spectrum)
    edges_hz = []
    for spectrum in spectra.values():
        peak = int(spectrum.argmax())
        strong = spectrum >= EDGE * spectrum[peak]
        start, stop = _run_around(maximum_filter1d(strong, 1 + peak // 4), peak)  # It may have notches.
        edges_hz += frequencies_hz[start:stop][strong[start:stop]][[0, -1]].tolist()
    low_hz, high_hz = min(edges_hz), max(edges_hz)
    least_hz = 2 * NARROWEST * max(record.rate_hz for record in records)
    centre_hz = (low_hz + high_hz) / 2
    half_hz = max((0.5 + BAND_MARGIN) * (high_hz - low_hz), NARROWEST_BAND / 2 * centre_hz, least_hz)
    high_hz = min(_rounded(centre_hz + half_hz), USABLE * rate_hz)
    return _rounded(min(max(centre_hz - half_hz, 0.7 * low_hz, least_hz), 0.85 * high_hz)), high_hz


def finder_of(rate_hz: int, band_hz: tuple[float, float], reach: int = 0) -> EchoFinder:
    """What finds echoes in a band while their length is not yet known."""
    trigger = LongWindow.lasting(LONGEST_PULSE_S, rate_hz).trigger(rate_hz, band_hz)
    return EchoFinder(trigger, (band_hz[1] - band_hz[0]) / rate_hz, reach, long=True)


def _trace(record: Record, band_hz: tuple[float, float], step_s: float) -> _Trace:
    finder = finder_of(record.rate_hz, band_hz)
    envelopes = finder.envelopes(finder.cleaned(record.samples[None]))
    times_s = np.arange(envelopes.shape[1]) * finder.trigger.step / record.rate_hz
    envelope = np.interp(np.arange(0, times_s[-1] + step_s / 2, step_s), times_s, envelopes[0])
    return _Trace(record.label, envelope, float(noise_powers(envelopes)[0]), record.whole)


def _outgoing_pulse(traces: Sequence[_Trace], width: float, even_alone: bool) -> int:
    """The point by which the outgoing pulse has died away, or 0 if the records do not start with one.

    It is a pulse that comes early and at one level in all records. It lasts for as long as the part that they
    have in common could be taken for an echo. If no echo follows it, it counts only with `even_alone`.
    """
    points = min(len(trace.envelope) for trace in traces)
    envelopes = np.array([trace.envelope[:points] for trace in traces])
    common, noise = np.quantile(envelopes, 0.1, axis=0), np.median([trace.noise for trace in traces])
    loud = common > max(OVER_NOISE * noise, EDGE * float(np.median(envelopes.max(axis=1))))
    start = int(loud.argmax())
    if not loud.any() or start > max(EARLY_WIDTHS * width, EARLY_SHARE * points):
        return 0
    end = start + _first(common[start:] < EDGE * np.maximum.accumulate(common[start:]), ~loud[start:])
    if end > OUTGOING_SHARE * points or not _is_steady(
        envelopes[:, start + common[start:end].argmax()].tolist()
    ):
        return 0

    later = envelopes[:, end:]
    crests = (later * (later >= maximum_filter1d(envelopes, 1 + 2 * math.ceil(width / 2))[:, end:])).max(
        axis=1
    )
    echoes = crests[crests > 2 * OVER_NOISE * noise]
    if len(echoes) < len(traces) / 2 and not (even_alone and start <= EARLY_WIDTHS * width):
        return 0
    faint = np.quantile(echoes, 0.1) if len(echoes) else 0
    ringing = np.flatnonzero(common[end:] > max(HIGHLIGHT_UNDER_PEAK * faint, OVER_NOISE * noise / 4)) + end
    ringing = ringing[: _first(np.diff(ringing, prepend=end) > width / 2)]
    # An echo that all records have at one range must not be taken for ringing.
    swelling = common[ringing] > np.maximum(4 * np.minimum.accumulate(common[ringing]), faint / 2)
    if swelling.any():
        return int(ringing[common[ringing[: swelling.argmax()]].argmin()])
    return int(ringing.max(initial=end))


def _as_pings(traces: Sequence[_Trace], width: float) -> list[_Trace]:
    """Cuts continuous sound into pings' records, if each label's strongest pulses have the same level.

    It leaves out the stretches that hold only an echo, and those that end soon after their ping.
    """
    peaks = [trace.envelope.max() for trace in traces]
    levels = _by_label(traces, peaks, 0.75)
    if not _is_steady(levels):
        return []
    loud = [trace for trace, peak in zip(traces, peaks, strict=True) if peak >= WIDTH * min(levels)]
    pings = [_from_its_ping(trace, width) for trace in loud]
    usual = np.median([len(ping.envelope) for ping in pings])
    return [ping for ping in pings if len(ping.envelope) >= 0.9 * usual]


def _from_its_ping(trace: _Trace, width: float) -> _Trace:
    """The part of a stretch of continuous sound from its first outgoing pulse up to the next."""
    pings = trace.envelope >= NEXT_PING * trace.envelope.max()
    start, stop = _run_around(trace.envelope >= WIDTH * trace.envelope.max(), pings.argmax())
    return trace._replace(
        envelope=trace.envelope[start : stop + max(0, _first(pings[stop:]) - round(2 * width))]
    )


def _echo_length(traces: Sequence[_Trace], gate: Sequence[float], width: float) -> float:
    """How many points hold most echoes of the label with the longest, as far as most records reach."""
    heard, lengths, rooms = [], [], []
    for trace in traces:
        points = np.arange(len(trace.envelope))
        gated = trace.envelope * ((points >= gate[0]) & (points <= gate[1]))
        if (peak := gated.max()) > OVER_NOISE * trace.noise:
            loud = np.flatnonzero(
                (trace.envelope > max(EDGE * peak, OVER_NOISE * trace.noise)) & (points >= gate[0])
            )
            nearest = (gated >= max(NEARLY_THE_STRONGEST * peak, OVER_NOISE * trace.noise)).argmax()
            loud = loud[loud >= _run_around(gated >= HIGHLIGHT_UNDER_PEAK * peak, nearest)[0]]
            heard.append(trace)
            lengths.append(loud[_first(np.diff(loud) > LONGEST_PAUSE * width)] - loud[0])
            rooms.append(len(points) - loud[0] if trace.whole else np.float64(1e9))
    if not heard:
        return SHORTEST_ECHO * width
    wanted = min(LENGTH_MARGIN * max(_by_label(heard, lengths, 0.75)), float(np.quantile(rooms, 0.1)))
    return max(wanted, SHORTEST_ECHO * width)


def _is_steady(powers: Sequence[float]) -> bool:
    low, high = np.quantile(powers, [0.1, 0.9])
    return bool(high <= low * 10 ** (STEADY_DB / 10))


def _by_label(traces: Sequence[_Trace], values: Sequence[float], quantile: float) -> list[float]:
    labels = np.array([trace.label for trace in traces])
    return [float(np.quantile(np.array(values)[labels == label], quantile)) for label in set(labels.tolist())]


def pulse_width(envelope: np.ndarray, peak: np.intp) -> int:
    """The points around a peak of a squared envelope that are within 10 dB of it."""
    start, stop = _run_around(envelope >= WIDTH * envelope[peak], peak)
    return stop - start


def _run_around(marks: np.ndarray, index: int | np.intp) -> tuple[int, int]:
    """The start and the stop of the run of marks that holds an index."""
    return int(index) + 1 - _first(~marks[index::-1]), int(index) + _first(~marks[index:])


def _first(*marks: np.ndarray) -> int:
    """The first index that any of the arrays marks, or else their length."""
    return int(np.append(np.any(marks, axis=0), True).argmax())


def _rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")
