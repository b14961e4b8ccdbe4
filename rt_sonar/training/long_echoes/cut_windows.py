"""Finds the band and the onset of windows that are cut already, if they hold long echoes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rt_sonar.dsp.echo_finder import QUIET_SHARE
from rt_sonar.model.front_end import CLICK_LENGTH, CLICK_ONSET
from rt_sonar.model.long_window import MAX_LENGTH, LongWindow, taper
from rt_sonar.settings import Analysis
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.long_echoes.records import MOST_RECORDS, STANDS_OUT, Record
from rt_sonar.training.long_echoes.survey import (
    LONGEST_CLICK,
    NARROWEST_CLICK,
    WIDTH,
    Survey,
    band_of,
    finder_of,
    pulse_width,
)

SHORTEST_WINDOW_S = 0.001
# Windows may be at a working rate that is far below the recording's, so a pulse's width counts in time too.
LONGEST_NARROW_CLICK_S = 0.00025
NEAR_THE_ONSET = 8  # samples: echoes that peak there in the click window were cut as clicks


class _Window(Record):
    @cached_property
    def spectrum(self) -> np.ndarray:
        """An echo may fill its window, so the noise is taken from other frequencies, and not other times."""
        powers = abs(np.fft.rfft((self.samples - self.samples.mean()) * taper(len(self.samples)))) ** 2
        excess = np.maximum(powers - STANDS_OUT * np.quantile(powers, QUIET_SHARE) / QUIET_SHARE, 0)
        return excess / excess.sum() if excess.any() else np.empty(0)


def survey_windows(files: LabelledFiles, settings: Analysis) -> Survey | None:
    """Surveys the windows among the files. It gives nothing if they hold clicks, or nothing but noise."""
    records = _sample(files)
    if not records:
        return None
    rate_hz, length = records[0].rate_hz, len(records[0].samples)
    band_hz = settings.band or band_of(records, rate_hz)
    if band_hz[1] > rate_hz / 2:
        return None
    finder = finder_of(rate_hz, band_hz, length)
    windows = finder.cleaned(np.array([record.samples for record in records]))
    envelopes = finder.envelopes(windows)
    usual = np.mean(envelopes / (envelopes.max(axis=1, keepdims=True) + 1e-30), axis=0)
    as_clicks = (
        length == CLICK_LENGTH and abs(usual.argmax() * finder.trigger.step - CLICK_ONSET) <= NEAR_THE_ONSET
    )
    if as_clicks or usual.min() >= WIDTH * usual.max():
        return None

    width = finder.trigger.step * np.quantile([pulse_width(each, each.argmax()) for each in envelopes], 0.25)
    narrow = band_hz[1] < NARROWEST_CLICK * band_hz[0] and width > LONGEST_NARROW_CLICK_S * rate_hz
    if not (narrow or width > LONGEST_CLICK):
        return None
    onset = round(np.median(finder.find(windows, (0, length)).onsets))
    return Survey(band_hz, LongWindow(rate_hz=rate_hz, length=length, onset=onset), long=True)


def _sample(files: LabelledFiles) -> Sequence[Record]:
    """Some windows from all over the data, if they are of one kind that a long echo could have."""
    parts = []
    for name, rate_hz, windows in files.cut_windows():
        if not SHORTEST_WINDOW_S * rate_hz <= windows.shape[1] <= MAX_LENGTH:
            return []
        parts.append((name, rate_hz, windows))
    if len({(rate_hz, windows.shape[1]) for _, rate_hz, windows in parts}) != 1:
        return []
    rows = [_Window("", row, rate_hz, True, name) for name, rate_hz, windows in parts for row in windows]
    return [record for record in rows[:: -(-len(rows) // MOST_RECORDS)] if len(record.spectrum)]
