import subprocess
import sys
from pathlib import Path

import pytest
from commands import PATIENCE_S, free_endpoint, started, with_node

EXAMPLES = Path(__file__).parents[2] / "examples"


def in_python(_):
    return [sys.executable, EXAMPLES / "subscriber.py"]


def in_javascript(folder):
    return with_node(EXAMPLES / "subscriber.mjs", folder)


@pytest.mark.parametrize("subscriber", [in_python, in_javascript])
def test_an_example_subscriber_prints_the_decisions(bottles, tmp_path, subscriber):
    (path, scene), command, endpoint = bottles, subscriber(tmp_path), free_endpoint()
    with started("replay", path, "--speed", "max", "--publish", endpoint, "--wait-for", 1):
        printed = subprocess.check_output([*command, endpoint], text=True, timeout=PATIENCE_S)
    assert printed.splitlines() == [f"{n} decided {train.label}" for n, train in enumerate(scene.trains)]
