"""Runs the operator's command for each alert or alarm, so that nothing it does can hold up the watch."""

import asyncio
import logging
import os
import shlex
import shutil
import signal
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import msgspec

from rt_sonar.errors import UsageError

TIMEOUT_S = 30.0
MOST_WAITING = 1000
FAREWELL_S = 10.0  # When the monitor ends, those that still wait get this long in all.
SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
STANDARD_ERROR = 2  # Standard output may be carrying a run's results.

log = logging.getLogger(__name__)


def words_of(line: str, option: str) -> list[str]:
    """Splits a command into its program and arguments, and checks that it can be run without a shell."""
    try:
        words = shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
    except ValueError as error:
        raise UsageError(f"{option} cannot be {line!r}: {str(error).lower()}") from None
    if operators := SHELL_OPERATORS.intersection(words):
        raise UsageError(f"{option} uses no shell, so {min(operators)} would not work: put it in a script")
    if not (program := words and shutil.which(os.path.expanduser(words[0]))):  # noqa: PTH111 (Path drops ./)
        raise UsageError(f"{option} {line!r} names no program that can be run: check its path and its mode")
    return [program, *words[1:]]


class Command:
    """Runs once for each event, in order, with the event as a line of JSON on its standard input.

    `problem` tells of the latest run, if that failed. `changed` is called when it changes.
    """

    def __init__(self, line: str, option: str, changed: Callable[[], None]) -> None:
        self.problem: str | None = None
        self._words, self._option, self._changed = words_of(line, option), option, changed
        self._waiting: deque[bytes] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._skipped = 0

    def tell(self, event: object) -> None:
        if len(self._waiting) >= MOST_WAITING:
            del self._waiting[1]  # The first is running. Of the others, the newest matter most.
            self._skipped += 1
        self._waiting.append(msgspec.json.encode(event) + b"\n")
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())

    async def finish(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._worker or asyncio.sleep(0), FAREWELL_S)
        if missed := self._skipped + len(self._waiting):
            log.warning("the %s command was too slow, and missed %d", self._option, missed)

    async def _work(self) -> None:
        while self._waiting:
            failure = await self._run(self._waiting[0])
            self._waiting.popleft()
            if not failure and self._skipped:
                failure = f"is too slow, and has missed {self._skipped}"
            if (problem := failure and f"the {self._option} command {failure}") != self.problem:
                self.problem = problem
                self._changed()
                if problem and not self._skipped:
                    log.warning("%s", problem)

    async def _run(self, event: bytes) -> str | None:
        """Returns how it failed, if it did."""
        try:
            process = await asyncio.create_subprocess_exec(
                *self._words, stdin=asyncio.subprocess.PIPE, stdout=STANDARD_ERROR, start_new_session=True
            )
        except OSError as error:
            return f"could not start: {error.strerror}"
        try:
            await asyncio.wait_for(process.communicate(event), TIMEOUT_S)
        except TimeoutError:
            return f"took over {TIMEOUT_S:g} s, and was killed"
        finally:
            if process.returncode is None:
                _kill(process)
                await process.wait()
        return f"ended with status {process.returncode}" if process.returncode else None


def _kill(process: asyncio.subprocess.Process) -> None:
    """Kills a command with all that it has started."""
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
