"""Chooses from the data how a model listens: its front end, and the band in which it finds echoes."""

from contextlib import suppress

from msgspec import structs

from rt_sonar.errors import UsageError
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.plan import USABLE
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.loading import LabelledFiles, NoEchoError
from rt_sonar.training.estimate_band import LOWEST, BandEstimate, estimate_band
from rt_sonar.training.hyperparameters import Recipe


def choose_ear(
    files: LabelledFiles, settings: Analysis, recipe: Recipe, sweep: tuple[float, float, float] | None
) -> tuple[Ear | None, BandEstimate | None]:
    """The ear for the data, which envelope tables do not need, and the estimate that it rests on, if any.

    `sweep` is a chirp's start, stop and length.
    """
    if sweep:
        if settings.band:
            raise UsageError("a chirp is listened for in its own band: leave out --band")
        chirp = Chirp(files.rate_hz(), *sweep)
        return Ear(chirp, chirp.band_hz, settings.threshold), None
    if files.tables:
        return None, None
    estimate = estimate_band(_first_pass(files, settings), settings.band)
    cochlea = estimate.cochlea if recipe == "default" else Cochlea.of_1993(estimate.window)
    return Ear(cochlea, estimate.band_hz, settings.threshold), estimate


def _first_pass(files: LabelledFiles, settings: Analysis) -> DataSet:
    """Loads the data in the usual band or, if a label has no echo there, in the widest.

    It warns of nothing, because the band that is finally chosen may find the echoes that this one misses.
    """
    if files.recordings and not settings.band:
        rate_hz = files.rate_hz()
        with suppress(NoEchoError):
            return files.require_labels(files.load(settings, quietly=True))
        settings = structs.replace(settings, band=(LOWEST * rate_hz, USABLE * rate_hz))
    return files.require_labels(files.load(settings, quietly=True))
