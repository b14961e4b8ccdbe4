"""`demo`: a simulated scene through the four nodes, with each decision beside the truth."""

import tempfile
from contextlib import closing
from pathlib import Path

import click

from rt_sonar.cli.options import monitor_option

TRAINS = 6
SNR_DB = (11, 13)  # about the faintest that can be found, so that one echo is seldom enough
ECHOES = (9, 11)
INTERVAL_S = (0.09, 0.11)
ROUNDS_WHEN_MONITORED = 10_000  # more than a day


@click.command()
@click.option("--seed", type=click.IntRange(0), help="Play the same scene every time.")
@monitor_option
def demo(seed: int | None, monitor: bool) -> int:
    """Watch the sonar name the liquid in simulated bottles."""
    import numpy as np

    from rt_sonar.cli import INTERRUPTED
    from rt_sonar.cli.running import for_files, monitored
    from rt_sonar.display.commentary import DemoReport
    from rt_sonar.sim.scenes import bottle_scene
    from rt_sonar.station.launcher import Launcher

    scene = bottle_scene(
        np.random.default_rng(seed), TRAINS, snr_db=SNR_DB, echoes=ECHOES, interval_s=INTERVAL_S
    )
    with tempfile.TemporaryDirectory(prefix="rt-sonar-") as folder:
        recording = Path(folder, "simulated-bottles.wav")
        scene.write(recording)
        values = (
            {"inputs": [recording] * ROUNDS_WHEN_MONITORED, "db": Path(folder, "log.db")} if monitor else {}
        )
        settings, pipeline = for_files({"inputs": [recording]} | values)
        report = DemoReport(
            [(train.label, int(train.samples[-1])) for train in scene.trains], settings.analysis.criterion
        )
        with monitored(settings, monitor) as settings:
            launcher = Launcher(settings, pipeline)
            with closing(launcher.batches()) as batches:
                for batch in batches:
                    for line in report.lines(batch.messages):
                        click.echo(line)
    return INTERRUPTED if launcher.interrupted else 0
