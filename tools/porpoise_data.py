"""Reads the published files that `porpoise` is built from and tested on. Its card says where they are."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from scipy.io import loadmat

from rt_sonar.model.front_end import CLICK_LENGTH, CLICK_ONSET

RATE_HZ = 500_000
WILD_RATE_HZ = 384_000
WILD = "20181003_1678032921_porp_track_AK5800001.mat"
TRIAL = "20190628_s1_t8"
SET_ASIDE = slice(2, None, 4)  # of PorCC's 26 days: six are never used here, and so can test the model
BEFORE_A_CLICK = 15  # samples at the start of a wild clip, which hold only noise


class Clips(NamedTuple):
    """PorCC's clips, each with its peak at the usual onset. `real` is false for the padding."""

    windows: np.ndarray
    real: np.ndarray
    labels: np.ndarray
    days: np.ndarray

    def only(self, wanted: np.ndarray) -> "Clips":
        return Clips(*(column[wanted] for column in self))


class Track(NamedTuple):
    """One animal's clicks at 500 kHz, each as samples × hydrophones, and the times at which they start."""

    waves: list[np.ndarray]
    times_s: np.ndarray

    def only(self, wanted: np.ndarray) -> "Track":
        return Track([self.waves[row] for row in np.flatnonzero(wanted)], self.times_s[wanted])


def labelled_clips(folder: Path) -> Clips:
    """The first channel of each distinct clip. One that is listed as noise and as a click counts as noise."""
    rows = [
        row
        for quality in ("HQ", "LQ")
        for row in loadmat(folder / f"train{quality}_data.mat", simplify_cells=True)[f"LogModel{quality}"]
    ]
    distinct = {}
    for row in rows:
        row["wave"] = row["wave"].reshape(len(row["wave"]), -1)[:, 0]
        distinct.setdefault(row["wave"].tobytes(), row)
    windows, real = np.zeros((len(distinct), CLICK_LENGTH)), np.zeros((len(distinct), CLICK_LENGTH), bool)
    for window, marks, row in zip(windows, real, distinct.values(), strict=True):
        wave = row["wave"]
        places = np.arange(CLICK_LENGTH) - CLICK_ONSET + abs(wave).argmax()
        marks[:] = (places >= 0) & (places < len(wave))
        window[marks] = wave[places[marks]]
    labels = np.array(["porpoise" if row["P"] else "noise" for row in distinct.values()])
    days = np.array([int(row["date"]) for row in distinct.values()])
    return Clips(windows, real, labels, days).only(~np.isin(days, np.unique(days)[SET_ASIDE]))


def wild_track(folder: Path) -> Track:
    """The wild porpoise, in units of its noise's rms."""
    clicks = loadmat(folder / WILD, simplify_cells=True)["click_events"]["clicks"]
    # The sample count jumps by whole seconds within the track, and the clock has only milliseconds.
    counted_s = np.array([click["startSample"] / WILD_RATE_HZ for click in clicks])
    drift_s = counted_s - [click["millis"] / 1000 for click in clicks]
    times_s = counted_s - (drift_s - drift_s[0]).round()
    order = times_s.argsort()
    noise = np.median([click["wave"][:BEFORE_A_CLICK].std(axis=0) for click in clicks], axis=0)
    gain = (WILD_RATE_HZ / RATE_HZ) ** 0.5 / noise  # so that its density is that of white noise of rms 1
    waves = [soxr.resample(click["wave"] * gain, WILD_RATE_HZ, RATE_HZ) for click in clicks]
    return Track([waves[row] for row in order], times_s[order] - times_s.min())


def captive_track(folder: Path, hydrophone: int) -> Track:
    """A trained porpoise in a pool, on one hydrophone, at its recorded levels."""
    with (folder / f"{TRIAL}_hydro_ch{hydrophone}.csv").open(newline="") as file:
        times_s = np.array([float(row["time"]) for row in csv.DictReader(file)])
    return Track(list(np.load(folder / f"{TRIAL}_extracted_clicks_ch{hydrophone}.npy")[..., None]), times_s)
