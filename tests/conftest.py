import os
import signal
import uuid

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
