import os
import signal
import sys
import uuid

import pytest
from hypothesis import HealthCheck, settings

# The slowest tests start first, so that no worker is left with a long file while the others are idle.
SLOWEST_FIRST = ("test_docs.py", "monitor", "training", "station", "batch", "live", "papers", "net", "cli")

for library in ("OPENBLAS", "OMP"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
# Without cached bytecode, each of the many processes that the tests start would compile rt-sonar again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# In a background job or under nohup these are ignored, and the commands under test would inherit that.
for name in {"SIGINT", "SIGHUP"} & set(dir(signal)):
    signal.signal(getattr(signal, name), signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [name not in item.path.parts[-2:] for name in SLOWEST_FIRST])


@pytest.fixture(autouse=True)
def _own_state_folder(monkeypatch, tmp_path_factory):
    """A monitor without a log keeps its logbook there. The folder is made only when one does."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture(scope="session")
def bottles(tmp_path_factory):
    """A recording of three simulated trains, one of each liquid, and its truth."""
    from sounds import short_scene

    scene, path = short_scene(), tmp_path_factory.mktemp("bottles") / "bottles.wav"
    scene.write(path)
    return path, scene
