"""Chooses from the data how a model listens: its front end, and the band in which it finds echoes."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from rt_sonar.errors import UsageError
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import CLICK_LENGTH, ClickWindow, Ear
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.suiting import USABLE, default_band
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.loading import LabelledFiles, NoEchoError, Rates
from rt_sonar.training.estimate_band import LOWEST, BandEstimate, estimate_band
from rt_sonar.training.hyperparameters import Recipe
from rt_sonar.training.long_echoes.cut_windows import survey_windows
from rt_sonar.training.long_echoes.front_ends import envelope_of
from rt_sonar.training.long_echoes.records import Record, sample_records
from rt_sonar.training.long_echoes.survey import survey

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    """An ear, which envelope tables do not need, and what it rests on.

    That is an `estimate` for clicks. Long echoes and pings have the `records` that were surveyed.
    """

    ear: Ear | None
    estimate: BandEstimate | None = None
    records: Sequence[Record] = ()


def choose_ear(
    files: LabelledFiles, settings: Analysis, recipe: Recipe, sweep: tuple[float, float, float] | None
) -> Choice:
    """Chooses the ear for the data. For long echoes, training may yet change to a rival with its window.

    `sweep` is a chirp's start, stop and length.
    """
    if sweep:
        if settings.band:
            raise UsageError("a chirp is listened for in its own band: leave out --band")
        chirp = Chirp(files.rates.lowest_hz, *sweep)
        return Choice(Ear(chirp, chirp.band_hz, settings.threshold))
    if files.tables:
        return Choice(None)
    cut = survey_windows(files, settings) if files.rates.clip_length else None
    records = sample_records(files, settings) if cut or not files.rates.clip_length else []
    found = survey(records, settings, of_pings=bool(files.pings))
    if cut:  # The windows cannot be cut anew, but only whole records show the outgoing pulse.
        window = structs.replace(
            cut.window, listening_s=found and found.window.listening_s, needs_range=not found
        )
        found = replace(cut, window=window)
    if not (found and found.long):
        return Choice(*_click_ear(files, settings, recipe), records if files.pings else ())
    if recipe == "paper":
        raise UsageError(
            "the 1993 design is for clicks, and these echoes are longer: leave out --recipe paper"
        )
    ear = Ear(envelope_of(found.window, found.band_hz), found.band_hz, settings.threshold)
    return Choice(ear, None, records)


def _click_ear(files: LabelledFiles, settings: Analysis, recipe: Recipe) -> tuple[Ear, BandEstimate]:
    rates = files.rates
    estimate = estimate_band(_first_pass(files, settings), settings.band, rates.lowest_hz)
    cochlea = estimate.cochlea if recipe == "default" else Cochlea.of_1993(estimate.window)
    if rates.lowest_hz == rates.highest_hz:
        return Ear(cochlea, estimate.band_hz, settings.threshold), estimate
    if estimate.band_hz[1] >= estimate.top_hz:
        log.warning(
            "%s: was sampled at %d Hz, so the model listens only below %.0f Hz",
            rates.slowest,
            rates.lowest_hz,
            estimate.top_hz,
        )
    return Ear(cochlea, estimate.band_hz, settings.threshold, lowest_rate_hz=rates.lowest_hz), estimate


def _first_pass(files: LabelledFiles, settings: Analysis) -> DataSet:
    """Loads the data in the usual band or, if a label has no echo there, in the widest.

    It warns of nothing, because the band that is finally chosen may find the echoes that this one misses.
    """
    rates = files.rates

    def heard_in(band_hz: tuple[float, float]) -> DataSet:
        window = ClickWindow(rate_hz=rates.highest_hz, length=rates.clip_length or CLICK_LENGTH)
        ear = (
            None
            if rates.lowest_hz == rates.highest_hz
            else Ear(window, band_hz, lowest_rate_hz=rates.lowest_hz)
        )
        return files.require_labels(
            files.load(structs.replace(settings, band=band_hz), ear, warn=lambda _: None)
        )

    if settings.band or not (files.recordings or any(each.rows.pings for each in files.pings)):
        return heard_in(settings.band or _widest(rates))
    with suppress(NoEchoError):
        return heard_in(default_band(rates.lowest_hz))
    return heard_in(_widest(rates))


def _widest(rates: Rates) -> tuple[float, float]:
    return LOWEST * rates.lowest_hz, USABLE * rates.lowest_hz
