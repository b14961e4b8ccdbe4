"""A simulated scene, and real rt-sonar processes whose output can be read while they run."""

import json
import os
import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import soundfile
from commands import PATIENCE_S, eventually, messages, only, run, started


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """Four trains in six seconds, with the decisions that `classify` gives."""
    wav = tmp_path_factory.mktemp("scene") / "scene.wav"
    run("simulate", "-o", wav, "--trains", 4, "--seed", 1)
    samples = soundfile.read(wav, dtype="int16")[0]
    samples.tofile(raw := wav.with_suffix(".raw"))
    stream = messages("classify", wav)
    decisions = only("decision", stream)
    assert len(decisions) == 4

    def verdicts(stream):
        fields = ("channel", "train", "sample", "echoes", "outcome", "label", "confidence")
        return [[decision[name] for name in fields] for decision in only("decision", stream)]

    def agrees(other):
        assert verdicts(other) == verdicts(stream)
        return True

    return SimpleNamespace(
        wav=wav, raw=raw, samples=samples, stream=stream, decisions=decisions, agrees=agrees
    )


class Running:
    """A command that prints JSON lines."""

    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    @property
    def stream(self):
        return [json.loads(line) for line in self._out.read_text().split("\n")[:-1]]

    @property
    def stderr(self):
        return self._err.read_text()

    def all(self, kind):
        return only(kind, self.stream)

    def until(self, condition):
        def holds():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, self.stderr
            return found

        return eventually(holds)

    def next(self, kind):
        seen = len(self.all(kind))
        return self.until(lambda: self.all(kind)[seen:])[0]

    def says(self, words):
        return self.until(lambda: words in self.stderr)

    def send(self, samples):
        self.process.stdin.write(samples.tobytes())
        self.process.stdin.flush()

    def node(self, name):
        """One of the processes that `live` started."""

        def found():
            children = psutil.Process(self.process.pid).children()
            return [child for child in children if child.status() != "zombie" and name in child.cmdline()]

        return self.until(found)[0]

    def finish(self, status=0):
        if self.process.stdin:
            self.process.stdin.close()
        assert self.process.wait(PATIENCE_S) == status, self.stderr
        assert "Traceback" not in self.stderr, self.stderr
        return self.stream

    def stop(self):
        self.process.terminate()
        return self.finish()


@pytest.fixture
def folder():
    """With a path short enough for sockets."""
    with tempfile.TemporaryDirectory() as path:
        yield Path(path)


@pytest.fixture
def start(tmp_path, folder):
    """Starts a command, with `folder` for its temporary files. It is killed when the test ends."""
    numbers = count()
    with ExitStack() as stack:

        def start(*arguments, env=os.environ, **options):
            number = next(numbers)
            out, err = tmp_path / f"{number}.out", tmp_path / f"{number}.err"
            arguments += () if arguments[0] == "node" else ("--format", "json")
            with out.open("w") as stdout, err.open("w") as stderr:
                options |= {"stdout": stdout, "stderr": stderr, "env": {**env, "TMPDIR": str(folder)}}
                return Running(stack.enter_context(started(*arguments, **options)), out, err)

        yield start


@pytest.fixture
def station(tmp_path, folder):
    """Writes a station file, whose sockets are in `folder`."""

    def station(name="station", **settings):
        settings = {"model": "bottles", "format": "json", "state_folder": folder} | settings
        lines = (
            f"{key} = {json.dumps(value, default=str)}\n"
            for key, value in settings.items()
            if value is not None
        )
        (path := tmp_path / f"{name}.toml").write_text("".join(lines))
        return path

    return station


@pytest.fixture
def nodes(start):
    """Starts the nodes named, by default all. Only capture gets `stdin`."""

    def nodes(config, *names, stdin=None, **options):
        return {
            name: start(
                *("node", name, "--config", config),
                **options | ({"stdin": stdin} if stdin and name == "capture" else {}),
            )
            for name in names or ("decision", "cochlea", "segmenter", "capture")
        }

    return nodes
