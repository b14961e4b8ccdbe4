"""Runs a command in a process that is forked from one which has imported the libraries already.

Those imports take most of a short command's time, and the tests run hundreds of commands.
"""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rt_sonar.__main__ import main

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        "pytest",
        "matplotlib.figure",
        "matplotlib.backends.backend_agg",
        "scipy.signal",
        "scipy.stats",
        "rt_sonar.batch.classify",
        "rt_sonar.cli.running",
        "rt_sonar.outputs.outputs",
    ]
)


def forked(arguments, timeout, cwd="."):
    """Gives what `subprocess.run` would for `rt-sonar` with these arguments and no standard input."""
    arguments = ["rt-sonar", *map(str, arguments)]
    with TemporaryDirectory() as folder:
        streams = Path(folder, "stdout"), Path(folder, "stderr")
        process = SERVER.Process(target=_become, args=(arguments, streams, cwd, dict(os.environ)))
        process.start()
        try:
            process.join(timeout)
            if process.is_alive():
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, streams))


def _become(arguments, streams, cwd, environment):
    for number, path in enumerate(streams, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = arguments
    main()
