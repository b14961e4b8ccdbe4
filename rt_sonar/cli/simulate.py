"""`rt-sonar simulate`."""

import logging
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rt_sonar.cli.options import setting_options, settings_of
from rt_sonar.cli.spans import CHIRP, SpanOption
from rt_sonar.errors import UsageError

if TYPE_CHECKING:
    from rt_sonar.model.chirp import Chirp
    from rt_sonar.sim.recording import Scene

MAX_TRAINS = 10_000
SNR_DB = (-20, 50)
RANGE_M = (0.5, 300)  # from a click clear of its own echo, to a round trip within the train gap
MAX_SWEEP_S = 1.0
MAX_AT_ONCE = 4
MAX_SNAPS_PER_S = 10_000
MAX_SNAPS = 10_000_000  # in a scene: their times are all drawn first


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
    type=SpanOption("LOW:HIGH"),
    help="Each train's level over the noise, in dB.  [default: 18:26; porpoises 32:44; chirps 4:15]",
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
@click.option("--porpoises", is_flag=True, help="Porpoise-like trains that scan, glide and buzz.")
@click.option(
    "--at-once",
    type=click.IntRange(1, MAX_AT_ONCE),
    default=1,
    show_default=True,
    help="Trains that overlap, each at its own pace.",
)
@click.option("--snaps", type=float, default=0, metavar="N", help="Add N shrimp-like snaps a second.")
@click.option("--boat", is_flag=True, help="Add a propeller's cavitation.")
@click.option("--bounces", is_flag=True, help="Add each echo's bounce off the surface.")
@click.option("--echosounder", is_flag=True, help="Add an echosounder's pings.")
@setting_options("hydrophones")
def simulate(
    output: Path,
    trains: int,
    seed: int | None,
    snr: tuple[float, float] | None,
    sweep: tuple[float, float, float] | None,
    rate: int | None,
    range_m: float | None,
    porpoises: bool,
    at_once: int,
    snaps: float,
    boat: bool,
    bounces: bool,
    echosounder: bool,
    hydrophones: str | None,
) -> None:
    """Write a simulated recording of clicks on bottles of glycerol, saline and kerosene, with the truth.

    With --chirp it holds pings on steel cylinders and rocks instead, and with --porpoises click trains.
    With --hydrophones it has a channel for each, and every target has a bearing of its own.
    """
    import numpy as np
    from tqdm import tqdm

    from rt_sonar.display.wording import counted
    from rt_sonar.formats.overwriting import Output, refuse_overwriting
    from rt_sonar.sim import bottles, scenes
    from rt_sonar.sim.company import with_company
    from rt_sonar.sim.hydrophones import on_array
    from rt_sonar.sim.recording import WRITER, truth_path

    places_m = settings_of({"hydrophones": hydrophones}).analysis.hydrophones
    busy = at_once > 1 or snaps != 0 or boat or bounces or echosounder or places_m is not None
    _check_output(output, needs_audio=sweep is not None or range_m is not None or porpoises or busy)
    _check_levels_and_range(snr, range_m)
    _check_targets(sweep is not None, porpoises, range_m, at_once)
    written = [output] if output.suffix.lower() == ".npz" else [output, truth_path(output)]
    refuse_overwriting(Output(path, WRITER) for path in written)
    seed = secrets.randbelow(10**9) if seed is None else seed
    rng = np.random.default_rng(seed)
    if sweep:
        chirp = _checked_chirp(bottles.RATE_HZ if rate is None else rate, *sweep, range_m)
        scene = scenes.chirp_scene(rng, trains, chirp, snr_db=snr or scenes.CHIRP_SNR_DB, range_m=range_m)
    elif rate not in (None, bottles.RATE_HZ):
        raise UsageError(f"clicks are simulated at {bottles.RATE_HZ} Hz: leave out --rate, or add --chirp")
    elif porpoises:
        scene = scenes.porpoise_scene(rng, trains, snr_db=snr or scenes.PORPOISE_SNR_DB, at_once=at_once)
    else:
        snr, jitter = snr or scenes.BOTTLE_SNR_DB, scenes.STEADY if at_once > 1 else None
        scene = scenes.bottle_scene(rng, trains, snr_db=snr, range_m=range_m, at_once=at_once, jitter=jitter)
    _check_snaps(snaps, scene)
    scene = with_company(scene, rng, snaps_per_s=snaps, boat=boat, bounces=bounces, echosounder=echosounder)
    scene = on_array(scene, rng, places_m) if places_m else scene

    echoes = sum(len(train.samples) for train in scene.trains)
    others = "".join(f"{len(voice.samples):,} {voice.kind} pulses, " for voice in scene.company)
    contents = f"{counted(trains, 'simulated train')}, {echoes:,} echoes, {others}seed {seed}"
    if output.suffix.lower() == ".npz":
        with tqdm(total=trains, unit="train", disable=None, leave=False) as bar:
            scene.write_trains(output, bar.update)
        click.echo(f"{output}: {contents}")
    else:
        with tqdm(total=scene.frames, unit="sample", unit_scale=True, disable=None, leave=False) as bar:
            scene.write(output, bar.update)
        click.echo(f"{output}: {scene.frames / scene.rate_hz:,.1f} s at {scene.rate_hz} Hz, {contents}")
        click.echo(f"{truth_path(output)}: the truth, as a Raven selection table")


