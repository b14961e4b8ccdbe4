"""Sets up .venv if need be, and runs the demo or the tests in it. It needs only Python 3.11 or later.

python3 tools/run.py demo [OPTION...]
python3 tools/run.py test [PYTEST OPTION...]
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
WORKERS = min(6, 2 * (os.cpu_count() or 1))  # Many tests wait more than they work.
JOBS = {
    "demo": ("monitor,plot", ["rt_sonar", "demo"]),
    "test": ("test", ["pytest", "-n", str(WORKERS), "--dist", "loadfile", "--no-loadscope-reorder"]),
}


def set_up(extras):
    """Installs again only when pyproject.toml has changed."""
    installed, wanted = VENV / f"installed-{extras}", (ROOT / "pyproject.toml").read_bytes()
    if installed.exists() and installed.read_bytes() == wanted:
        return
    print(f"Installing rt-sonar in {VENV} ...", file=sys.stderr)
    if subprocess.call([sys.executable, "-m", "venv", VENV]):
        sys.exit("Python could not make a virtual environment. On Debian or Ubuntu: apt install python3-venv")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]"], cwd=ROOT):
        sys.exit("pip could not install rt-sonar: see its message above")
    installed.write_bytes(wanted)


def main(job="", *options):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("rt-sonar needs Python 3.11 or later")
    if job not in JOBS:
        sys.exit(__doc__)
    extras, module = JOBS[job]
    set_up(extras)
    command = [str(PYTHON), "-m", *module, *options]
    os.chdir(ROOT)
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)  # Ctrl-C then goes straight to the job


if __name__ == "__main__":
    main(*sys.argv[1:])
