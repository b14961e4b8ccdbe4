"""`capture` in a process of its own, since ALSA reads its configuration only once in each."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Block
from rt_sonar.events.messages import Closed, Gap
from rt_sonar.formats.start_times import parse_time
from rt_sonar.settings import settings_from
from rt_sonar.sources.live.capture import capture

PATIENCE_S = 60


class Capturing:
    """Items are only taken from the generator as fast as they are read here."""

    def __init__(self, process):
        self.process = process
        self.items = []

    def until(self, condition):
        while True:
            self.items.append(item := pickle.load(self.process.stdout))
            if condition(item):
                return item

    def frames(self):
        return self.until(lambda item: isinstance(item, Block) and len(item.samples))

    def gap(self):
        return self.until(lambda item: isinstance(item, Gap))

    def finish(self):
        """The `Closed`, or the error."""
        last = self.until(lambda item: isinstance(item, Closed | SonarError))
        self.stderr = self.process.stderr.read().decode()
        assert self.process.wait() == 0, self.stderr
        return last

    def stop(self):
        self.process.terminate()
        return self.finish()

    def all(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    def samples(self):
        return np.concatenate([block.samples for block in self.all(Block)])

    def assert_all_accounted_for(self, since=0):
        """Blocks and gaps cover the sample clock without hole or overlap, and it never goes back."""
        position, blocks, closed = since, self.all(Block), self.items[-1]
        for item in self.items:
            if isinstance(item, Gap) or (isinstance(item, Block) and len(item.samples)):
                assert item.sample == position
                position += item.lost_samples if isinstance(item, Gap) else len(item.samples)
        assert [block.sample for block in blocks] == sorted(block.sample for block in blocks)
        assert closed.frames == sum(len(block.samples) for block in blocks)
        assert closed.duration_s == position / blocks[0].source.rate_hz


@contextmanager
def capturing(env=None, stdin=subprocess.DEVNULL, resume=None, patient=False, **settings):
    settings["stdin"] = stdin != subprocess.DEVNULL
    command = [sys.executable, __file__, pickle.dumps((settings, resume, patient)).hex()]
    with subprocess.Popen(
        command, env=env, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        watchdog = threading.Timer(PATIENCE_S, process.kill)
        watchdog.start()
        try:
            yield Capturing(process)
        finally:
            watchdog.cancel()
            process.kill()


def main():
    values, resume, patient = pickle.loads(bytes.fromhex(sys.argv[1]))
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    start_unix_s = parse_time(values["start"], values.get("timezone")) if "start" in values else None
    out = os.fdopen(
        os.dup(1), "wb"
    )  # Under PYTHONUNBUFFERED, a signal could cut a write to sys.stdout short.
    try:
        for item in capture(
            settings_from(values).live_input, stop, resume, start_unix_s=start_unix_s, patient=patient
        ):
            pickle.dump(item, out)
            out.flush()
    except SonarError as error:
        pickle.dump(error, out)
        out.flush()


if __name__ == "__main__":
    main()
