"""Live input as blocks on one sample clock, whatever happens to the device."""

import logging
import threading
from collections.abc import Generator, Iterator
from contextlib import closing

from rt_sonar.devices.backends import open_device
from rt_sonar.devices.pipe import Pipe
from rt_sonar.devices.stream import (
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
from rt_sonar.devices.timeline import Timeline
from rt_sonar.errors import SonarError
from rt_sonar.flow import Block, Closed
from rt_sonar.io.start_times import parse_time
from rt_sonar.messages import Gap
from rt_sonar.settings import Settings

STALL_READS = round(1.0 / WAIT_S)  # counted, not timed: a process that was held up has seen no stall
BACKLOG_S = 0.05
STALLED = "the device stalled"
OVERRUN = "overrun: capture did not keep up with the device"
RESTARTED = "capture restarted"


def capture(
    settings: Settings,
    stop: threading.Event,
    resume: tuple[int, float] | None = None,
    *,
    patient: bool = False,
) -> Generator[Block | Gap | Closed]:
    """Reads the device or stdin until its end, the duration or `stop`. The last item is a `Closed`.

    Something comes about every quarter of a second, if only a block without frames. `resume` is the last
    known (sample, Unix time) of a capture that died. With it, or if `patient`, a device that is missing,
    busy or forbidden at the start is an outage and no error.
    """
    settings.require_one_live_input()
    timeline = Timeline(settings, _start_unix_s(settings), resume)
    if settings.stdin:
        if resume:
            yield timeline.restart_pipe(RESTARTED)
        yield from _from_pipe(settings, stop, timeline)
    else:
        if resume:
            timeline.lose(RESTARTED)
        yield from _from_device(settings, stop, timeline, patient or bool(resume))
    yield from timeline.report()
    yield timeline.closed()


def _start_unix_s(settings: Settings) -> float | None:
    return parse_time(settings.start, settings.timezone) if settings.stdin and settings.start else None


def _from_pipe(settings: Settings, stop: threading.Event, timeline: Timeline) -> Iterator[Block | Gap]:
    pipe = Pipe(frame_bytes(settings))
    while timeline.left and not stop.is_set():
        if (raw := pipe.read(min(timeline.block_frames, timeline.left))) is None:
            return
        yield from (
            timeline.place(decode(raw, settings.encoding, settings.channels)) if raw else timeline.idle()
        )


def _from_device(
    settings: Settings, stop: threading.Event, timeline: Timeline, patient: bool
) -> Iterator[Block | Gap]:
    name = problem = None
    while timeline.left and not stop.is_set():
        try:
            name, stream = open_device(settings, name)
        except SonarError as error:
            if not (timeline.frames or (patient and isinstance(error, UnavailableError))):
                raise
            if str(error) != problem:
                problem = str(error)
                logging.getLogger(__name__).warning("%s (still trying)", problem)
            if timeline.frames and isinstance(error, MissingError):
                timeline.reason = UNPLUGGED  # which PortAudio shows as a stall, and a driver as any error
            timeline.lose(str(error))
        else:
            patient, problem, frames = True, None, timeline.frames
            with closing(stream):
                yield from _from_stream(stream, settings, stop, timeline)
            if timeline.frames > frames or not timeline.left:
                continue
        stop.wait(WAIT_S)
        yield from timeline.idle()


def _from_stream(
    stream: Stream, settings: Settings, stop: threading.Event, timeline: Timeline
) -> Iterator[Block | Gap]:
    """Returns when the run is over, or the device must be opened again."""
    empty_reads = 0
    while timeline.left and not stop.is_set():
        try:
            raw = stream.read()
            if raw and empty_reads and timeline.reason:
                stop.wait(BACKLOG_S)  # frames are placed by the newest, and a stall may end in a burst
                raw += stream.read()
        except OverrunError:
            if timeline.reason is None:
                timeline.lose(OVERRUN)
                continue
            raw = b""
        except BrokenError as error:
            timeline.lose(str(error))
            return
        empty_reads = 0 if raw else empty_reads + 1
        yield from (
            timeline.place(decode(raw, settings.encoding, settings.channels)) if raw else timeline.idle()
        )
        if empty_reads == STALL_READS:
            timeline.lose(STALLED)
            return
