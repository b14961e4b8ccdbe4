"""Finds devices by name, and opens them with ALSA or PortAudio."""

import sys
from contextlib import ExitStack, closing

from rt_sonar.errors import UsageError
from rt_sonar.settings import LiveInput
from rt_sonar.sources.live import alsa, portaudio
from rt_sonar.sources.live.stream import Device, Stream, UnavailableError, match, no_such_device

HAS_ALSA = sys.platform == "linux"


def offers() -> dict[Device, str]:
    """Lists every capture device, with what it can give in words."""
    if HAS_ALSA:
        return {device: alsa.offer(device.name) for device in alsa.devices()}
    return {device: portaudio.offer(facts) for device, facts in portaudio.inputs().items()}


def open_device(live: LiveInput, full_name: str | None) -> tuple[str, Stream]:
    """Starts a device, and returns its full name and its stream.

    After an outage, pass that `full_name`, so that a device with a similar name is not opened instead.
    """
    name = full_name or str(live.device)
    if HAS_ALSA:
        name = full_name or alsa.find(name)
        return name, (_open_with_portaudio if live.backend == "portaudio" else _open_with_alsa)(name, live)
    if live.backend == "alsa":
        raise UsageError("ALSA is only on Linux: leave out --backend")
    inputs = portaudio.inputs()
    if not (device := match(name, [one for one in inputs if full_name in (None, one.name)])):
        raise no_such_device(name, list(inputs))
    return device.name, portaudio.PortAudioCapture(inputs[device], live)


def _open_with_alsa(name: str, live: LiveInput) -> Stream:
    with ExitStack() as on_failure:
        pcm = on_failure.enter_context(closing(alsa.Pcm(name)))
        pcm.configure(live)
        pcm.start()
        on_failure.pop_all()
    return pcm


def _open_with_portaudio(name: str, live: LiveInput) -> Stream:
    # PortAudio converts silently, and does not say why a device cannot be opened, so ALSA checks it first.
    with closing(alsa.Pcm(name)) as pcm:
        buffering, address = pcm.configure(live), pcm.address()
    is_card = name.startswith(("hw:", "plughw:"))
    for device, facts in portaudio.inputs().items():
        if device.name == name or (is_card and device.name.endswith(f"({address})")):
            return portaudio.PortAudioCapture(facts, live, buffering)
    raise UnavailableError(f"PortAudio does not see device {name!r}: leave out --backend")
