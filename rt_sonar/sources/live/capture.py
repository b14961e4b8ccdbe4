"""Live input as blocks on one sample clock, whatever happens to the device."""

import logging
import threading
from collections.abc import Generator, Iterator
from contextlib import closing

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Block
from rt_sonar.events.messages import Closed, Gap
from rt_sonar.settings import LiveInput
from rt_sonar.sources.live.backends import open_device
from rt_sonar.sources.live.pipe import Pipe, PipeStart
from rt_sonar.sources.live.sample_ledger import SampleLedger, steady_s
from rt_sonar.sources.live.silent_losses import SilentLosses
from rt_sonar.sources.live.stream import (
    UNPLUGGED,
    WAIT_S,
    BrokenError,
    MissingError,
    OverrunError,
    Stream,
    UnavailableError,
    decode,
    frame_bytes,
)

# A stall is counted in empty reads, since a timer would also fire when this process was only held up.
STALL_READS = round(1.0 / WAIT_S)
BACKLOG_S = 0.05
STALLED = "the device stalled"
OVERRUN = "overrun: capture did not keep up with the device"
LOST = "the device or its driver lost samples"
RESTARTED = "capture restarted"


def capture(
    live: LiveInput,
    stop: threading.Event,
    resume: tuple[int, float] | None = None,
    *,
    start_unix_s: float | None = None,
    patient: bool = False,
) -> Generator[Block | Gap | Closed]:
    """Reads the device or stdin until its end, the duration or `stop`. The last item is a `Closed`.

    Something comes within about half a second, if only a block without frames. `resume` is the last
    known (sample, Unix time) of a capture that died. With it, or if `patient`, a device that is missing,
    busy or forbidden at the start is an outage and no error. A pipe's times count from `start_unix_s`.
    """
    ledger = SampleLedger(live, start_unix_s if live.stdin else None, resume)
    if live.stdin:
        if resume:
            yield ledger.restart_pipe(RESTARTED)
        yield from _from_pipe(live, stop, ledger)
    else:
        if resume:
            ledger.lose(RESTARTED)
        yield from _from_device(live, stop, ledger, patient or bool(resume))
    yield from ledger.report()
    yield ledger.closed()


def _from_pipe(live: LiveInput, stop: threading.Event, ledger: SampleLedger) -> Iterator[Block | Gap]:
    pipe = Pipe(frame_bytes(live))
    if ledger.follows_host:
        start = PipeStart(live.rate * frame_bytes(live))
        while not stop.is_set() and (left := ledger.left - len(start.held) // frame_bytes(live)):
            if (raw := pipe.read(min(ledger.block_frames, left))) is None or not start.hold(raw, steady_s()):
                break
            yield from ledger.idle()
        ledger.follows_host = start.is_live
        yield from ledger.place(decode(bytes(start.held), live.encoding, live.channels))
    while ledger.left and not stop.is_set():
        if (raw := pipe.read(min(ledger.block_frames, ledger.left))) is None:
            return
        yield from (ledger.place(decode(raw, live.encoding, live.channels)) if raw else ledger.idle())


def _from_device(
    live: LiveInput, stop: threading.Event, ledger: SampleLedger, patient: bool
) -> Iterator[Block | Gap]:
    """Reads the device, and opens it again whenever it fails."""
    name = problem = None
    while ledger.left and not stop.is_set():
        try:
            name, stream = open_device(live, name)
        except SonarError as error:
            if not (ledger.frames or (patient and isinstance(error, UnavailableError))):
                raise
            if str(error) != problem:
                problem = str(error)
                logging.getLogger(__name__).warning("%s (still trying)", problem)
            if ledger.frames and isinstance(error, MissingError):
                ledger.reason = UNPLUGGED  # It may first have looked like a stall or another error.
            ledger.lose(str(error))
        else:
            patient, problem, frames = True, None, ledger.frames
            with closing(stream):
                yield from _from_stream(stream, live, stop, ledger)
            if ledger.frames > frames or not ledger.left:
                continue
        stop.wait(WAIT_S)
        yield from ledger.idle()


def _from_stream(
    stream: Stream, live: LiveInput, stop: threading.Event, ledger: SampleLedger
) -> Iterator[Block | Gap]:
    """Reads an open device until the run is over, or the device must be opened again."""

    def placed(raw: bytes) -> Iterator[Block | Gap]:
        return ledger.place(decode(raw, live.encoding, live.channels)) if raw else iter(())

    empty_reads, losses = 0, SilentLosses(live.rate, frame_bytes(live))
    while ledger.left and not stop.is_set() and empty_reads < STALL_READS:
        try:
            raw = stream.read()
            if raw and empty_reads and ledger.reason:
                stop.wait(BACKLOG_S)  # A stall may end in a burst, and the newest frame sets the position.
                raw += stream.read()
        except OverrunError:
            yield from placed(losses.release())
            raw, losses = b"", SilentLosses(live.rate, frame_bytes(live))
            if ledger.reason is None:
                ledger.lose(OVERRUN)
                continue
        except BrokenError as error:
            yield from placed(losses.release())
            ledger.lose(str(error))
            return
        empty_reads = 0 if raw else empty_reads + 1
        if not raw:
            yield from ledger.idle()
            continue
        lost, raw = losses.push(raw, steady_s())
        if lost:
            yield from ledger.skip(lost, LOST)
        yield from placed(raw)
    yield from placed(losses.release())
    if empty_reads == STALL_READS:
        ledger.lose(STALLED)
