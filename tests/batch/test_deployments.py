"""Many files: in parallel, resumed, and on a cluster."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np
import psutil
import soundfile
from commands import eventually, free_endpoint, messages, only, run, started
from sounds import RATE_HZ, hiss, pcm

from rt_sonar.batch import classify
from rt_sonar.cli import status_of

DASK = (sys.executable, "-m", "dask")  # Its script may belong to another environment.


def deploy(folder, recording, count):
    for number in range(count):
        (day := folder / f"day{number % 3}").mkdir(parents=True, exist_ok=True)
        os.link(recording, day / f"PAM_202508{10 + number % 3}_12{number // 60:02}{number % 60:02}_000.wav")
    return folder


def test_files_come_in_order_and_bad_ones_are_named_and_skipped(bottles, tmp_path):
    folder = deploy(tmp_path / "sea", bottles[0], 9)
    (folder / "day1/noise.wav").write_bytes(b"not a recording")
    (folder / "day1/._hidden.wav").touch()
    (folder / "notes.pdf").touch()
    (folder / "day2/loop").symlink_to(folder)
    (folder / "day0/cut short.wav").write_bytes(bottles[0].read_bytes()[:99_999])
    alone, parallel = (
        run("classify", folder, "--jobs", jobs, "--format", "json", status=1) for jobs in (1, 3)
    )
    assert (parallel.stdout, parallel.stderr) == (alone.stdout, alone.stderr)
    assert [name in alone.stderr for name in ("noise.wav", "cut short.wav", "hidden")] == [True, True, False]
    stream = list(map(json.loads, alone.stdout.splitlines()))
    times = [decision["utc"] for decision in only("decision", stream)]
    assert (len(times), times) == (27, sorted(times))
    assert (stream[-1]["sources"], stream[-1]["failed"]) == (11, 1)


def stored(log, query):
    with closing(sqlite3.connect(log)) as connection:
        return connection.execute(query).fetchone()[0]


def test_files_that_were_finished_before_an_interruption_are_in_the_log(bottles, tmp_path, monkeypatch):
    analysed = classify._analysed

    def interrupted(*arguments):
        yield next(analysed(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(classify, "_analysed", interrupted)
    monkeypatch.setattr(classify, "GATHER_S", 1000)
    folder, log = deploy(tmp_path / "sea", bottles[0], 2), tmp_path / "log.db"
    assert status_of(["classify", str(folder), "--db", str(log)]) == 130
    assert stored(log, "SELECT count(*) FROM sources WHERE finished") == 1


def test_a_killed_run_resumes_without_redoing_or_doubling(bottles, tmp_path):
    folder, log = deploy(tmp_path / "sea", bottles[0], 45), tmp_path / "log.db"
    job = ("classify", folder, "--db", log, "--jobs", 2)
    with started(*job, "--format", "json", stdout=subprocess.PIPE) as first:
        for _ in range(200):  # it cannot get far ahead of its reader
            first.stdout.readline()
    before = stored(log, "SELECT count(*) FROM decisions")
    assert 6 < before < 135
    resumed = messages(*job)
    assert json.loads(json.dumps(resumed).replace(', "stored": true', "")) == messages("classify", folder)
    assert stored(log, "SELECT count(*) FROM decisions") == 135
    assert stored(log, "SELECT min(id) FROM decisions") == 1

    run(*job, "--windows", tmp_path / "windows.npz")
    assert len(np.load(tmp_path / "windows.npz")["train"]) == resumed[-1]["echoes"]
    assert stored(log, "SELECT count(*) FROM decisions") == 135
    run("classify", folder / "day0", *job[2:], "--criterion", 0.99)
    assert stored(log, "SELECT count(*) FROM decisions") == 180


def test_a_cluster_that_is_not_there_is_named(bottles):
    env = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.1s"}
    errors = run("classify", bottles[0], "--cluster", free_endpoint(), status=1, env=env).stderr
    assert (errors.count("\n"), "no Dask scheduler" in errors) == (1, True)


def test_ctrl_c_while_workers_start_stops_the_run(bottles, tmp_path):
    folder, env = deploy(tmp_path / "sea", bottles[0], 600), os.environ | {"TMPDIR": str(tmp_path)}
    with started("classify", folder, "--jobs", 4, stderr=subprocess.PIPE, env=env) as classify:
        eventually(lambda: len(psutil.Process(classify.pid).children()) > 1)
        os.killpg(classify.pid, signal.SIGINT)
        assert (classify.stderr.read().strip(), classify.wait()) == (b"", 130)
    assert list(tmp_path.iterdir()) == [folder]


DEADLY = """
import os
import pathlib
import rt_sonar.pipeline

def open_input(path, analysis, real=rt_sonar.pipeline.open_input):
    if path.name == "deadly.wav" or (path.name == "unlucky.wav" and not pathlib.Path("died").exists()):
        pathlib.Path("died").touch()
        os._exit(1)
    return real(path, analysis)

rt_sonar.pipeline.open_input = open_input
"""


def test_a_cluster_gives_a_local_runs_results_until_it_falls_apart(bottles, tmp_path):
    """Its worker dies once by chance and always on one file. Then the worker goes, and then the scheduler."""
    sea = deploy(tmp_path / "sea", bottles[0], 3)
    (sea / "bad.wav").touch()
    soundfile.write(sea / "dead_20250813_120000.wav", np.zeros(50_000), RATE_HZ)
    soundfile.write(sea / "unlucky.wav", pcm(hiss(0.1)), RATE_HZ)
    (tmp_path / "deadly.py").write_text(DEADLY)
    job = ("classify", "sea", "--format", "json", "--minutes")
    local = run(*job, "local.csv", cwd=tmp_path, status=1).stdout.splitlines()
    soundfile.write(tmp_path / "deadly.wav", pcm(hiss(0.1)), RATE_HZ)
    address = free_endpoint()
    env = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    (elsewhere := tmp_path / "worker").mkdir()
    with ExitStack() as stack:

        def service(*arguments):
            command = [*DASK, *arguments, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command, cwd=elsewhere, env=env, start_new_session=True, **quiet)
            stack.enter_context(process)
            stack.callback(lambda: process.poll() or os.killpg(process.pid, signal.SIGKILL))
            return process

        scheduler = service("scheduler", "--host", address)
        worker = service(
            "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--preload", tmp_path / "deadly.py"
        )
        done = run(*job, "remote.csv", "deadly.wav", "--cluster", address, cwd=tmp_path, status=1)
        *remote, deadly, _ = done.stdout.splitlines()
        assert (remote, "workers died" in deadly, "bad.wav" in done.stderr) == (local[:-1], True, True)
        assert (tmp_path / "remote.csv").read_text() == (tmp_path / "local.csv").read_text()

        job = ("classify", sea, "--cluster", address)
        os.killpg(worker.pid, signal.SIGKILL)
        waiting = stack.enter_context(started(*job, stderr=subprocess.PIPE, text=True))
        assert "has no workers" in waiting.stderr.readline()
        os.killpg(scheduler.pid, signal.SIGKILL)
        lines = waiting.stderr.readlines()
        assert (len(lines), "has gone" in lines[0], waiting.wait()) == (1, True, 1), "".join(lines)


def test_a_full_temporary_folder_is_named(bottles, tmp_path):
    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    folder, env = deploy(tmp_path / "sea", bottles[0], 2), os.environ | {"TMPDIR": str(tmp_path)}
    errors = run("classify", folder, "--jobs", 2, "--model", "none", status=1, env=env, preexec_fn=cap).stderr
    assert f"temporary folder {tmp_path}" in errors
