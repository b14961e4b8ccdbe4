"""`demo`: a simulated scene through the four nodes, with each decision beside the truth."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from rt_sonar.cli.options import monitor_option

TRAINS = 6
SNR_DB = (6.5, 7.5)  # so faint that only a range gate finds them
SEED = 88  # Even so faint, one echo often decides. This scene was picked because its trains take several.
RANGE_M = 4.0
GATE_M = (2.8, 4.4)
ECHOES = (24, 28)
INTERVAL_S = (0.06, 0.1)
SNAPS_PER_S = 20
ROUNDS_WHEN_MONITORED = 10_000  # more than a day


@click.command()
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=SEED,
    help="Play another scene. The usual one was picked because its trains take several echoes to decide.",
)
@monitor_option
def demo(seed: int, monitor: bool) -> int:
    """Watch the sonar name the liquid in simulated bottles, two at once among snapping shrimp."""
    import numpy as np

    from rt_sonar.cli import INTERRUPTED
    from rt_sonar.cli.running import for_files, monitored
    from rt_sonar.display.commentary import DemoReport
    from rt_sonar.sim.company import with_company
    from rt_sonar.sim.scenes import STEADY, bottle_scene
    from rt_sonar.station.launcher import Launcher

    rng = np.random.default_rng(seed)
    rhythm: dict[str, Any] = {"echoes": ECHOES, "interval_s": INTERVAL_S, "jitter": STEADY}
    scene = bottle_scene(rng, TRAINS, snr_db=SNR_DB, range_m=RANGE_M, at_once=2, **rhythm)
    scene = with_company(scene, rng, snaps_per_s=SNAPS_PER_S)
    truth = scene.truth()
    with tempfile.TemporaryDirectory(prefix="rt-sonar-") as folder:
        recording = Path(folder, "simulated-bottles.wav")
        scene.write(recording)
        values = (
            {"inputs": [recording] * ROUNDS_WHEN_MONITORED, "db": Path(folder, "log.db")} if monitor else {}
        )
        settings, pipeline = for_files({"inputs": [recording], "range": GATE_M} | values)
        report = DemoReport(
            [train.label for train in scene.trains],
            lambda sample: int(truth.trains_at(np.array([sample]))[0]),
            settings.analysis.criterion,
        )
        with monitored(settings, monitor) as settings:
            launcher = Launcher(settings, pipeline)
            with closing(launcher.batches()) as batches:
                for batch in batches:
                    for line in report.lines(batch.messages):
                        click.echo(line)
    return INTERRUPTED if launcher.interrupted else 0