def _check_output(output: Path, needs_audio: bool) -> None:
    if output.suffix.lower() not in (".wav", ".npz"):
        raise UsageError(f"{output}: end the name in .wav for a recording, or .npz for recorded trains")
    if needs_audio and output.suffix.lower() == ".npz":
        raise UsageError(f"{output}: recorded trains hold bottle echoes only; any other sound needs a .wav")


def _check_targets(chirps: bool, porpoises: bool, range_m: float | None, at_once: int) -> None:
    if chirps and porpoises:
        raise UsageError("a scene has one kind of target: leave out --chirp or --porpoises")
    if range_m is not None and porpoises:
        raise UsageError("porpoises are heard passively: leave out --range or --porpoises")
    if chirps and at_once > 1:
        raise UsageError("overlapping trains are simulated for clicks only: leave out --at-once or --chirp")


def _check_snaps(per_s: float, scene: "Scene") -> None:
    if not 0 <= per_s <= MAX_SNAPS_PER_S:
        raise UsageError(f"--snaps cannot be {per_s:g}: give from 0 to {MAX_SNAPS_PER_S:,} a second")
    if (count := per_s * scene.frames / scene.rate_hz) > MAX_SNAPS:
        raise UsageError(
            f"this scene would hold {count:,.0f} snaps, and the most is {MAX_SNAPS:,}: "
            "lower --snaps or --trains"
        )


def _check_levels_and_range(snr: tuple[float, float] | None, range_m: float | None) -> None:
    if snr and not SNR_DB[0] <= snr[0] <= snr[1] <= SNR_DB[1]:
        raise UsageError(
            f"--snr cannot be {snr[0]:g}:{snr[1]:g}: give from {SNR_DB[0]} to {SNR_DB[1]} dB, low first"
        )
    if range_m is not None and not RANGE_M[0] <= range_m <= RANGE_M[1]:
        raise UsageError(f"--range cannot be {range_m:g}: give from {RANGE_M[0]} to {RANGE_M[1]} metres")


def _checked_chirp(
    rate_hz: int, start_hz: float, stop_hz: float, duration_s: float, range_m: float | None
) -> "Chirp":
    from rt_sonar.model.chirp import Chirp
    from rt_sonar.settings import Analysis, settings_from
    from rt_sonar.sim.scenes import ping_interval_s

    settings_from({"rate": rate_hz})
    chirp = Chirp(rate_hz, start_hz, stop_hz, duration_s)
    if duration_s > MAX_SWEEP_S:
        raise UsageError(
            f"a simulated chirp cannot last {duration_s:g} s: give up to {MAX_SWEEP_S:g} seconds"
        )
    if range_m is not None and range_m < (nearest_m := duration_s * Analysis().sound_speed):
        raise UsageError(
            f"at {range_m:g} m the return would run into a sweep of {duration_s:g} s: "
            f"give --range {nearest_m:g} or more, or a shorter --chirp"
        )
    if (interval_s := ping_interval_s(chirp, range_m)[1]) >= Analysis().train_gap:
        logging.getLogger(__name__).warning(
            "pings this long are %.2f s apart: analyse them with --train-gap %.1f to keep each train whole",
            interval_s,
            2 * interval_s,
        )
    return chirp
