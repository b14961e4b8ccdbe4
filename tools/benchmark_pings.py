"""Measures the CPU time and the memory of training on simulated pings, and of using the model.

    python tools/benchmark_pings.py

It needs Linux, and about 400 MB of temporary space.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir

RATE_HZ = 1_092_267  # A record of 15 ms then has 16,384 samples.
IN_AIR = "--range 0.4:2 --sound-speed 343"
JOBS = {
    "train on 1,000 pings of 16,384 samples": f"train pings.npz {IN_AIR} -o air.npz",
    "the same, each ping a placement of its own": f"train alone.npz {IN_AIR} -o alone-model.npz",
    "classify them": "classify pings.npz --model air.npz",
    "classify 60 s of recording, 10 pings a second": "classify stream.wav --model air.npz",
    "the same without a model": "classify stream.wav --model none --pulse-length 0.005",
}


def write_inputs():
    import numpy as np
    import soundfile

    from rt_sonar.sim.air import NOISE, example_pings

    for name, placements, repeats in (("alone.npz", 1000, 1), ("pings.npz", 100, 10)):
        air = example_pings(placements, repeats, RATE_HZ)
        np.savez(name, pings=air.pings, label=air.labels, group=air.placements, sample_rate_hz=RATE_HZ)
    pauses = np.random.default_rng(0).standard_normal((600, RATE_HZ // 10 - 16_384), np.float32) * NOISE
    soundfile.write("stream.wav", np.c_[pauses, air.pings[:600]].ravel(), RATE_HZ, "PCM_16")


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # Another process makes the inputs, or each child would start with this one's peak memory.
        subprocess.run([sys.executable, __file__, "inputs"], check=True)
        for name, arguments in JOBS.items():
            process = subprocess.Popen(
                [sys.executable, "-m", "rt_sonar", *arguments.split()], stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(process.pid, 0)
            assert not status, name
            print(f"{name}: {usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    write_inputs() if sys.argv[1:] else main()
