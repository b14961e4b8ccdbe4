"""Times the commands and the Python API on simulated input, and measures their memory.

    python tools/benchmark.py [SECTION...] [--short]

Speeds are seconds of sound a second, with start-up taken out: the difference between a long and a short
file, each the best of three or five. Memory is the peak resident size of the largest process. `headline`
compares with tools/yardstick.py. It needs Linux, an idle machine, the test extra and 3 GB of temporary space.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

import numpy as np
import psutil
import soundfile
import soxr

import rt_sonar
from rt_sonar.sim.air import NOISE
from rt_sonar.sim.company import with_company
from rt_sonar.sim.hydrophones import on_array
from rt_sonar.sim.scenes import bottle_scene, porpoise_scene

RATE_HZ = 500_000
SONAR = [sys.executable, "-m", "rt_sonar"]
CLASSIFY = [*SONAR, "classify", "--format", "json"]
YARDSTICK = [sys.executable, Path(__file__).resolve().with_name("yardstick.py")]
SECTIONS = {}
OPTIONS = argparse.Namespace()
TETRAHEDRON = np.array([[0, 0, 0], [0.05, 0, 0], [0.025, 0.0433, 0], [0.025, 0.0144, 0.0408]])


def section(function):
    SECTIONS[function.__name__] = function
    return function


def pinned(cores):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    return lambda: os.sched_setaffinity(0, allowed)


def seconds(command, cores=1):
    """Times a command: on one core by its processor time, which a shared disk does not disturb."""
    clock = time.perf_counter if cores > 1 else lambda: sum(getrusage(RUSAGE_CHILDREN)[:2])
    for log in Path().glob("log.db*"):
        log.unlink()
    began = clock()
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True, preexec_fn=pinned(cores))
    return clock() - began


def best(command, cores=1):
    return min(seconds(command, cores) for _ in range(1 if OPTIONS.short else 3))


def scaled(count):
    return max(1, count // 8) if OPTIONS.short else count


def peak_mib(process):
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for member in [
                psutil.Process(process.pid),
                *psutil.Process(process.pid).children(recursive=True),
            ]:
                status = Path(f"/proc/{member.pid}/status").read_text()
                peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
        time.sleep(0.01)
    return peak / 1024


def memory(command):
    return peak_mib(subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL))


def scene(trains=30, snaps_per_s=0, **how):
    rng = np.random.default_rng(11)
    sea = with_company(bottle_scene(rng, trains, **how), rng, snaps_per_s=snaps_per_s)
    return np.concatenate(list(sea.blocks())).reshape(-1)


def buzz():
    return scene(400, interval_s=(0.002, 0.002), pause_s=0)


def on_hydrophones(places, trains=8):
    """Two porpoises at a time among 20 snaps a second, and the options that hear them."""
    rng = np.random.default_rng(11)
    sea = with_company(porpoise_scene(rng, trains, buzzing=0, at_once=2), rng, snaps_per_s=20)
    written = ";".join(",".join(map(str, place)) for place in places)
    return np.concatenate(list(on_array(sea, rng, places).blocks())), (
        "--model",
        "porpoise",
        "--hydrophones",
        written,
    )


def pair(samples, repeats, rate_hz=RATE_HZ, suffix=".wav", subtype="PCM_16"):
    """A short file and a long one."""
    short, long = Path(f"short{suffix}"), Path(f"long{suffix}")
    soundfile.write(short, samples[:rate_hz], rate_hz, subtype)
    with soundfile.SoundFile(long, "w", rate_hz, soundfile.info(short).channels, subtype) as file:
        for _ in range(scaled(repeats)):
            file.write(samples)
    os.sync()
    return short, long


def speeds(jobs, files, rounds=3):
    """Times real time for each job: a name, a command and its cores.

    The jobs take turns, so that a machine whose speed drifts favours none.
    """
    short, long = map(soundfile.info, files)
    took = [
        [[seconds([*command, file], cores) for file in files] for _, command, cores in jobs]
        for _ in range(1 if OPTIONS.short else rounds)
    ]
    all_times = (long.duration - short.duration) / np.diff(np.min(took, axis=0)).ravel()
    for (name, command, _), times in zip(jobs, all_times, strict=True):
        rate, peak = times * long.samplerate * long.channels / 1e6, memory([*command, files[1]])
        print(f"{name:<42}{times:6.0f} × real time {rate:5.0f} M samples/s {peak:4.0f} MiB")
    return all_times


def speed(name, command, files):
    speeds([(name, command, 1)], files)


@section
def start():
    soundfile.write("short.wav", scene(1)[:RATE_HZ], RATE_HZ)
    for arguments in ("--help", "models", "classify short.wav", "replay short.wav --speed max"):
        print(f"{arguments:<42}{best([*SONAR, *arguments.split()], cores=2):6.2f} s")


@section
def headline():
    replay = [*SONAR, "replay", "--speed", "max", "--format", "json"]
    for name, samples, repeats in (
        ("trains", scene(), 6),
        ("100 snaps a second", scene(snaps_per_s=100), 5),
        ("buzz", buzz(), 5),
    ):
        jobs = [
            (f"{name}: classify, one core", CLASSIFY, 1),
            (f"{name}: replay, two cores", replay, 2),
            (f"{name}: the yardstick", YARDSTICK, 1),
        ]
        classified, replayed, theirs = speeds(jobs, pair(samples, repeats), rounds=5)
        print(f"{name}: classify is {classified / theirs:.1f} times as fast, replay {replayed / theirs:.1f}")


@section
def inputs():
    samples = scene()
    slower = soxr.resample(samples, RATE_HZ, 384_000)
    speed("16-bit WAV", CLASSIFY, pair(samples, 8))
    speed("24-bit WAV", CLASSIFY, pair(samples, 8, subtype="PCM_24"))
    speed("float WAV", CLASSIFY, pair(samples / np.float32(32768), 8, subtype="FLOAT"))
    speed("FLAC", CLASSIFY, pair(samples, 2, suffix=".flac"))
    speed("384 kHz", CLASSIFY, pair(slower, 8, 384_000))
    for channels in (4, 16):
        shifted = np.stack([np.roll(samples, 9973 * channel) for channel in range(channels)], axis=1)
        speed(f"{channels} channels", CLASSIFY, pair(shifted, max(1, 8 // channels)))
    speed("digital silence", CLASSIFY, pair(np.zeros_like(samples), 8))
    speed("active sonar", [*CLASSIFY, "--range", "2:8"], pair(scene(range_m=4), 8))
    speed("buzz at 384 kHz", CLASSIFY, pair(soxr.resample(buzz(), RATE_HZ, 384_000), 4, 384_000))
    speed(
        "buzz that is never decided",
        [*CLASSIFY, "--model", "bottles-1993", "--criterion", 1],
        pair(buzz(), 4),
    )


@section
def arrays():
    for name, places, repeats in (
        ("a 0.25 m pair", [[0, 0, 0], [0, -0.25, 0]], 12),
        ("a 5 cm tetrahedron", TETRAHEDRON, 8),
        ("a 10 m pair", [[0, 0, 0], [0, -10, 0]], 3),
        ("16 hydrophones within 1 m", np.random.default_rng(1).uniform(-0.3, 0.3, (16, 3)), 1),
    ):
        samples, options = on_hydrophones(places)
        speed(name, [*CLASSIFY, *options], pair(samples, repeats))


@section
def long_pings():
    """A 40 kHz sonar in air, whose records last 15 ms: as a matrix, and as a recording with 20 a second."""
    pings, labels, placements, _, rate_hz = rt_sonar.example_pings(seed=11)
    np.savez("known.npz", pings=pings, label=labels, group=placements, sample_rate_hz=rate_hz)
    train = [*SONAR, "train", "known.npz", "--range", "0.4:2", "--sound-speed", 343, "-o", "model.npz"]
    print(f"{f'train on {len(pings)} pings':<42}{best(train):6.1f} s")
    command, many = [*CLASSIFY, "--model", "model.npz"], np.tile(pings, (scaled(80), 1))
    np.savez("many.npz", pings=many, sample_rate_hz=rate_hz)
    rate = (len(many) - len(pings)) / (best([*command, "many.npz"]) - best([*command, "known.npz"]))
    print(f"{f'{len(many):,} pings':<42}{rate:6.0f} pings/s {memory([*command, 'many.npz']):4.0f} MiB")
    sound = np.random.default_rng(11).normal(0, NOISE, (len(pings), rate_hz // 20))
    sound[:, : pings.shape[1]] = pings
    files = pair(sound.reshape(-1), 24, rate_hz)
    speed("a recording of pings", command, files)
    unjudged = ("--model", "none", "--pulse-length", 0.005, "--band", "35e3:45e3")
    speed("the same with --pulse-length", [*CLASSIFY, *unjudged], files)


def subscribers_seconds(recording):
    """The processor time of `subscribe`, while a recording is classified at full speed."""
    command = [*SONAR, "subscribe", "ipc://socket", "--format", "json"]
    subscriber = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    seconds([*CLASSIFY, recording, "--publish", "ipc://socket", "--wait-for", 1])
    used = os.wait4(subscriber.pid, 0)[2]
    return used.ru_utime + used.ru_stime


@section
def outputs():
    files, dated = pair(buzz(), 8), ("--start", "2024-06-01")
    formats = [f"--format {name}" for name in ("text", "json", "csv", "raven", "audacity")]
    others = "--echoes e.csv", "--windows w.npz", "--plot p.png", "--db log.db", "--publish ipc://socket"
    for options in (*formats, *others):
        speed(f"buzz: {options}", [*SONAR, "classify", *dated, *options.split()], files)
    seconds([*CLASSIFY, *dated, "--db", "kept.db", files[1]])
    echoes = len(rt_sonar.tables("kept.db").echoes["sample"])
    for arguments in ("export --format json", "export --format csv", "export --echoes -", "report -o r.html"):
        name = f"{arguments}, {echoes:,} echoes"
        print(f"{name:<42}{best([*SONAR, *arguments.split(), 'kept.db']):6.2f} s")
    print(f"{f'subscribe, {echoes:,} echoes':<42}{subscribers_seconds(files[1]):6.2f} s")
    script = [sys.executable, "-c"]
    speed("buzz: rt_sonar.tables", [*script, "import sys, rt_sonar; rt_sonar.tables(sys.argv[1])"], files)
    speed("100 snaps a second: --db", [*CLASSIFY, "--db", "log.db"], pair(scene(snaps_per_s=100), 8))
    speed("trains: --db", [*CLASSIFY, "--db", "log.db"], files := pair(scene(), 8))
    script.append("import sys, rt_sonar\nfor message in rt_sonar.classify(sys.argv[1]): pass")
    speed("trains: rt_sonar.classify", script, files)


@section
def deployments():
    short, long = pair(scene(), 8)
    for folder, file, count in (("small", short, 2000), ("large", long, 40)):
        Path(folder).mkdir()
        for number in range(scaled(count)):
            os.link(file, f"{folder}/{number}.wav")
    for name, arguments in (
        (f"{scaled(2000):,} files of one second", ["small"]),
        ("the same with --db", ["small", "--db", "log.db"]),
        (f"{scaled(40)} files of {soundfile.info(long).duration:.0f} s", ["large"]),
    ):
        one, two = (best([*CLASSIFY, *arguments], cores) for cores in (1, 2))
        print(f"{name:<42}{one:6.1f} s on one core, {two:.1f} s on two ({one / two:.2f} ×)")
    rows = np.random.default_rng(1).random((1000, 60))
    Path("rows.csv").write_text(
        "".join(",".join(f"{value:.4f}" for value in row) + "\n" for row in rows) * scaled(1000)
    )
    table = [*CLASSIFY, "--model", "cylinder-rock", "rows.csv"]
    print(f"{f'{scaled(1000) * 1000:,} envelopes':<42}{best(table):6.1f} s {memory(table):4.0f} MiB")


@section
def stretches():
    """Files that adjoin, beside the same files with pauses between them."""
    soundfile.write("sound.wav", np.resize(scene(), 300 * RATE_HZ), RATE_HZ)
    for folder, every_s in (("apart", 600), ("adjoining", 300)):
        Path(folder).mkdir()
        for number in range(scaled(40)):
            os.link(
                "sound.wav",
                f"{folder}/{time.strftime('%Y%m%d_%H%M%S', time.gmtime(1.7e9 + number * every_s))}.wav",
            )
        one, two = (best([*CLASSIFY, folder], cores) for cores in (1, 2))
        name = f"{scaled(40)} files of five minutes, {folder}"
        print(f"{name:<42}{one:6.1f} s on one core, {two:.1f} s on two ({one / two:.2f} ×)")


def write_store(path, count):
    """A PAMGuard file of simulated porpoise clicks, 256 samples each."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from recorders import START_S, pgdf, pgdf_click

    sound = np.concatenate(list(porpoise_scene(np.random.default_rng(11), 30).blocks())).reshape(-1)
    heard = rt_sonar.classify(sound, RATE_HZ, model="porpoise")
    firsts = [echo.sample - 100 for echo in heard if isinstance(echo, rt_sonar.Echo)]
    clicks = []
    for uid in range(count):
        lap, row = divmod(uid, len(firsts))
        start, waveform = lap * len(sound) + firsts[row], sound[None, firsts[row] : firsts[row] + 256] / 32768
        clicks.append(pgdf_click(START_S + start / RATE_HZ, start, uid, waveform))
    Path(path).write_bytes(pgdf(clicks, start / RATE_HZ + 1))


