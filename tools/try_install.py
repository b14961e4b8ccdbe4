"""Installs rt-sonar as a stranger would, outside the checkout and with no extras, and tries it.

    python3 tools/try_install.py wheel|sdist|git|lowest [PYTHON]

`lowest` is the wheel with the oldest version of every dependency that pyproject.toml allows, extras included,
and also runs the tests. `git` installs the last commit.
"""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NEEDS_EXTRA = {
    "classify scene.wav --plot scene.png": "plot",
    "classify scene.wav --cluster tcp://127.0.0.1:1": "cluster",
    "report log.db -o report.html": "plot",
    "monitor tcp://127.0.0.1:1": "monitor",
    "demo --monitor": "monitor",
}


def run(*command, folder, status=0):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=3000)
    if done.returncode != status or "Traceback" in done.stderr:
        sys.exit(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def package(way, folder, python):
    if way == "git":
        return f"git+{ROOT.as_uri()}"
    source = shutil.copytree(
        ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info", "build")
    )
    run(python, "-m", "pip", "install", "build", folder=folder)
    # This builds the wheel from the source archive.
    run(python, "-m", "build", "--outdir", "dist", source, folder=folder)
    return next(folder.glob("dist/*.tar.gz" if way == "sdist" else "dist/*.whl"))


def oldest_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [need for name in set(NEEDS_EXTRA.values()) for need in project["optional-dependencies"][name]]
    return [need.replace(">=", "==") for need in project["dependencies"] + extras]


def require_every_file(folder):
    """Stops if a file of the package, such as a new folder's or a template, was not installed."""
    (installed,) = folder.glob("venv/lib/*/site-packages/rt_sonar")
    tracked = run("git", "ls-files", "rt_sonar", "models", folder=ROOT).splitlines()
    if missing := [name for name in tracked if not (installed / name.removeprefix("rt_sonar/")).exists()]:
        sys.exit(f"not installed, so list them in pyproject.toml: {' '.join(missing)}")


def main(way, interpreter=sys.executable):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(interpreter, "-m", "venv", "venv", folder=folder)
        python, sonar = folder / "venv/bin/python", folder / "venv/bin/rt-sonar"
        built = package(way, folder, python)
        run(
            python,
            "-m",
            "pip",
            "install",
            *([f"{built}[test]", *oldest_allowed()] if way == "lowest" else [built]),
            folder=folder,
        )
        require_every_file(folder)
        run(sonar, "simulate", "-o", "scene.wav", "--trains", "3", "--seed", "1", folder=folder)
        expected = {
            "demo": "truth: saline",
            "classify scene.wav --db log.db": "1 kerosene",
            "models": "porpoise",
        }
        for arguments, words in expected.items():
            assert words in run(sonar, *arguments.split(), folder=folder), arguments
        if way == "lowest":
            run(python, "-P", "-m", "pytest", "-q", "-n", "2", ROOT / "tests", folder=folder)
        for arguments, extra in NEEDS_EXTRA.items() if way != "lowest" else ():
            assert f"[{extra}]" in run(sonar, *arguments.split(), folder=folder, status=1), arguments
    print(f"{way}: installs and works")


if __name__ == "__main__":
    if not 1 < len(sys.argv) < 4 or sys.argv[1] not in ("wheel", "sdist", "git", "lowest"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
