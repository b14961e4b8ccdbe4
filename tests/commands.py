"""Running the real `rt-sonar` command, and what tests need around it."""

import io
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import pytest
from forking import forked

from rt_sonar.cli import status_of
from rt_sonar.settings import settings_from

PATIENCE_S = 90


def configured(**values):
    return settings_from(values)


def command(*arguments):
    return [sys.executable, "-m", "rt_sonar", *map(str, arguments)]


def run(*arguments, status=0, **options):
    """Runs to the end, which must come with `status` and without a traceback.

    With any of `subprocess.run`'s options but `cwd`, it starts a new interpreter, which is slower.
    """
    if options.keys() <= {"cwd"}:
        done = forked(arguments, PATIENCE_S, **options)
    else:
        usual = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
        stdin = {} if "input" in options else {"stdin": subprocess.DEVNULL}
        done = subprocess.run(command(*arguments), **usual | stdin | options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def run_here(*arguments, status=0, cwd="."):
    """Like `run`, but in this process, which saves starting one. It suits commands that start no others."""
    out, errors = io.StringIO(), io.StringIO()
    logging.root.addHandler(handler := logging.StreamHandler(errors))
    try:
        with chdir(cwd), redirect_stdout(out), redirect_stderr(errors):
            assert status_of(list(map(str, arguments))) == status, errors.getvalue()
    finally:
        logging.root.removeHandler(handler)
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())


def messages(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--format", "json", **options).stdout.splitlines()]


def only(kind, stream):
    return [message for message in stream if message["type"] == kind]


@contextmanager
def started(*arguments, **options):
    """Runs in the background. On leaving, it is killed with all that it started."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command(*arguments), start_new_session=True, **quiet | options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def free_endpoint():
    return f"tcp://127.0.0.1:{free_port()}"


def eventually(condition):
    """Waits for `condition()` to give something true, and returns it."""
    deadline = time.monotonic() + PATIENCE_S / 2
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def with_node(script, folder):
    """The command that runs a subscriber in JavaScript, once its packages are installed in `folder`."""
    needs(shutil.which("node") and shutil.which("npm"), "npm")
    shutil.copy(Path(__file__).parents[1] / "examples/package.json", folder)
    subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=folder, check=True, capture_output=True)
    return ["node", shutil.copy(script, folder)]


def needs(present, package):
    """Skips a test whose system package is missing. In CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("RT_SONAR_NO_SKIPS") else pytest.skip)(
            f"needs the system package {package}"
        )