@section
def stored_clicks():
    command, counts = [*CLASSIFY, "--model", "porpoise"], (1000, scaled(100_000), scaled(500_000))
    for count in counts:
        write_store(f"{count}.pgdf", count)
    start_s = best([*command, f"{counts[0]}.pgdf"])
    for count in counts[1:]:
        rate = (count - counts[0]) / (best([*command, f"{count}.pgdf"]) - start_s)
        name = f"{count:,} stored clicks"
        print(f"{name:<42}{rate:6.0f} clicks/s {memory([*command, f'{count}.pgdf']):4.0f} MiB")


@section
def huge():
    """A WAV whose size wrapped past 4 GiB: a hole in the file, with sound at both ends."""
    samples = scene(3)
    soundfile.write("huge.wav", samples, RATE_HZ)
    *_, last = (message for message in rt_sonar.classify("huge.wav") if isinstance(message, rt_sonar.Echo))
    skipped = 2_500_000_000
    with Path("huge.wav").open("r+b") as file:
        file.seek(44 + 2 * skipped)
        file.write(samples.tobytes())
        size = file.tell()
        for place, rest in ((4, size - 8), (40, size - 44)):
            file.seek(place)
            file.write((rest % 2**32).to_bytes(4, "little"))
    peak = memory([*CLASSIFY, "huge.wav", "-o", "huge.json"])
    found = [line for line in Path("huge.json").read_text().splitlines() if '"echo"' in line]
    error = json.loads(found[-1])["sample"] - skipped - last.sample
    print(f"{'a 5 GB file':<42}{peak:6.0f} MiB; its last echo is {error} samples off")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=" ".join(SECTIONS))
    parser.add_argument("--short", action="store_true", help="one rough run each, on an eighth of the input")
    parser.parse_args(namespace=OPTIONS)
    for name in OPTIONS.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            SECTIONS[name]()


if __name__ == "__main__":
    main()
