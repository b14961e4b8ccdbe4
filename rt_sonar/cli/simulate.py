"""`rt-sonar simulate`."""

import logging
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rt_sonar.cli.spans import CHIRP, Span
from rt_sonar.errors import UsageError

if TYPE_CHECKING:
    from rt_sonar.model.chirp import Chirp

MAX_TRAINS = 10_000
SNR_DB = (-20, 50)
RANGE_M = (0.5, 300)  # from a click clear of its own echo, to a round trip within the train gap
MAX_SWEEP_S = 1.0


@click.command(short_help="Write a simulated, labelled recording.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="NAME.wav, with the truth in NAME.selections.txt; or NAME.npz for bottle echoes already cut.",
)
@click.option(
    "--trains",
    type=click.IntRange(1, MAX_TRAINS),
    default=12,
    show_default=True,
    help="Targets, one a train.",
)
@click.option(
    "--seed", type=click.IntRange(0), help="Repeats a scene.  [default: a new one, which is printed]"
)
@click.option(
    "--snr",
    type=Span("LOW:HIGH"),
    help="Each train's level over the noise, in dB.  [default: 18:26; chirps 4:15]",
)
@click.option("--chirp", "sweep", type=CHIRP, help="Ping cylinders and rocks with this linear sweep.")
@click.option("--rate", type=int, metavar="HZ", help="The sample rate, for chirps.  [default: 500000]")
@click.option(
    "--range",
    "range_m",
    type=float,
    metavar="METRES",
    help="Put the bottles this far off, and record the far louder outgoing clicks too.",
)
def simulate(
    output: Path,
    trains: int,
    seed: int | None,
    snr: tuple[float, float] | None,
    sweep: tuple[float, float, float] | None,
    rate: int | None,
    range_m: float | None,
) -> None:
    """Write a simulated recording of clicks on bottles of glycerol, saline and kerosene, with the truth.

    With --chirp it holds pings on steel cylinders and rocks instead.
    """
    import numpy as np
    from tqdm import tqdm

    from rt_sonar.formats.overwriting import Output, refuse_overwriting
    from rt_sonar.sim import bottles, scenes

    _check_output(output, needs_audio=sweep is not None or range_m is not None)
    _check_levels_and_range(snr, range_m)
    written = [output] if output.suffix.lower() == ".npz" else [output, scenes.truth_path(output)]
    refuse_overwriting(Output(path, scenes.WRITER) for path in written)
    seed = secrets.randbelow(10**9) if seed is None else seed
    rng = np.random.default_rng(seed)
    if sweep:
        if range_m is not None:
            raise UsageError("outgoing pulses are simulated for bottles only: leave out --range or --chirp")
        chirp = _checked_chirp(bottles.RATE_HZ if rate is None else rate, *sweep)
        scene = scenes.chirp_scene(rng, trains, chirp, snr_db=snr or scenes.CHIRP_SNR_DB)
    elif rate in (None, bottles.RATE_HZ):
        scene = scenes.bottle_scene(rng, trains, snr_db=snr or scenes.BOTTLE_SNR_DB, range_m=range_m)
    else:
        raise UsageError(f"bottles are simulated at {bottles.RATE_HZ} Hz: leave out --rate, or add --chirp")

    echoes = sum(len(train.samples) for train in scene.trains)
    contents = f"{trains:,} simulated train{'s' * (trains > 1)}, {echoes:,} echoes, seed {seed}"
    if output.suffix.lower() == ".npz":
        with tqdm(total=trains, unit="train", disable=None, leave=False) as bar:
            scene.write_trains(output, bar.update)
        click.echo(f"{output}: {contents}")
    else:
        with tqdm(total=scene.frames, unit="sample", unit_scale=True, disable=None, leave=False) as bar:
            scene.write(output, bar.update)
        click.echo(f"{output}: {scene.frames / scene.rate_hz:,.1f} s at {scene.rate_hz} Hz, {contents}")
        click.echo(f"{scenes.truth_path(output)}: the truth, as a Raven selection table")


def _check_output(output: Path, needs_audio: bool) -> None:
    if output.suffix.lower() not in (".wav", ".npz"):
        raise UsageError(f"{output}: end the name in .wav for a recording, or .npz for recorded trains")
    if needs_audio and output.suffix.lower() == ".npz":
        raise UsageError(
            f"{output}: recorded trains hold bottle echoes only; --chirp and --range need a .wav"
        )


def _check_levels_and_range(snr: tuple[float, float] | None, range_m: float | None) -> None:
    if snr and not SNR_DB[0] <= snr[0] <= snr[1] <= SNR_DB[1]:
        raise UsageError(
            f"--snr cannot be {snr[0]:g}:{snr[1]:g}: give from {SNR_DB[0]} to {SNR_DB[1]} dB, low first"
        )
    if range_m is not None and not RANGE_M[0] <= range_m <= RANGE_M[1]:
        raise UsageError(f"--range cannot be {range_m:g}: give from {RANGE_M[0]} to {RANGE_M[1]} metres")


def _checked_chirp(rate_hz: int, start_hz: float, stop_hz: float, duration_s: float) -> "Chirp":
    from rt_sonar.model.chirp import Chirp
    from rt_sonar.settings import Analysis, settings_from
    from rt_sonar.sim.scenes import ping_interval_s

    settings_from({"rate": rate_hz})
    chirp = Chirp(rate_hz, start_hz, stop_hz, duration_s)
    if duration_s > MAX_SWEEP_S:
        raise UsageError(
            f"a simulated chirp cannot last {duration_s:g} s: give up to {MAX_SWEEP_S:g} seconds"
        )
    if (interval_s := ping_interval_s(chirp)[1]) >= Analysis().train_gap:
        logging.getLogger(__name__).warning(
            "pings this long are %.2f s apart: analyse them with --train-gap %.1f to keep each train whole",
            interval_s,
            2 * interval_s,
        )
    return chirp
