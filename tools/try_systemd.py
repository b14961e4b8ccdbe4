"""Tries the units under a real, private systemd, on the virtual ADC. As root: try_systemd.py FOLDER [MIRROR]

It makes a Debian tree in FOLDER (about 1 GB; a second try reuses it), boots that in namespaces and a control
group of its own, with no network, and installs the station by the commands in docs/station.md.
It needs debootstrap, gcc and libasound2-dev, and rt-sonar installed.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import soundfile

PROJECT = Path(__file__).resolve().parent.parent
NODES = ("capture", "segmenter", "cochlea", "decision")
PATH = "/opt/rt-sonar/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PATIENCE_S = 60

# The kernel's settings are read-only in there, and nothing of the host's is mounted but six plain devices.
BOOT = """
mount --bind "$0" "$0"
cd "$0"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
for name in null zero full random urandom tty; do touch dev/$name; mount --bind /dev/$name dev/$name; done
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
pivot_root . mnt
umount -l /mnt
mount --make-rshared /
exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog /lib/systemd/systemd
"""


def call(*command: object, **options: Any) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout.strip()


def wait_for(what: str, condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: waited in vain for {what}")
        time.sleep(0.2)
    return found


def expect(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")
    print(f"ok: {what}", flush=True)


def prepare(folder: Path, mirror: list[str]) -> Path:
    """A fresh copy of the Debian tree, with the project, the wheels that it needs and the virtual ADC."""
    base, tree = folder / "debian", folder / "tree"
    if not base.exists():
        packages = "--include=systemd,python3-venv,libasound2"
        call("debootstrap", "--variant=minbase", packages, "bookworm", folder / "partial", *mirror)
        (folder / "partial").rename(base)
    elif tree.exists():
        shutil.rmtree(tree)
    call("cp", "-a", "--no-target-directory", base, tree)
    for name in ("rt_sonar", "models", "systemd"):
        shutil.copytree(PROJECT / name, tree / "src" / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, tree / "src")
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    wanted = project["project"]["dependencies"] + project["build-system"]["requires"]
    download = ("pip", "download", "--python-version=3.11", "--only-binary=:all:", "--dest", tree / "wheels")
    call(sys.executable, "-m", *download, *wanted)

    call(sys.executable, "-m", "rt_sonar", "simulate", "-o", tree / "srv/scene.wav", "--trains=4", "--seed=1")
    soundfile.read(tree / "srv/scene.wav", dtype="int16")[0].tofile(tree / "srv/scene.raw")
    make_device = PROJECT / "tests/virtual_adc/make-device"
    alsa = Path(call(sys.executable, make_device, tree / "srv/adc", tree / "srv/scene.raw", "--loop"))
    (tree / "etc/asound.conf").write_text(alsa.read_text().replace(str(tree), ""))
    return tree


class Machine:
    """The booted tree. Every command runs inside it, and every pid is one of its own."""

    def __init__(self, init: int) -> None:
        self._init = init

    def sh(self, script: str) -> str:
        enter = ("nsenter", "--target", self._init, "--all", "--root", "--wd")
        return call(*enter, "sh", "-ec", script, env={"PATH": PATH})

    def show(self, node: str, name: str) -> str:
        return self.sh(f"systemctl show --value -p {name} rt-sonar-{node}")

    def kill(self, signal_name: str, *nodes: str) -> None:
        pids = [self.show(node, "MainPID") for node in nodes]
        if "0" in pids:
            sys.exit(f"FAILED: one of {nodes} is not running")
        self.sh(f"kill -{signal_name} {' '.join(pids)}")

    def journal(self) -> str:
        return self.sh("journalctl -o cat -u 'rt-sonar-*'")

    def stored(self, kind: str) -> list[dict[str, Any]]:
        lines = self.sh("runuser -u rt-sonar -- rt-sonar export /var/lib/rt-sonar/log.db --format json")
        return [message for message in map(json.loads, lines.splitlines()) if message["type"] == kind]

    def decides(self) -> None:
        """Two more decisions are stored, as one may have been under way."""
        before = len(self.stored("decision"))
        wait_for("decisions", lambda: len(self.stored("decision")) >= before + 2)

    def survives(self, fault: str, cause: Callable[[], object], reason: str) -> None:
        before = len(self.stored("gap"))
        cause()
        wait_for(f"a gap after {fault}", lambda: reason in str(self.stored("gap")[before:]))
        self.decides()
        gaps = [(gap["reason"], gap["lost_samples"]) for gap in self.stored("gap")[before:]]
        print(f"ok: decisions go on after {fault}, with the gaps {gaps}", flush=True)


@contextmanager
def booted(tree: Path) -> Iterator[Machine]:
    """Leaving cuts the power: everything in there is killed at once."""
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    group = Path(call("findmnt", "-fnt", "cgroup2", "-o", "TARGET"), own, f"try-rt-sonar-{os.getpid()}")
    group.mkdir()
    join = ("sh", "-ec", 'echo $$ > "$0/cgroup.procs"; exec "$@"', str(group))
    private = ("unshare", "--kill-child", "--pid", "--mount", "--net", "--uts", "--ipc", "--cgroup")
    boot = subprocess.Popen(
        [*join, *private, "sh", "-ec", BOOT, str(tree)],
        env={"PATH": PATH, "container": "other"},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        init = int(wait_for("the boot", Path(f"/proc/{boot.pid}/task/{boot.pid}/children").read_text))
        wait_for("the tree's systemd", lambda: Path(f"/proc/{init}/comm").read_text() == "systemd\n")
        wait_for("its socket", Path(f"/proc/{init}/root/run/systemd/private").exists)
        machine = Machine(init)
        machine.sh("systemctl is-system-running --wait || true")
        try:
            yield machine
        except (SystemExit, subprocess.CalledProcessError):
            print(machine.sh("journalctl -n 60"), file=sys.stderr)
            raise
    finally:
        boot.kill()
        boot.wait()
        wait_for("its processes to end", lambda: "populated 0" in (group / "cgroup.events").read_text())
        for path, _, _ in os.walk(group, topdown=False):
            Path(path).rmdir()


def install(machine: Machine) -> None:
    manual = (PROJECT / "docs/station.md").read_text().partition("\n## systemd\n")[2]
    steps = re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)[0]
    machine.sh(f"export PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels; cd /src\n{steps}")
    machine.decides()
    expect(all(machine.show(node, "NRestarts") == "0" for node in NODES), "the installed station decides")


def try_faults(machine: Machine) -> None:
    def kill(*nodes: str) -> None:
        machine.kill("STOP", *nodes)  # so that each has something to lose
        time.sleep(1)
        machine.kill("KILL", *nodes)

    for nodes in (*((node,) for node in NODES), NODES[:2], NODES):
        reason = "capture restarted" if "capture" in nodes else "a node restarted"
        machine.survives(f"kill -9 of {' and '.join(nodes)}", lambda nodes=nodes: kill(*nodes), reason)
    machine.survives("a hung segmenter", lambda: machine.kill("STOP", "segmenter"), "did not keep up")
    expect("Watchdog timeout" in machine.journal(), "it was the watchdog that restarted it")
    restarts = machine.show("capture", "NRestarts")
    unplug = "touch /srv/adc/gone; sleep 13; rm /srv/adc/gone"
    machine.survives("13 s unplugged", lambda: machine.sh(unplug), "unplugged")
    expect(machine.show("capture", "NRestarts") == restarts, "the watchdog leaves a waiting capture alone")


def try_stopping(machine: Machine) -> None:
    for verb in ("restart", "stop"):
        machine.sh("rt-sonar subscribe tcp://127.0.0.1:5556 --format json >/srv/heard 2>&1 &")
        wait_for("the subscriber", lambda: machine.sh("cat /srv/heard"))
        machine.sh(f"systemctl {verb} rt-sonar.target")
        last = wait_for("end", lambda: machine.sh("grep '\"end\"' /srv/heard || true"))
        expect(json.loads(last)["frames"], f"`systemctl {verb}` sends the end from capture to a subscriber")
        if verb == "restart":
            machine.decides()
    time.sleep(3)
    expect(all(machine.show(node, "ActiveState") == "inactive" for node in NODES), "all four stay stopped")


def try_settings(machine: Machine) -> None:
    station = "/etc/rt-sonar/station.toml"
    machine.sh(f"echo 'recrod = 1' >> {station}; systemctl start rt-sonar.target; sleep 4")
    states = {(machine.show(node, "ActiveState"), machine.show(node, "NRestarts")) for node in NODES}
    expect(states == {("failed", "0")}, "a misspelt setting starts no loop of restarts")
    expect("did you mean 'record'" in machine.journal(), "the journal says why")
    machine.sh(
        f"""sed -i -e /recrod/d -e 's/^# \\(record\\|key\\|clients\\|cochlea_endpoint\\)/\\1/' {station}
        sed -i s/192.0.2.10/127.0.0.1/ {station}
        cd /etc/rt-sonar; rt-sonar keys station; chown rt-sonar station.key_secret; mkdir clients
        systemctl restart rt-sonar.target"""
    )
    machine.decides()
    expect(machine.sh("ls /var/lib/rt-sonar/recordings"), "keys, TCP and recording work in the sandbox")


def main() -> None:
    if len(sys.argv) not in (2, 3) or os.geteuid():
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(sys.argv[1]).resolve()
    if any(folder.glob("*")) and not (folder / "debian/etc/debian_version").exists():
        sys.exit(f"{folder} is in use: name a new folder")
    tree = prepare(folder, sys.argv[2:])
    with booted(tree) as machine:
        install(machine)
        try_faults(machine)
        numbers = [decision["train"] for decision in machine.stored("decision")]
        expect(len(set(numbers)) == len(numbers), f"none of {len(numbers)} train numbers was used twice")
        try_stopping(machine)
        try_settings(machine)
        earlier = machine.stored("decision")
    with booted(tree) as machine:
        machine.decides()
        stored = machine.stored("decision")
        expect(stored[: len(earlier)] == earlier, "after a power cut the station starts with its log whole")
        expect(stored[-1]["train"] > earlier[-1]["train"], "and its train numbers go on")
        expect("Traceback" not in machine.journal(), "no node ever raised an exception")


if __name__ == "__main__":
    main()
